// Ops that take indices from a tensor. A bad index is found late, when the kernel runs.
#ifndef CORE_OPS_INDEXING_H_
#define CORE_OPS_INDEXING_H_

#include <cstdint>

#include "core/ops/expr.h"

namespace tensord {

Expr Gather(const Expr& x, int64_t dim, const Expr& index);
Expr ScatterAdd(const Expr& x, int64_t dim, const Expr& index, const Expr& source);

}  // namespace tensord

#endif  // CORE_OPS_INDEXING_H_
