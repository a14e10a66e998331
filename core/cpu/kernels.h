// The CPU's implementation of each kernel in core/runtime/task.h.
#ifndef CORE_CPU_KERNELS_H_
#define CORE_CPU_KERNELS_H_

#include <cstdint>

#include "core/cpu/thread_pool.h"
#include "core/runtime/loop_nest.h"
#include "core/runtime/task.h"

namespace tensord::cpu {

// Less work than this is not worth waking a thread for.
inline constexpr int64_t kElementsPerJob = 1 << 16;

void Run(const MapKernel& kernel, const Task& task, const Workers& workers);
void Run(const MatmulKernel& kernel, const Task& task, const Workers& workers);
void Run(const SoftmaxKernel& kernel, const Task& task, const Workers& workers);
void Run(const GatherKernel& kernel, const Task& task, const Workers& workers);
void Run(const ScatterAddKernel& kernel, const Task& task, const Workers& workers);

// Keeps the BLAS library from using threads of its own.
void InitializeBlas();

}  // namespace tensord::cpu

#endif  // CORE_CPU_KERNELS_H_
