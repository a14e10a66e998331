#ifndef CORE_OPS_LINALG_MATMUL_H_
#define CORE_OPS_LINALG_MATMUL_H_

#include "core/ops/expr.h"

namespace tensord {

// The matrix product, with NumPy's rules for vectors and batches.
Expr Matmul(const Expr& a, const Expr& b);

// Whether `b` is a matrix that `a` can be multiplied by, and `bias` has an element for each column.
bool TakesBias(const Expr& a, const Expr& b, const Expr& bias);
// Then this is a @ b + bias, as one kernel if the device has one.
Expr MatmulWithBias(const Expr& a, const Expr& b, const Expr& bias);

}  // namespace tensord

#endif  // CORE_OPS_LINALG_MATMUL_H_
