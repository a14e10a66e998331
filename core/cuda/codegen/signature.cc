#include "core/cuda/codegen/signature.h"

#include <variant>

#include "absl/functional/overload.h"
#include "core/types/element.h"

namespace tensord::cuda {
namespace {

// For fields with no padding.
template <typename... T>
void Append(std::string& key, const T&... fields) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): an address is a field like any other.
  (key.append(reinterpret_cast<const char*>(&fields), sizeof(fields)), ...);
}

void AppendDims(std::string& key, const Dims& dims) {
  Append(key, static_cast<uint8_t>(dims.size()));
  key.append(reinterpret_cast<const char*>(dims.data()), dims.size() * sizeof(int64_t));
}

void AddProgram(Signature& signature, const MapProgram& program) {
  Append(signature.form, program.result(), static_cast<Register>(program.side_results().size()));
  for (const auto& [opcode, dtype, args] : program.instructions()) {
    Append(signature.form, opcode, dtype, args);
    if (opcode != Opcode::kConstant) continue;
    const Scalar& constant = program.constants()[args[0]];
    VisitStoredType(dtype, [&]<typename T>(T) { Append(signature.arguments, constant.As<T>()); });
  }
  for (const Register r : program.side_results()) Append(signature.form, r);
}

}  // namespace

void Signature::Add(const TunedOp& op) {
  Append(form, static_cast<uint8_t>(op.index()));
  std::visit(
      absl::Overload{
          [&](const tuned::Product& x) { Append(form, x.allow_tf32); },
          [&](const tuned::QuantizedProduct& x) { Append(form, x.transposed); },
          [&](const Convolution& x) {
            Append(form, x.unknown, x.allow_tf32);
            for (const Dims* each : {&x.stencil.stride, &x.stencil.dilation, &x.stencil.padding})
              AppendDims(form, *each);
          },
          [&](const tuned::Attention& x) { Append(form, x.scale, x.causal); },
          [&](const tuned::Norm& x) { Append(form, x.centred, x.eps); },
          [](const tuned::NormBackward&) {},
          [](const tuned::CrossEntropy&) {},
          [](const tuned::CrossEntropyBackward&) {},
      },
      op);
}

void Signature::Add(const Region& region) {
  Append(form, region.dtype);
  AppendDims(form, region.layout.shape);
  AppendDims(form, region.layout.strides);
  Append(arguments, region.layout.offset);
}

void Signature::Add(const Task& task) {
  Append(form, static_cast<uint8_t>(task.kernel.index()), static_cast<uint8_t>(task.inputs.size()));
  auto add_indexed = [&](const IndexedDim& x) { Append(form, x.dim, x.bound, x.wraps); };
  std::visit(
      absl::Overload{
          [&](const MapKernel& x) {
            Append(form, x.combine.value_or(Opcode::kLoad), x.reduced);
            AddProgram(*this, x.program);
          },
          [&](const MatmulKernel& x) { Append(form, x.allow_tf32); },
          [&](const PlannedKernel& x) { Add(x.plan->op); },
          [&](const SoftmaxKernel& x) { Append(form, x.log); },
          [&](const GatherKernel& x) { add_indexed(x); },
          [&](const ScatterKernel& x) {
            add_indexed(x);
            Append(form, x.combine.value_or(Opcode::kLoad));
          },
          [&](const ScanKernel& x) { Append(form, x.combine); },
          [&](const SortKernel& x) { Append(form, x.descending); },
          [&](const FourierKernel& x) { Append(form, x.inverse); },
          [&](const LapackKernel& x) { Append(form, x.routine, x.vectors, x.upper, x.unit); },
          [&](const TransferKernel& x) { Append(form, x.from, x.to); },
          [](const ClockKernel&) {},
          [](const CollectiveKernel&) {},
      },
      task.kernel);
  auto add_operands = [&](const auto& operands) {
    for (const Strided& operand : operands) {
      Add(static_cast<const Region&>(operand));
      Append(arguments, operand.base);
    }
  };
  add_operands(task.inputs);
  add_operands(task.outputs);
}

}  // namespace tensord::cuda
