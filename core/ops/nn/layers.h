#ifndef CORE_OPS_NN_LAYERS_H_
#define CORE_OPS_NN_LAYERS_H_

#include <cstdint>

#include "core/ops/expr.h"

namespace tensord {

Expr Softmax(const Expr& x, int64_t dim);
Expr LogSoftmax(const Expr& x, int64_t dim);
Expr LogSigmoid(const Expr& x);

// For each element of `model`, 0 with probability `p` and otherwise 1 / (1 - p).
Expr DropoutMask(const Expr& model, double p);

}  // namespace tensord

#endif  // CORE_OPS_NN_LAYERS_H_
