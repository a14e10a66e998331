// Shape ops that copy.
#ifndef CORE_OPS_SHAPE_H_
#define CORE_OPS_SHAPE_H_

#include <cstdint>
#include <vector>

#include "core/ops/expr.h"

namespace tensord {

Expr Cat(const std::vector<Expr>& tensors, int64_t dim);
Expr Stack(const std::vector<Expr>& tensors, int64_t dim);

}  // namespace tensord

#endif  // CORE_OPS_SHAPE_H_
