// Runs tasks on the pool: one, or a wave of them whose order does not matter.
#ifndef CORE_CPU_WAVE_H_
#define CORE_CPU_WAVE_H_

#include "absl/types/span.h"
#include "core/cpu/thread_pool.h"
#include "core/device/task.h"

namespace tensord::cpu {

void RunTask(const Task& task, const Workers& workers);
void RunWave(absl::Span<const Task> wave, const Workers& workers);

// Whether RunWave would only run one task after another.
bool IsSerial(absl::Span<const Task> wave);

}  // namespace tensord::cpu

#endif  // CORE_CPU_WAVE_H_
