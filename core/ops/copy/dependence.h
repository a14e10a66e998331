#ifndef CORE_OPS_COPY_DEPENDENCE_H_
#define CORE_OPS_COPY_DEPENDENCE_H_

#include "core/ops/expr.h"

namespace tensord {

// A 0-d int64 1 on the device of the first tensor, which holds the error if any of them does. As
// the `condition` of a Context, it makes writes depend on all of them.
Expr DependOn(const Exprs& tensors);

}  // namespace tensord

#endif  // CORE_OPS_COPY_DEPENDENCE_H_
