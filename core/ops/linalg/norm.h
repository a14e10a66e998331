#ifndef CORE_OPS_LINALG_NORM_H_
#define CORE_OPS_LINALG_NORM_H_

#include <string_view>

#include "core/ops/expr.h"

namespace tensord {

Expr VectorNorm(const Expr& x, double order, DimMask dims, bool keepdim = false);
// Of the last two dimensions. `order` is "fro", "nuc" or a number.
Expr MatrixNorm(const Expr& a, std::string_view order);

}  // namespace tensord

#endif  // CORE_OPS_LINALG_NORM_H_
