// Chooses the kernels, grids and arguments for a task. Nothing here calls CUDA.
#ifndef CORE_CUDA_CODEGEN_PLAN_H_
#define CORE_CUDA_CODEGEN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/cuda/codegen/source.h"
#include "core/device/task.h"

namespace tensord::cuda {

// The scratch memory through which the launches of one task pass partial results.
inline constexpr int64_t kScratchBytes = 1 << 20;
// After it lies an int, the verdict, which says whether the next guarded task is called off.
inline constexpr int64_t kVerdictBytes = 256;

// What a stream lends to its kernels.
struct Workspace {
  std::byte* scratch;  // Of the device's memory, or null.
  const Fault* stop;   // The host raises this to cut a long kernel short.

  std::byte* verdict() const { return scratch + kScratchBytes; }
};

// A kernel's arguments, as cuLaunchKernel takes them.
class Arguments {
 public:
  template <typename T>
  void Add(const T& value) {
    Add(static_cast<const void*>(&value), sizeof(T));
  }

  template <typename... T>
  void AddEach(const T&... values) {
    (Add(values), ...);
  }

  void Add(const void* value, size_t bytes) {
    starts_.push_back(words_.size());
    words_.resize(words_.size() + (bytes + 7) / 8);
    std::memcpy(&words_[starts_.back()], value, bytes);
  }

  absl::InlinedVector<void*, 12> Pointers() {
    absl::InlinedVector<void*, 12> pointers;
    for (size_t start : starts_) pointers.push_back(&words_[start]);
    return pointers;
  }

 private:
  absl::InlinedVector<uint64_t, 48> words_;
  absl::InlinedVector<size_t, 12> starts_;
};

struct KernelLaunch {
  Variant variant;
  uint32_t blocks = 1;
  uint32_t shares = 1;  // The grid's second dimension.
  Arguments arguments;
};

using Launches = std::vector<KernelLaunch>;

Launches Plan(const MapKernel& kernel, const Task& task, Workspace workspace);
Launches Plan(const SoftmaxKernel& kernel, const Task& task, Workspace workspace);
Launches Plan(const GatherKernel& kernel, const Task& task, Workspace workspace);
Launches Plan(const ScatterKernel& kernel, const Task& task, Workspace workspace);
Launches Plan(const ScanKernel& kernel, const Task& task, Workspace workspace);
Launches Plan(const SortKernel& kernel, const Task& task, Workspace workspace);
Launches Plan(const ClockKernel& kernel, const Task& task, Workspace workspace);
// As a sum of products, for the dtypes that cuBLAS lacks.
Launches Plan(const MatmulKernel& kernel, const Task& task, Workspace workspace);

using Faults = absl::Span<const std::shared_ptr<Fault>>;
Launches PlanVerdict(Faults guards, Workspace workspace);
// Copies `from` to their places in `to`. With `lowers`, moves those that have been raised.
Launches PlanRelay(Faults from, Faults to, bool lowers);

int64_t ScratchBytes(const SortKernel& kernel, const Task& task);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_PLAN_H_
