// Chooses the kernels, grids and arguments for a task. Nothing here calls CUDA.
#ifndef CORE_CUDA_PLAN_H_
#define CORE_CUDA_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/cuda/source.h"
#include "core/device/task.h"

namespace tensord::cuda {

// The scratch memory through which the launches of one task pass partial results.
inline constexpr int64_t kScratchBytes = 1 << 20;

// What a stream lends to its kernels.
struct Workspace {
  std::byte* scratch;  // kScratchBytes of the device's memory, or null.
  const Fault* stop;   // The host raises this to cut a long kernel short.
};

// A kernel's arguments, as cuLaunchKernel takes them.
class Arguments {
 public:
  template <typename T>
  void Add(const T& value) {
    Add(static_cast<const void*>(&value), sizeof(T));
  }

  void Add(const void* value, size_t bytes) {
    starts_.push_back(words_.size());
    words_.resize(words_.size() + (bytes + 7) / 8);
    std::memcpy(&words_[starts_.back()], value, bytes);
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * 8};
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
// The kernels that convert cuSOLVER's pivots.
Launches Plan(const LapackKernel& kernel, const Task& task, Workspace workspace);

int64_t ScratchBytes(const SortKernel& kernel, const Task& task);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_PLAN_H_
