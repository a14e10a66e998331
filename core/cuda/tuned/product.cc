// Products: our own kernel for a few vectors, and else the libraries.
#include <algorithm>
#include <utility>

#include "core/cuda/tuned/operands.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {
namespace {

// As in kernels/vector_product.cuh and kernels/weights.cuh.
constexpr int kColumns = 4, kLanes = 16, kNibbleLanes = 32;
// With more vectors, tensor cores win. Quantized weights would first have to be written out for
// them.
constexpr int64_t kMaxVectors = 4, kMaxVectorsIfQuantized = 8;
// With fewer threads, too few loads are in flight to use the largest GPUs' bandwidth.
constexpr int64_t kWantedThreads = 1 << 16;

// out = x @ weights' + bias, where a row of `weights` may be in groups with `scales`.
struct VectorProduct {
  Strided x, weights, scales, bias, out;

  int lanes() const {
    return scales.is_given() && weights.dtype == DType::kUInt8 ? kNibbleLanes : kLanes;
  }

  KernelLaunch Launch() const {
    const int vectors = x.layout.shape[0], depth = x.layout.shape[1], columns = out.layout.shape[1];
    const int each = CeilDiv(vectors, CeilDiv(vectors, kMaxVectors));
    const int64_t teams = CeilDiv(columns, kColumns), steps = depth / lanes();
    const int width = TeamWidth(std::min(steps, std::max<int64_t>(32, kWantedThreads / teams)));
    auto type_of = [&](const Strided& operand) {
      return operand.is_given() ? operand.dtype : out.dtype;
    };
    KernelLaunch launch{{.form = Form::kVectorProduct,
                         .dtype = out.dtype,
                         .lanes = static_cast<uint8_t>(lanes()),
                         .types = {{"Input", x.dtype},
                                   {"Weight", weights.dtype},
                                   {"Scale", type_of(scales)},
                                   {"Bias", type_of(bias)}},
                         .settings = {{"kVectors", each},
                                      {"kScaled", scales.is_given()},
                                      {"kAligned", HasAlignedRows(x) && HasAlignedRows(weights)}}},
                        static_cast<uint32_t>(CeilDiv(teams, kThreads / width)),
                        static_cast<uint32_t>(CeilDiv(vectors, each))};
    const int group = scales.is_given() ? depth / scales.layout.shape[1] : depth;
    launch.arguments.AddEach(x.address(), weights.address(), AddressOrNull(scales),
                             AddressOrNull(bias), out.address(), vectors, columns, depth, group,
                             x.layout.strides[0], weights.layout.strides[0],
                             scales.layout.strides[0], width);
    return launch;
  }
};

Strided Transposed(Strided x) {
  std::swap(x.layout.shape[0], x.layout.shape[1]);
  std::swap(x.layout.strides[0], x.layout.strides[1]);
  return x;
}

bool SuitsAsBias(const Strided& bias) {
  return !bias.is_given() || (IsSingleOrHalf(bias.dtype) && HasAdjacentRows(bias.layout));
}

std::optional<VectorProduct> AsVectorProduct(const Task& task) {
  const Strided &x = task.inputs[0], &out = task.output();
  if (out.layout.rank() != 2 || !IsSingleOrHalf(out.dtype) || !IsSmallEnough(task))
    return std::nullopt;
  VectorProduct product = {x,
                           Transposed(task.inputs[1]),
                           {AbsentRegion()},
                           task.inputs.size() > 2 ? task.inputs[2] : Strided{AbsentRegion()},
                           out};
  if (x.layout.shape[0] > kMaxVectors || x.layout.shape[1] % kLanes != 0 ||
      !HasAdjacentRows(x.layout) || !HasAdjacentRows(product.weights.layout) ||
      !SuitsAsBias(product.bias))
    return std::nullopt;
  return product;
}

MaybePlan PlanWithBias(const tuned::Product& op, const Task& task, Libraries& libraries) {
  const Strided& out = task.output();
  Problem problem = {op, {}, {out}};
  for (const Strided& input : task.inputs) {
    if (input.dtype != out.dtype || input.layout.offset % LanesOf(input.dtype) != 0) return nullptr;
    problem.inputs.push_back(WithoutOffset(input));
  }
  // Unless rows are aligned too, cuBLASLt has few algorithms, and slow ones.
  for (const Strided* matrix : {&task.inputs[0], &task.inputs[1], &out}) {
    const std::optional<MatrixOrder> order = MatrixOrderOf(matrix->layout);
    if (!order || order->leading % LanesOf(out.dtype) != 0) return nullptr;
  }
  const std::shared_ptr<LibraryPlan> plan =
      libraries.PlanFor(problem, {Route::Op::kProduct, out.dtype});
  if (!plan) return nullptr;
  auto expand = [plan](const Task& task, Workspace) -> Steps {
    return {LibraryCall{plan,
                        {task.inputs[0].address(), task.inputs[1].address(),
                         task.inputs[2].address(), task.output().address()},
                        plan->workspace_bytes() > 0 ? task.outputs.back().address() : nullptr}};
  };
  return NewPlan(op, expand, plan->workspace_bytes());
}

VectorProduct OperandsOfQuantized(const Task& task) {
  return {task.inputs[0], task.inputs[1], task.inputs[2], task.inputs[3], task.output()};
}

// Of a row of the quantized weights.
int64_t WeightsPerRow(const Strided& packed) {
  return packed.layout.shape[1] * (packed.dtype == DType::kUInt8 ? 2 : 1);
}

// Writes the weights out in the scratch memory, for cuBLAS.
Steps Dequantized(const tuned::QuantizedProduct& op, const Task& task, Workspace /*workspace*/) {
  const VectorProduct x = OperandsOfQuantized(task);
  const int length = WeightsPerRow(x.weights);
  const Strided weights = Scratch(task.outputs.back().address())
                              .Add(x.out.dtype, Dims{x.weights.layout.shape[0], length});
  const int64_t packs = weights.layout.numel() / x.lanes();
  KernelLaunch launch{{.form = Form::kDequantize,
                       .dtype = weights.dtype,
                       .lanes = static_cast<uint8_t>(x.lanes()),
                       .types = {{"Weight", x.weights.dtype}, {"Scale", x.scales.dtype}},
                       .settings = {{"kAligned", HasAlignedRows(x.weights)}}},
                      Blocks(packs, kThreads)};
  launch.arguments.AddEach(x.weights.address(), x.scales.address(), weights.address());
  AddIndices(launch, {packs});
  launch.arguments.AddEach(length, static_cast<int>(length / x.scales.layout.shape[1]),
                           x.weights.layout.strides[0], x.scales.layout.strides[0]);
  Steps steps = {
      std::move(launch),
      Task{MatmulKernel{}, {x.x, op.transposed ? Transposed(weights) : weights}, {x.out}}};
  if (!x.bias.is_given()) return steps;
  steps.push_back(Mapped(x.out, {x.out, x.bias}, [](MapProgram& program, auto terms) {
    return program.Emit(Opcode::kAdd, {terms[0], terms[1]});
  }));
  return steps;
}

}  // namespace

std::optional<KernelLaunch> PlanVectorProduct(const Task& task) {
  const std::optional<VectorProduct> product = AsVectorProduct(task);
  return product ? std::optional(product->Launch()) : std::nullopt;
}

MaybePlan PlanFor(const tuned::Product& op, const Task& task, Libraries& libraries) {
  if (AsVectorProduct(task))
    return NewPlan(op,
                   [](const Task& task, Workspace) -> Steps { return {*PlanVectorProduct(task)}; });
  const Strided &out = task.output(), &bias = task.inputs[2];
  if (!bias.is_given() || !SuitsAsBias(bias) || out.layout.rank() != 2 ||
      !IsSingleOrHalf(out.dtype) || !IsSmallEnough(task))
    return nullptr;
  return PlanWithBias(op, task, libraries);
}

MaybePlan PlanFor(const tuned::QuantizedProduct& op, const Task& task, Libraries& /*libraries*/) {
  const VectorProduct x = OperandsOfQuantized(task);
  const int64_t group = WeightsPerRow(x.weights) / x.scales.layout.shape[1];
  if (!IsSingleOrHalf(x.out.dtype) || !IsSingleOrHalf(x.scales.dtype) || !SuitsAsBias(x.bias) ||
      group % x.lanes() != 0 || !HasAdjacentRows(x.weights.layout) ||
      !HasAdjacentRows(x.scales.layout) || !IsSmallEnough(task))
    return nullptr;
  if (op.transposed && x.x.layout.shape[0] <= kMaxVectorsIfQuantized) {
    return NewPlan(op, [](const Task& task, Workspace) -> Steps {
      return {OperandsOfQuantized(task).Launch()};
    });
  }
  if (!MatrixOrderOf(x.x.layout)) return nullptr;
  return NewPlan(op, std::bind_front(&Dequantized, op),
                 x.weights.layout.shape[0] * WeightsPerRow(x.weights) * SizeOf(x.out.dtype));
}

}  // namespace tensord::cuda
