#include "core/cuda/codegen/plan_lapack.h"

#include <algorithm>
#include <utility>

#include "core/cuda/codegen/grid.h"
#include "core/device/matrix_batch.h"

namespace tensord::cuda {
namespace {

using enum LapackKernel::Routine;

// Larger matrices fill the GPU one at a time.
constexpr int kMaxSide = 128;
// The limit of gesvdjBatched. The threads of kernels/form_q.cuh are slow beyond it too.
constexpr int kMaxSmallSide = 32;
// The libraries count in 32 bits, and some put the batch in a grid's dimension of 16.
constexpr int64_t kMaxPerCall = 1 << 14;

// The parts of the scratch memory, as far as the routine needs them.
struct Buffers {
  Buffers(const LapackKernel& kernel, const MatrixBatch& batch, Scratch& scratch) {
    const int64_t count = batch.count(), rows = batch.rows(), cols = batch.cols();
    auto matrices = [&](int64_t height, int64_t width) {
      return scratch.Add(batch.dtype(), {{count, height, width}, {height * width, 1, height}});
    };
    pointers = scratch.Add(DType::kInt64, Dims{2, count});
    if (kernel.routine == kLu) pivots = scratch.Add(DType::kInt32, Dims{count, rows});
    if (kernel.routine == kQ) left = matrices(rows, cols);
    if (kernel.routine != kSvd) return;
    left = matrices(rows, rows);
    right = matrices(cols, cols);
  }

  Strided pointers, pivots, left, right;
};

// Operands are dense, so their batch may be seen as one dimension.
Strided Flattened(const Strided& x, const Dims& shape) {
  return Viewed(x, ContiguousLayout(shape));
}

Strided Matrices(const Strided& x, int64_t count, int64_t rows) {
  const int64_t size = x.layout.numel() / count;
  return Viewed(x, {{count, rows, size / rows}, {size, 1, rows}});
}

std::byte* PartOf(const Strided& x, int64_t index, int64_t count) {
  return x.address() + x.layout.numel() / count * index * SizeOf(x.dtype);
}

Task PointersTo(const Strided& x, const Strided& pointers) {
  const int64_t count = pointers.layout.numel(), step = x.layout.numel() / count * SizeOf(x.dtype);
  return Mapped(Flattened(pointers, {count}),
                {Positions({{count}, {step}, reinterpret_cast<int64_t>(x.address())})},
                [](MapProgram&, absl::Span<const Register> address) { return address[0]; });
}

KernelLaunch PlanFormQ(const MatrixBatch& batch, const Strided& out) {
  const int64_t columns = batch.count() * batch.cols();
  KernelLaunch launch{{.form = Form::kFormQ,
                       .dtype = batch.dtype(),
                       .wide_index = columns * batch.rows() > kMaxNarrowIndex},
                      Blocks(columns, kThreads)};
  launch.arguments.AddEach(batch.output(0, 0), batch.input(1, 0), out.address());
  AddIndices(launch, {columns});
  launch.arguments.AddEach(batch.rows(), batch.cols(), batch.reflectors());
  return launch;
}

// From the square U and V of gesvdjBatched.
void AddSingularVectors(const Task& task, const Buffers& buffers, Steps& steps) {
  const MatrixBatch batch(task);
  const Strided u = Matrices(task.outputs[3], batch.count(), batch.rows());
  steps.push_back(Copied(u, Narrowed(buffers.left, 2, 0, u.layout.shape[2])));
  Strided transposed = buffers.right;
  std::swap(transposed.layout.strides[1], transposed.layout.strides[2]);
  steps.push_back(Mapped(Matrices(task.outputs[4], batch.count(), batch.cols()), {transposed},
                         [&](MapProgram& program, absl::Span<const Register> v) {
                           return IsComplex(batch.dtype()) ? program.Emit(Opcode::kConj, {v[0]})
                                                           : v[0];
                         }));
}

}  // namespace

bool IsBatched(const LapackKernel& kernel, const Task& task) {
  const MatrixBatch batch(task);
  if (batch.count() == 1 || kernel.routine == kEig) return false;
  if (kernel.routine == kLu && batch.rows() != batch.cols()) return false;
  const int side =
      kernel.routine == kSolveTriangular ? batch.rows() : std::max(batch.rows(), batch.cols());
  return side <= (kernel.routine == kSvd || kernel.routine == kQ ? kMaxSmallSide : kMaxSide);
}

BatchedCall FirstCall(const LapackKernel& kernel, const Task& task) {
  const MatrixBatch batch(task);
  return {kernel, batch.dtype(), batch.rows(), batch.cols(),
          static_cast<int>(std::min(batch.count(), kMaxPerCall))};
}

int64_t BatchedScratchBytes(const LapackKernel& kernel, const Task& task) {
  Scratch scratch;
  const Buffers buffers(kernel, MatrixBatch(task), scratch);
  return scratch.bytes();
}

Steps PlanBatched(const LapackKernel& kernel, const Task& task) {
  const MatrixBatch batch(task);
  const int64_t count = batch.count();
  const Strided& memory = task.outputs.back();
  Scratch scratch(memory.address());
  const Buffers buffers(kernel, batch, scratch);
  Steps steps;
  if (kernel.routine == kQ || kernel.routine == kQr) steps.push_back(Filled(task.outputs[1], 0));
  if (kernel.routine == kQ) {
    steps.push_back(PlanFormQ(batch, buffers.left));
    steps.push_back(Copied(Matrices(task.output(), count, batch.rows()), buffers.left));
    return steps;
  }

  auto pointed_to = [&](const Strided& x, int which) {
    const Strided pointers = Narrowed(buffers.pointers, 0, which, 1);
    steps.push_back(PointersTo(x, pointers));
    return pointers;
  };
  const bool is_in_a_row = kernel.routine == kEigh || kernel.routine == kSvd;
  const Strided matrices = is_in_a_row ? task.output() : pointed_to(task.output(), 0);
  const Strided second = is_in_a_row                          ? task.outputs[2]
                         : kernel.routine == kQr              ? pointed_to(task.outputs[2], 1)
                         : kernel.routine == kSolveTriangular ? pointed_to(task.inputs[1], 1)
                                                              : buffers.pivots;
  for (int64_t first = 0; first < count; first += kMaxPerCall) {
    auto part = [&](const Strided& x) {
      return x.base != nullptr ? PartOf(x, first, count) : nullptr;
    };
    steps.push_back(BatchedCall{
        kernel, batch.dtype(), batch.rows(), batch.cols(),
        static_cast<int>(std::min(count - first, kMaxPerCall)), part(matrices), part(second),
        part(buffers.left), part(buffers.right), batch.info(first),
        absl::MakeSpan(memory.address(), memory.layout.numel()).subspan(scratch.bytes())});
  }
  if (kernel.routine == kLu) {
    steps.push_back(Copied(Flattened(task.outputs[2], {count, batch.rows()}), buffers.pivots));
    steps.push_back(PlanRowOrder(task));
  }
  if (kernel.routine == kSvd && kernel.vectors) AddSingularVectors(task, buffers, steps);
  return steps;
}

KernelLaunch PlanRowOrder(const Task& task) {
  const Strided &pivots = task.outputs[2], &orders = task.outputs[3];
  const int64_t count = task.outputs[1].layout.numel();
  KernelLaunch launch{{.form = Form::kPivots, .dtype = DType::kInt64}, Blocks(count, kThreads)};
  launch.arguments.AddEach(pivots.address(), orders.address(), count, orders.layout.shape.back(),
                           pivots.layout.shape.back());
  return launch;
}

}  // namespace tensord::cuda
