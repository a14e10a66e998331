#include "core/cuda/codegen/steps.h"

#include <utility>

#include "core/device/loop_nest.h"

namespace tensord::cuda {
namespace {

// That of the driver's own allocations, which the libraries expect of a workspace.
constexpr int64_t kAlignment = 256;

}  // namespace

Strided Scratch::Add(DType dtype, const Layout& dense) {
  const int64_t start = bytes_;
  bytes_ += CeilDiv(dense.numel() * SizeOf(dtype), kAlignment) * kAlignment;
  return {{dtype, dense}, base_ != nullptr ? base_ + start : nullptr};
}

Strided Viewed(const Strided& x, Layout layout) {
  layout.offset += x.layout.offset;
  return {{x.dtype, std::move(layout)}, x.base};
}

Strided Narrowed(const Strided& x, int dim, int64_t start, int64_t length) {
  Strided part = x;
  part.layout.offset += start * x.layout.strides[dim];
  part.layout.shape[dim] = length;
  return part;
}

Strided Positions(Layout layout) { return {{DType::kInt64, std::move(layout)}}; }

Task Mapped(const Strided& output, absl::Span<const Strided> inputs, Formula compute) {
  Task task = {MapKernel{}, {}, {output}};
  MapProgram& program = std::get<MapKernel>(task.kernel).program;
  absl::InlinedVector<Register, 4> values;
  for (const Strided& input : inputs) {
    const int index = std::ssize(task.inputs);
    task.inputs.push_back(
        {{input.dtype, Broadcast(input.layout, output.layout.shape)}, input.base});
    values.push_back(input.dtype == DType::kInt64 && input.base == nullptr
                         ? program.Position(index)
                         : program.Cast(program.Load(index, input.dtype), Widened(input.dtype)));
  }
  program.Return(program.Cast(compute(program, values), output.dtype));
  return task;
}

Task Copied(const Strided& output, const Strided& input) {
  MapKernel copy;
  copy.program.Cast(copy.program.Load(0, input.dtype), output.dtype);
  return {std::move(copy), {input}, {output}};
}

Task Filled(const Strided& output, Scalar value) {
  MapKernel fill;
  fill.program.Constant(value, output.dtype);
  return {std::move(fill), {}, {output}};
}

}  // namespace tensord::cuda
