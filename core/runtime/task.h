// The kernels that a back end implements. Every op comes down to these.
#ifndef CORE_RUNTIME_TASK_H_
#define CORE_RUNTIME_TASK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "core/runtime/program.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tensord {

class Device;

// Runs `program` for each element. The inputs and the output have one shape. An input that shares
// memory with the output has the same layout too.
struct MapKernel {
  Program program;
  // With kAdd, kMul, kMaximum or kMinimum here, results are combined along the `reduced`
  // dimensions, in which the output has a stride of 0. The order depends only on the layouts.
  std::optional<Opcode> combine;
  DimMask reduced = 0;
};

// output[..., m, n] = sum over k of input0[..., m, k] * input1[..., k, n], with equal batch shapes.
// The output is contiguous, and MatrixOrderOf accepts both inputs.
// Only a GPU is given 16-bit floats, whose products it adds up in float32.
struct MatmulKernel {
  bool allow_tf32 = false;
};

// Softmax, or its logarithm, along the last dimension. The input and the output are contiguous.
struct SoftmaxKernel {
  bool log;
};

// output[i, j] = input1[i, input0[i, j]], if `dim` is 1. Fails on an index outside [0, bound).
// All three have the shape of the indices.
struct GatherKernel {
  int dim;
  int64_t bound;
};

// output[i, input0[i, j]] += input1[i, j], likewise. Input 2 is the output, as it is also read.
struct ScatterAddKernel {
  int dim;
  int64_t bound;
};

// Copies a contiguous vector to another device. It runs on a copy stream of the one that is not the
// host or, between two GPUs, of the receiver.
struct TransferKernel {
  Device* from;
  Device* to;
};

// Writes the device's time in nanoseconds, as an int64.
struct ClockKernel {};

using Kernel = std::variant<MapKernel, MatmulKernel, SoftmaxKernel, GatherKernel, ScatterAddKernel,
                            TransferKernel, ClockKernel>;

// An operand of a kernel, in the device's memory.
struct Strided {
  DType dtype;
  Layout layout;
  std::byte* base = nullptr;

  template <typename T>
  T* first() const {
    return reinterpret_cast<T*>(base) + layout.offset;
  }
};

// Where a kernel reports bad data. It never traps, and it stays inside its operands.
struct Fault {
  int64_t raised = 0;
  int64_t index = 0;  // The index that was out of bounds.
};

// A kernel with its operands, none of which is empty.
struct Task {
  Kernel kernel;
  absl::InlinedVector<Strided, 2> inputs;
  Strided output;
  std::shared_ptr<Fault> fault;  // Set if the kernel can fail.
};

// The last two dimensions of a layout, in the terms of BLAS.
struct MatrixOrder {
  bool column_major;
  int64_t leading;  // The distance between rows, or between columns if `column_major`.
};

inline std::optional<MatrixOrder> MatrixOrderOf(const Layout& layout) {
  const int r = layout.rank() - 2, c = r + 1;
  for (const auto& [outer, inner] : {std::pair(r, c), std::pair(c, r)}) {
    if (layout.shape[inner] != 1 && layout.strides[inner] != 1) continue;
    const int64_t leading = layout.shape[outer] == 1 ? layout.shape[inner] : layout.strides[outer];
    if (leading >= layout.shape[inner]) return MatrixOrder{outer == c, leading};
  }
  return std::nullopt;
}

}  // namespace tensord

#endif  // CORE_RUNTIME_TASK_H_
