#ifndef CORE_CUDA_CODEGEN_BATCHED_CALL_H_
#define CORE_CUDA_CODEGEN_BATCHED_CALL_H_

#include <cstddef>

#include "absl/types/span.h"
#include "core/device/task.h"

namespace tensord::cuda {

// One call of the batched form of a routine, in cuBLAS or cuSOLVER. Matrices have no gaps.
//
//   routine           matrices   second                     left, right
//   kLu               pointers   int32 pivots
//   kCholesky         pointers
//   kQr               pointers   pointers to tau
//   kSolveTriangular  pointers   pointers to the triangles
//   kEigh             in a row   eigenvalues
//   kSvd              in a row   singular values            square U and V
struct BatchedCall {
  LapackKernel kernel;
  DType dtype;
  int rows, cols, count;
  std::byte *matrices = nullptr, *second = nullptr, *left = nullptr, *right = nullptr;
  int* info = nullptr;
  absl::Span<std::byte> work;

  bool is_for_cusolver() const {
    using enum LapackKernel::Routine;
    return kernel.routine == kCholesky || kernel.routine == kEigh || kernel.routine == kSvd;
  }
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_BATCHED_CALL_H_
