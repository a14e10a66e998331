// vmap. A batched tensor has hidden dimensions, one for each vmap that it is inside, and ops see
// only the rest. Whatever an op allocates has the hidden dimensions of all its arguments, and
// Launcher puts them before the others. So the batching rules are those of the few kernels, and
// every op and every derivative has one.
#ifndef CORE_OPS_TRANSFORMS_VMAP_H_
#define CORE_OPS_TRANSFORMS_VMAP_H_

#include "absl/status/status.h"
#include "core/ops/expr.h"

namespace tensord {

// The sum over one hidden dimension.
Expr SumOverLevel(const Expr& x, const VmapLevel& level);

// The largest element of all examples, as one tensor for them all. It has no derivative.
Expr MaxOverExamples(const Expr& x);

// For what needs the elements of one tensor, and not of one for each example.
absl::Status CheckUnbatched(const Tensor& tensor);

}  // namespace tensord

#endif  // CORE_OPS_TRANSFORMS_VMAP_H_
