// Linear systems, and what follows from the factorizations.
#ifndef CORE_OPS_LINALG_LINALG_H_
#define CORE_OPS_LINALG_LINALG_H_

#include "core/ops/expr.h"

namespace tensord {

// Solves a x = b for matrices b. A singular `a` gives infinities, and no error.
Expr Solve(const Expr& a, const Expr& b);

}  // namespace tensord

#endif  // CORE_OPS_LINALG_LINALG_H_
