#include "core/cpu/kernels.h"
#include "core/cpu/layer_loops.h"

namespace tensord::cpu {

void Run(const SoftmaxKernel& kernel, const Task& task, const Workers& workers) {
  const Strided &input = task.inputs[0], &output = task.output();
  const int64_t length = output.layout.shape.back(), row_bytes = length * SizeOf(output.dtype);
  ForEachRows(output.layout, workers, [&](int64_t first, int64_t rows) {
    FindLayerLoops().softmax(output.dtype, kernel.log, input.address() + first * row_bytes,
                             output.address() + first * row_bytes, rows, length);
  });
}

}  // namespace tensord::cpu
