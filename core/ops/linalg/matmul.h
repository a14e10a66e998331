#ifndef CORE_OPS_LINALG_MATMUL_H_
#define CORE_OPS_LINALG_MATMUL_H_

#include "core/ops/expr.h"

namespace tensord {

// The matrix product, with NumPy's rules for vectors and batches.
Expr Matmul(const Expr& a, const Expr& b);

}  // namespace tensord

#endif  // CORE_OPS_LINALG_MATMUL_H_
