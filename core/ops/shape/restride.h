// Moves gradients between two regions of one storage. These are differentiable themselves.
#ifndef CORE_OPS_SHAPE_RESTRIDE_H_
#define CORE_OPS_SHAPE_RESTRIDE_H_

#include "core/ops/expr.h"

namespace tensord {

// Given the gradient of the elements at `from`, returns that of the elements at `to`. Elements of
// `from` that share a position add up, and those of `to` divide it equally.
Expr Restride(const Expr& grad, const Region& from, const Region& to);

// `grad`, which belongs to the elements at `whole`, with zeros for those that are also in `part`.
// Neither may overlap itself.
Expr ZeroRegion(const Expr& grad, const Region& whole, const Region& part);

}  // namespace tensord

#endif  // CORE_OPS_SHAPE_RESTRIDE_H_
