#ifndef CORE_OPS_INDEXING_SORT_H_
#define CORE_OPS_INDEXING_SORT_H_

#include <cstdint>
#include <optional>

#include "core/ops/expr.h"

namespace tensord {

// The indices that sort `x` along `dim`, or the first `count` of them. Equal elements keep their
// order, and NaN is the largest.
Expr Argsort(const Expr& x, int64_t dim, bool descending = false,
             std::optional<int64_t> count = {});

// For each value, how many elements of its sorted row are less or, with `right`, not greater.
Expr SearchSorted(const Expr& sorted, const Expr& values, bool right);

}  // namespace tensord

#endif  // CORE_OPS_INDEXING_SORT_H_
