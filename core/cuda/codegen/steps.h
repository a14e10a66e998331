// What a task comes to when it needs more than our own kernels, and the means to put that together.
#ifndef CORE_CUDA_CODEGEN_STEPS_H_
#define CORE_CUDA_CODEGEN_STEPS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/cuda/codegen/batched_call.h"
#include "core/cuda/codegen/plan.h"
#include "core/device/task.h"

namespace tensord::cuda {

class LibraryPlan;

struct LibraryCall {
  std::shared_ptr<LibraryPlan> plan;
  absl::InlinedVector<std::byte*, 12> operands;  // Its problem's inputs, and then its outputs.
  std::byte* workspace;
};

// A Task here is a map or a product.
using Step = std::variant<KernelLaunch, Task, LibraryCall, BatchedCall>;
using Steps = std::vector<Step>;

// Divides a task's scratch memory into tensors.
class Scratch {
 public:
  // With a null `base`, this only counts.
  explicit Scratch(std::byte* base = nullptr) : base_(base) {}

  Strided Add(DType dtype, const Layout& dense);
  Strided Add(DType dtype, const Dims& shape) { return Add(dtype, ContiguousLayout(shape)); }
  std::byte* AddBytes(int64_t bytes) { return Add(DType::kUInt8, Dims{bytes}).base; }

  int64_t bytes() const { return bytes_; }

 private:
  std::byte* base_;
  int64_t bytes_ = 0;
};

// `x` seen through another layout, whose offset counts from that of `x`.
Strided Viewed(const Strided& x, Layout layout);
Strided Narrowed(const Strided& x, int dim, int64_t start, int64_t length);
// An input of a map that gives each element's position under this layout.
Strided Positions(Layout layout);

// Writes `output` from inputs that broadcast to it. `compute` gets them widened.
using Formula = absl::FunctionRef<Register(MapProgram&, absl::Span<const Register>)>;
Task Mapped(const Strided& output, absl::Span<const Strided> inputs, Formula compute);
Task Copied(const Strided& output, const Strided& input);
Task Filled(const Strided& output, Scalar value);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_STEPS_H_
