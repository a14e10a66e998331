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
#include "core/cuda/blas.h"
#include "core/cuda/fourier.h"
#include "core/cuda/gpu.h"
#include "core/cuda/kernel_cache.h"
#include "core/cuda/solver.h"
#include "core/cuda/staging.h"
#include "core/device/device.h"

namespace tensord::cuda {

// A CUDA stream with what belongs to it. Creating one is slow, so they are pooled.
struct StreamResources {
  CUstream stream;
  std::byte* scratch;  // kScratchBytes of the device's memory.
  Blas blas;
  Solver solver;
  Staging staging;
};

// Every Device that is not the host is one of these. Thread-safe.
class Backend : public Device {
 public:
  Backend(std::unique_ptr<Gpu> gpu, const Cublas& cublas, std::shared_ptr<const Compiler> compiler)
      : gpu_(std::move(gpu)), cublas_(cublas), kernels_(*gpu_, std::move(compiler)) {}

  Gpu& gpu() const { return *gpu_; }
  KernelCache& kernels() { return kernels_; }
  Fourier& fourier() { return fourier_; }

  absl::StatusOr<int64_t> ScratchBytes(const Task& task) override;

  absl::StatusOr<std::unique_ptr<StreamResources>> TakeResources();
  // Its work must have finished.
  void ReturnResources(std::unique_ptr<StreamResources> resources);

  // A Fault in pinned memory, so that the host reads it without a copy.
  absl::StatusOr<std::shared_ptr<Fault>> NewFault();

 private:
  const std::unique_ptr<Gpu> gpu_;
  const Cublas cublas_;
  KernelCache kernels_;
  Fourier fourier_{*gpu_};
  absl::Mutex mutex_;
  Solver sizer_ ABSL_GUARDED_BY(mutex_){*gpu_, nullptr};  // It is only asked for sizes.
  std::vector<std::unique_ptr<StreamResources>> spare_resources_ ABSL_GUARDED_BY(mutex_);
  std::vector<Fault*> faults_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_BACKEND_H_
