// Cuts an op's work into blocks, where a temporary for all of it would dwarf operands and result.
#ifndef CORE_OPS_SHAPE_BLOCKS_H_
#define CORE_OPS_SHAPE_BLOCKS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/ops/expr.h"

namespace tensord {

// A range of indices in each dimension.
struct Block {
  Dims start, shape;
};

// How many elements a block's temporary should have on the device of `model`, for each example.
int64_t BlockElements(const Expr& model);

// Covers `shape` in row-major order, with blocks of at most `limit` elements, or else of one.
absl::Status ForEachBlock(const Dims& shape, int64_t limit,
                          absl::FunctionRef<absl::Status(const Block&)> visit);

// A view of a block of the leading dimensions.
Expr Within(const Expr& x, const Block& block);

}  // namespace tensord

#endif  // CORE_OPS_SHAPE_BLOCKS_H_
