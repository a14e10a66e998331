// What all the streams of one GPU share.
#ifndef CORE_CUDA_BACKEND_H_
#define CORE_CUDA_BACKEND_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/cuda/blas_workspaces.h"
#include "core/cuda/driver/gpu.h"
#include "core/cuda/driver/kernel_cache.h"
#include "core/cuda/driver/staging.h"
#include "core/cuda/vendor/blas.h"
#include "core/cuda/vendor/fourier.h"
#include "core/cuda/vendor/library_plans.h"
#include "core/cuda/vendor/solver.h"
#include "core/device/device.h"

namespace tensord::cuda {

// A CUDA stream with what belongs to it. Creating one is slow, so they are pooled.
struct StreamResources {
  CUstream stream;
  Solver solver;
  Staging staging;
  std::byte* scratch = nullptr;  // See Workspace. Null until it has computed.
};

// Every Device that is not the host is one of these. Thread-safe.
class Backend : public Device {
 public:
  Backend(std::unique_ptr<Gpu> gpu, const Cublas& cublas, std::shared_ptr<const Compiler> compiler,
          int64_t capacity);

  Gpu& gpu() const { return *gpu_; }
  KernelCache& kernels() { return kernels_; }
  Blas& blas() { return blas_; }
  BlasWorkspaces& blas_workspaces() { return blas_workspaces_; }
  Fourier& fourier() { return fourier_; }
  LibraryPlans& library_plans() { return library_plans_; }

  absl::StatusOr<int64_t> ScratchBytes(const Task& task) override;
  Allocator& allocator() override { return allocator_; }

  absl::StatusOr<std::unique_ptr<StreamResources>> TakeResources();
  // Its work must have finished.
  void ReturnResources(std::unique_ptr<StreamResources> resources);

  // A Fault in pinned memory, so that the host reads it without a copy.
  absl::StatusOr<std::shared_ptr<Fault>> NewFault();

 private:
  const std::unique_ptr<Gpu> gpu_;
  Allocator allocator_;
  KernelCache kernels_;
  Blas blas_;
  BlasWorkspaces blas_workspaces_{*gpu_, allocator_};
  LibraryPlans library_plans_{*gpu_};
  Fourier fourier_{*gpu_};
  absl::Mutex mutex_;
  Solver sizer_ ABSL_GUARDED_BY(mutex_){*gpu_, nullptr};  // It is only asked for sizes.
  std::vector<std::unique_ptr<StreamResources>> spare_resources_ ABSL_GUARDED_BY(mutex_);
  std::vector<Fault*> faults_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_BACKEND_H_
