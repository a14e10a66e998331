// What surrounds the calls of cuBLAS and cuSOLVER for a LapackKernel.
#ifndef CORE_CUDA_CODEGEN_PLAN_LAPACK_H_
#define CORE_CUDA_CODEGEN_PLAN_LAPACK_H_

#include <cstdint>

#include "core/cuda/codegen/steps.h"

namespace tensord::cuda {

// Whether the matrices are many and small enough for a routine that takes them all at once.
bool IsBatched(const LapackKernel& kernel, const Task& task);

// The first and largest call for such a task, without addresses.
BatchedCall FirstCall(const LapackKernel& kernel, const Task& task);

// What it needs beside the library's own workspace.
int64_t BatchedScratchBytes(const LapackKernel& kernel, const Task& task);
// The library gets all the rest of the task's scratch memory.
Steps PlanBatched(const LapackKernel& kernel, const Task& task);

// Turns the pivots of an LU factorization into the order of the rows.
KernelLaunch PlanRowOrder(const Task& task);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_PLAN_LAPACK_H_
