// The kernels that a back end implements. Every op comes down to these.
#ifndef CORE_DEVICE_TASK_H_
#define CORE_DEVICE_TASK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/device/communicator.h"
#include "core/device/map_program.h"
#include "core/device/tuned_op.h"
#include "core/types/dtype.h"
#include "core/types/layout.h"

namespace tensord {

class Device;

// Runs `program` for each element. The inputs and the output have one shape. An input that shares
// memory with the output has the same layout too.
struct MapKernel {
  MapProgram program;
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

// A TunedOp, by the plan that the device has offered for these operands.
struct PlannedKernel {
  std::shared_ptr<const KernelPlan> plan;
};

// Softmax or log-softmax along the last dimension. The input and the output are contiguous.
// Only a GPU is given 16-bit floats.
struct SoftmaxKernel {
  bool log;
};

// A dimension whose indices come from input 0, an int64. The kernel fails on one outside
// [0, bound), or outside [-bound, bound) if negative indices count from the end.
struct IndexedDim {
  int dim;
  int64_t bound;
  bool wraps = false;
};

// output[i, j] = input1[i, input0[i, j]], if `dim` is 1. All three have the shape of the indices.
struct GatherKernel : IndexedDim {};

// output[i, input0[i, j]] = input1[i, j], likewise. Input 2 is the output, as some of that stays.
// Further inputs are not read.
struct ScatterKernel : IndexedDim {
  // With kAdd, kMul, kMaximum or kMinimum here, the element is combined with the one in its place.
  std::optional<Opcode> combine;
};

// Each element combined with all before it in its row, by kAdd, kMul, kMaximum, kMinimum or
// kLogAddExp. Rows lie along the last dimension, and the input and the output are contiguous.
struct ScanKernel {
  Opcode combine;
};

// The int64 indices that sort each row of a contiguous input, or as many of the first as a row of
// the output holds. Equal elements keep their order, and NaN is the largest.
struct SortKernel {
  bool descending;
};

// The discrete Fourier transform, unscaled, of each row of a contiguous complex input.
struct FourierKernel {
  bool inverse;
};

// A routine of LAPACK, on each of a batch of matrices. All operands are dense, with their matrices
// in column-major order. Output 0 is worked on in place, and so is input 0 too. Output 1 gets each
// matrix's `info`, as an int32.
struct LapackKernel {
  enum class Routine : uint8_t {
    kLu,        // getrf. Outputs 2 and 3: the pivots, from 1, and the order of rows, as int64.
    kCholesky,  // potrf, on the lower triangle.
    kQr,        // geqrf. Output 2: tau.
    kQ,         // orgqr. Input 1: tau.
    kEigh,      // syevd, on the lower triangle. Output 2: the eigenvalues.
    kEig,       // geev. Outputs 2 and 3: complex eigenvalues, and the vectors as geev packs them.
    kSvd,       // gesvd, with no fewer rows than columns. Outputs 2, 3 and 4: S, U and V^H.
    kSolveTriangular,  // trsm, from the left. Input 1: the triangle.
  };

  Routine routine;
  bool vectors = true;  // Without them, the outputs for eigenvectors, U and V^H are left out.
  bool upper = false;   // These two describe a triangle.
  bool unit = false;
};

// Copies a contiguous vector to another device. It runs on a copy stream of the one that is not the
// host or, between two GPUs, of the receiver.
struct TransferKernel {
  Device* from;
  Device* to;
};

// Writes the device's time in nanoseconds, as an int64.
struct ClockKernel {};

// A rank's part in an exchange with its group. All operands are contiguous. Output 0 is a byte that
// it leaves alone, as a task needs an output.
struct CollectiveKernel {
  enum class Kind : uint8_t {
    kJoin,           // Connects to the other ranks. It has no operands.
    kLeave,          // Ends the group, because of `cause`. It has no operands.
    kAllReduce,      // Output 1 is input 0.
    kBroadcast,      // Likewise, from the rank `peers[0]`.
    kAllGather,      // Output 1 has a part for each rank.
    kReduceScatter,  // Input 0 has a part for each rank.
    kExchange,  // `peers` has a receiver for each input, and then a sender for each other output.
  };
  enum class Reduction : uint8_t { kSum, kProduct, kMaximum, kMinimum, kMean };

  std::shared_ptr<Communicator> communicator;
  Kind kind;
  Reduction reduction = Reduction::kSum;
  std::vector<int> peers;
  absl::Status cause;
};

using Kernel = std::variant<MapKernel, MatmulKernel, PlannedKernel, SoftmaxKernel, GatherKernel,
                            ScatterKernel, ScanKernel, SortKernel, FourierKernel, LapackKernel,
                            TransferKernel, ClockKernel, CollectiveKernel>;

// For a kernel that takes indices, the size of the dimension that they index.
inline std::optional<int64_t> IndexBound(const Kernel& kernel) {
  if (const auto* gather = std::get_if<GatherKernel>(&kernel)) return gather->bound;
  if (const auto* scatter = std::get_if<ScatterKernel>(&kernel)) return scatter->bound;
  if (const auto* planned = std::get_if<PlannedKernel>(&kernel)) {
    if (const auto* loss = std::get_if<tuned::CrossEntropy>(&planned->plan->op))
      return loss->classes;
  }
  return std::nullopt;
}

// Whether the kernel can fail, on bad data or for lack of its peers, and so needs a Fault.
inline bool CanFail(const Kernel& kernel) {
  const auto* map = std::get_if<MapKernel>(&kernel);
  if (map != nullptr) return map->program.CanFail();
  return IndexBound(kernel) || std::holds_alternative<CollectiveKernel>(kernel);
}

// Stands for an optional operand of a TunedOp that is not given.
inline Region AbsentRegion() { return {DType::kUInt8, {{0}, {1}}}; }

// An operand of a kernel, in the device's memory.
struct Strided : Region {
  std::byte* base = nullptr;

  template <typename T>
  T* first() const {
    return reinterpret_cast<T*>(base) + layout.offset;
  }
  bool is_given() const { return layout.numel() > 0; }
  std::byte* address() const { return base + layout.offset * SizeOf(dtype); }
};

// Where a kernel reports bad data. It never traps, and it stays inside its operands.
struct Fault {
  int64_t raised = 0;
  int64_t index = 0;  // The index that was out of bounds.
};

// A kernel with its operands, none of which is empty unless it is absent.
struct Task {
  Kernel kernel;
  absl::InlinedVector<Strided, 2> inputs;
  // If Device::ScratchBytes or a plan asks for scratch memory, that is a last output.
  absl::InlinedVector<Strided, 1> outputs;
  std::shared_ptr<Fault> fault;  // Set if the kernel can fail.

  // The faults of earlier tasks on the device. If one is raised, this task does nothing. Only a
  // scatter, a map with no reduction and a collective have any.
  std::vector<std::shared_ptr<Fault>> guards;

  const Strided& output() const { return outputs[0]; }
  // Ask this only once those tasks have finished.
  bool IsCalledOff() const { return std::ranges::any_of(guards, &Fault::raised); }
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

#endif  // CORE_DEVICE_TASK_H_
