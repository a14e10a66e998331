// The ops that a device may have a tuned kernel for. Each also has a composite in core/ops, which
// runs where the device offers no plan, and is what tests compare the kernel with.
//
// Operands have any strides, so a device checks those and the dtypes before it offers a plan. One
// in [brackets] may be absent, and then has no elements. Sums are taken in float32 or better, and
// each result is rounded once.
#ifndef CORE_DEVICE_TUNED_OP_H_
#define CORE_DEVICE_TUNED_OP_H_

#include <cstdint>
#include <variant>

#include "core/device/convolution.h"

namespace tensord {
namespace tuned {

// a (..., m, k), b (..., k, n), [bias (n)] -> a @ b + bias, which is contiguous.
//
// `a` or `b` may have a narrower dtype than the output, one that the output's holds exactly. A
// device that takes it must give the bits that it would give for a cast copy with the same strides,
// whether by a plan or by MatmulKernel. So fusion can leave that copy out.
struct Product {
  bool allow_tf32 = false;
};

// x (m, k), packed, scales, [bias (n)] -> x @ w + bias, which is contiguous.
//
// Each row of `packed` is a row of `w`, or with `transposed` a column. Its weights are int8, or
// two to a uint8: the first in the lower four bits, and each with 8 added. They come in groups of
// one size, and are multiplied by their group's element of `scales`. For more than a few rows of
// `x`, a GPU first rounds `w` to the dtype of `x`, which its tensor cores need.
struct QuantizedProduct {
  bool transposed;
};

// query (..., H, L, D), key (..., G, S, D), value (..., G, S, E), [mask (..., H, L, S)]
//   -> output (..., H, L, E), statistics (..., H, L, 2)
//
// Each run of H / G heads shares its keys and values. A mask is bool, or is added to the scores. A
// query that may see no key gets zeros. The float32 statistics of a query add up to its
// log-sum-exp. They may be kept apart, as the highest score and the rest, so that a large one does
// not swallow the other.
struct Attention {
  double scale;
  bool causal;
};

// The inputs and outputs of Attention, and the gradient of its output
//   -> the gradients of query, key and value
struct AttentionBackward : Attention {};

// x (rows, n), [weight (n)], [bias (n)] -> output (rows, n), mean (rows), rstd (rows)
//
// Layer norm or, if it is not `centred`, RMS norm, whose mean is 0. The statistics are float32.
struct Norm {
  bool centred;
  double eps;
};

// grad (rows, n), x (rows, n), [weight (n)], [mean (rows)], rstd (rows)
//   -> the gradient of x, and float32 (2, parts, n)
//
// The second adds up over its parts to the gradients of the weight and the bias. Without a mean,
// this is the backward op of RMS norm.
struct NormBackward {};

// logits (rows, classes), int64 labels (rows) -> losses (rows), statistics (rows, 2)
//
// Both are float32, and the statistics are as in Attention. It fails on a label that is no class.
struct CrossEntropy {
  int64_t classes;
};

// logits, labels, statistics, the gradient of the losses -> the gradient of the logits
struct CrossEntropyBackward {};

}  // namespace tuned

using TunedOp = std::variant<tuned::Product, tuned::QuantizedProduct, Convolution, tuned::Attention,
                             tuned::AttentionBackward, tuned::Norm, tuned::NormBackward,
                             tuned::CrossEntropy, tuned::CrossEntropyBackward>;

// What a device has prepared for one op on operands of certain dtypes and layouts. It derives its
// own from this.
struct KernelPlan {
  TunedOp op;
  int64_t scratch_bytes = 0;
};

}  // namespace tensord

#endif  // CORE_DEVICE_TUNED_OP_H_
