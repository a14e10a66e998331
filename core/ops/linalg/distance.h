#ifndef CORE_OPS_LINALG_DISTANCE_H_
#define CORE_OPS_LINALG_DISTANCE_H_

#include "core/ops/expr.h"

namespace tensord {

// From each row of `a` to each row of `b`. Their differences are never all in memory at once.
Expr PairwiseDistances(const Expr& a, const Expr& b, Scalar order);

}  // namespace tensord

#endif  // CORE_OPS_LINALG_DISTANCE_H_
