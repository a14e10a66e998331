// Views: tensors over the storage of another. They cost no kernel, and writes reach their base.
#ifndef CORE_OPS_SHAPE_VIEW_H_
#define CORE_OPS_SHAPE_VIEW_H_

#include <cstdint>
#include <memory>

#include "core/ops/expr.h"

namespace tensord {

// A tensor's node, or null. That of a view is first brought up to date with its base.
const std::shared_ptr<Node>& NodeOf(const Tensor& tensor);

Expr AsStrided(const Expr& x, Layout layout);
// Copies if no view has that shape. One size may be -1.
Expr Reshape(const Expr& x, const Dims& shape);
Expr Expand(const Expr& x, const Dims& shape);
Expr Permute(const Expr& x, const Dims& dims);
Expr Transpose(const Expr& x, int64_t dim0, int64_t dim1);
Expr Slice(const Expr& x, int64_t dim, int64_t start, int64_t length, int64_t step = 1);
// Cuts those of `dims` that only repeat their elements, with a stride of 0, to one slice.
Expr WithoutRepeats(const Expr& x, DimMask dims);
Expr Select(const Expr& x, int64_t dim, int64_t index);
Expr Reversed(const Expr& x, int64_t dim);
Expr MoveDim(const Expr& x, int64_t from, int64_t to);
Expr Flatten(const Expr& x);
Expr Squeeze(const Expr& x, int64_t dim);
Expr Unsqueeze(const Expr& x, int64_t dim);
Expr Diagonal(const Expr& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);

// Between complex elements and a last dimension of their two parts.
Expr ViewAsReal(const Expr& x);
Expr ViewAsComplex(const Expr& x);
// The same bytes as another dtype, cut off from autograd.
Expr Reinterpreted(const Expr& x, DType dtype);

}  // namespace tensord

#endif  // CORE_OPS_SHAPE_VIEW_H_
