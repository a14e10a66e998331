// Shape ops that copy.
#ifndef CORE_OPS_SHAPE_SHAPE_H_
#define CORE_OPS_SHAPE_SHAPE_H_

#include <cstdint>
#include <vector>

#include "core/ops/expr.h"

namespace tensord {

Expr Cat(const std::vector<Expr>& tensors, int64_t dim);
Expr Stack(const std::vector<Expr>& tensors, int64_t dim);
Expr Roll(const Expr& x, int64_t shift, int64_t dim);
// Along the last dimension. A negative count crops.
Expr Pad(const Expr& x, int64_t before, int64_t after, Scalar value = 0);

// These work on the last two dimensions.
Expr Triu(const Expr& x, int64_t diagonal = 0);
Expr Tril(const Expr& x, int64_t diagonal = 0);
Expr DiagEmbed(const Expr& x, int64_t offset = 0);

}  // namespace tensord

#endif  // CORE_OPS_SHAPE_SHAPE_H_
