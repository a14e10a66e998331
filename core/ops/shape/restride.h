// Moves gradients between two regions of one storage. These are differentiable themselves.
#ifndef CORE_OPS_SHAPE_RESTRIDE_H_
#define CORE_OPS_SHAPE_RESTRIDE_H_

#include "core/ops/apply.h"

namespace tensord {

// Given the gradient of the elements at `from`, returns that of the elements at `to`. Elements of
// `from` that share a position add up, and those of `to` divide it equally.
Expr Restride(const Expr& grad, const Region& from, const Region& to);

// The same, as a patch if `view` is a part of `base`.
Share ShareOfView(const Expr& grad, const Region& view, const Region& base);

// `grad`, which belongs to the elements at `whole`, with zeros for those that are also in `part`.
// Neither may overlap itself. It may be a patch of `grad`.
Share ZeroRegion(const Expr& grad, const Region& whole, const Region& part);

}  // namespace tensord

#endif  // CORE_OPS_SHAPE_RESTRIDE_H_
