// Advanced indexing, and other ops whose results have a shape that depends on elements.
#ifndef CORE_OPS_INDEXING_SELECTION_H_
#define CORE_OPS_INDEXING_SELECTION_H_

#include "core/ops/expr.h"

namespace tensord {

// The row-major positions of the elements that are not zero. Waits to count them.
Expr FlatNonzero(const Expr& x);

// The elements at row-major positions, which count from the end if they are negative.
Expr Take(const Expr& x, const Expr& index);

}  // namespace tensord

#endif  // CORE_OPS_INDEXING_SELECTION_H_
