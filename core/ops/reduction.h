#ifndef CORE_OPS_REDUCTION_H_
#define CORE_OPS_REDUCTION_H_

#include "core/ops/expr.h"

namespace tensord {

inline constexpr DimMask kAllDims = ~DimMask{0};

// These keep the dtype. With `keepdim`, reduced dimensions stay, with a size of 1.
Expr Sum(const Expr& x, DimMask dims = kAllDims, bool keepdim = false);
Expr Mean(const Expr& x, DimMask dims = kAllDims, bool keepdim = false);
Expr Max(const Expr& x, DimMask dims, bool keepdim);

// Undoes the broadcasting of `shape` to the shape of `x`, by adding up.
Expr SumTo(const Expr& x, const Dims& shape);

}  // namespace tensord

#endif  // CORE_OPS_REDUCTION_H_
