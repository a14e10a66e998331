// The CPU's implementation of each kernel in core/device/task.h.
#ifndef CORE_CPU_KERNELS_H_
#define CORE_CPU_KERNELS_H_

#include <algorithm>
#include <cstdint>

#include "core/cpu/thread_pool.h"
#include "core/device/loop_nest.h"
#include "core/device/task.h"

namespace tensord::cpu {

// Less work than this is not worth waking a thread for.
inline constexpr int64_t kElementsPerJob = 1 << 16;

void Run(const MapKernel& kernel, const Task& task, const Workers& workers);
void Run(const MatmulKernel& kernel, const Task& task, const Workers& workers);
void Run(const SoftmaxKernel& kernel, const Task& task, const Workers& workers);
void Run(const GatherKernel& kernel, const Task& task, const Workers& workers);
void Run(const ScatterKernel& kernel, const Task& task, const Workers& workers);
void Run(const ScanKernel& kernel, const Task& task, const Workers& workers);
void Run(const SortKernel& kernel, const Task& task, const Workers& workers);
void Run(const FourierKernel& kernel, const Task& task, const Workers& workers);
void Run(const LapackKernel& kernel, const Task& task, const Workers& workers);

int64_t ScratchBytes(const SortKernel& kernel, const Task& task);
int64_t ScratchBytes(const FourierKernel& kernel, const Task& task);
int64_t ScratchBytes(const LapackKernel& kernel, const Task& task, int threads);

// Calls `body` with the first row and the number of rows of each job.
inline void ForEachRows(const Layout& rows, const Workers& workers,
                        absl::FunctionRef<void(int64_t, int64_t)> body) {
  const int64_t length = rows.shape.back(), count = rows.numel() / length;
  const int64_t per_job = CeilDiv(kElementsPerJob, length);
  workers.ForEach(CeilDiv(count, per_job), [&](int64_t job) {
    body(job * per_job, std::min(per_job, count - job * per_job));
  });
}

}  // namespace tensord::cpu

#endif  // CORE_CPU_KERNELS_H_
