#ifndef CORE_CUDA_BLAS_WORKSPACES_H_
#define CORE_CUDA_BLAS_WORKSPACES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "core/cuda/driver/gpu.h"
#include "core/device/allocator.h"

namespace tensord::cuda {

// cuBLAS needs a workspace for each stream that multiplies. The first few come from the memory that
// tensors leave free, and are kept. The rest count against the allocator's capacity. Thread-safe.
class BlasWorkspaces {
 public:
  BlasWorkspaces(Gpu& gpu, Allocator& allocator) : gpu_(gpu), allocator_(allocator) {}

  // What the cuBLAS manual recommends.
  int64_t bytes() const { return gpu_.architecture() >= 90 ? 32 << 20 : 4 << 20; }

  // Null if there is no room. No work may still use it when the last pointer goes.
  std::shared_ptr<std::byte> Take();

 private:
  std::byte* TakeKept();

  Gpu& gpu_;
  Allocator& allocator_;
  absl::Mutex mutex_;
  int kept_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::byte*> spare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_BLAS_WORKSPACES_H_
