#ifndef CORE_CUDA_SOLVER_H_
#define CORE_CUDA_SOLVER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/cuda/gpu.h"
#include "core/device/matrix_batch.h"
#include "core/device/task.h"

namespace tensord::cuda {

// Factorizations on one CUDA stream, with a call of cuSOLVER for each matrix.
class Solver {
 public:
  Solver(Gpu& gpu, CUstream stream) : gpu_(gpu), stream_(stream) {}

  absl::StatusOr<int64_t> ScratchBytes(const LapackKernel& kernel, const Task& task);
  absl::Status Run(const LapackKernel& kernel, const Task& task, const std::atomic<bool>& stop);

 private:
  struct Work {
    void* on_device = nullptr;  // Null asks for the two sizes, and runs nothing.
    size_t device_bytes = 0;
    size_t host_bytes = 0;
  };

  absl::Status Prepare();
  absl::Status Call(const LapackKernel& kernel, const MatrixBatch& batch, int64_t i, Work& work);
  cusolverStatus_t FormQ(const MatrixBatch& batch, int64_t i, Work& work);
  absl::Status Check(cusolverStatus_t status) const;

  Gpu& gpu_;
  CUstream stream_;
  // These are made on first use, and kept.
  const Cusolver* library_ = nullptr;
  cusolverDnHandle_t handle_ = nullptr;
  cusolverDnParams_t options_ = nullptr;
  std::vector<std::byte> on_host_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_SOLVER_H_
