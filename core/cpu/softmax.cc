#include <algorithm>

#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"

namespace tensord::cpu {

void Run(const SoftmaxKernel& kernel, const Task& task, const Workers& workers) {
  const Strided &input = task.inputs[0], &output = task.output;
  const int64_t length = output.layout.shape.back(), rows = output.layout.numel() / length;
  const int64_t per_job = CeilDiv(kElementsPerJob, length), size = SizeOf(output.dtype);
  workers.ForEach(CeilDiv(rows, per_job), [&](int64_t job) {
    const int64_t row = job * per_job;
    SoftmaxRows(output.dtype, kernel.log, input.base + (input.layout.offset + row * length) * size,
                output.base + (output.layout.offset + row * length) * size,
                std::min(per_job, rows - row), length);
  });
}

}  // namespace tensord::cpu
