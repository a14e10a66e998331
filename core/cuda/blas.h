#ifndef CORE_CUDA_BLAS_H_
#define CORE_CUDA_BLAS_H_

#include "absl/status/status.h"
#include "core/cuda/gpu.h"
#include "core/device/task.h"

namespace tensord::cuda {

// Products and triangular systems of float and complex matrices, on one CUDA stream.
class Blas {
 public:
  Blas(Gpu& gpu, const Cublas& cublas, CUstream stream)
      : gpu_(gpu), cublas_(cublas), stream_(stream) {}

  absl::Status Multiply(const MatmulKernel& kernel, const Task& task);
  absl::Status SolveTriangular(const LapackKernel& kernel, const Task& task);

 private:
  absl::Status Prepare();
  absl::Status Check(cublasStatus_t status) const;

  Gpu& gpu_;
  const Cublas& cublas_;
  CUstream stream_;
  // Both are made on first use, and kept.
  cublasHandle_t handle_ = nullptr;
  std::byte* workspace_ = nullptr;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_BLAS_H_
