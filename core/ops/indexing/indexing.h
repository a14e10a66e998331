// Ops that take indices along one dimension. A bad index is found late, when the kernel runs.
#ifndef CORE_OPS_INDEXING_INDEXING_H_
#define CORE_OPS_INDEXING_INDEXING_H_

#include <cstdint>
#include <optional>

#include "core/ops/expr.h"

namespace tensord {

// With `wraps`, a negative index counts from the end.
Expr Gather(const Expr& x, int64_t dim, const Expr& index, bool wraps = false);
Expr IndexSelect(const Expr& x, int64_t dim, const Expr& index, bool wraps = false);

// A copy of `x` with `source` put at the indices, or combined with what is there. `source` may be a
// number.
Expr Scatter(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
             std::optional<Opcode> combine = {}, bool wraps = false);
// The same in place. Where it can, it touches only the elements that are indexed.
Expr ScatterInto(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
                 std::optional<Opcode> combine = {}, bool wraps = false);

// The indices of whole slices along `dim`, repeated to serve each element of those.
Expr ForSlices(const Expr& x, int dim, const Expr& index);
// Integer indices as int64, on the device of the tensor that they index.
Expr AsIndices(const Expr& index, const Expr& x);

}  // namespace tensord

#endif  // CORE_OPS_INDEXING_INDEXING_H_
