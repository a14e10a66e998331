#ifndef CORE_OPS_REDUCE_REDUCTION_H_
#define CORE_OPS_REDUCE_REDUCTION_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "core/ops/expr.h"

namespace tensord {

inline constexpr DimMask kAllDims = ~DimMask{0};

// The optional arguments of reductions.
using MaybeDims = std::optional<Dims>;
using MaybeDim = std::optional<int64_t>;

// As in PyTorch, an empty list means all dimensions.
absl::StatusOr<DimMask> Chosen(const Expr& x, const MaybeDims& dims);
Dims ReducedShape(const Dims& shape, DimMask dims, bool keepdim);
// How many elements go into each result.
int64_t Extent(const Dims& shape, DimMask dims);
constexpr DType SumTypeOf(DType dtype) { return IsInexact(dtype) ? dtype : DType::kInt64; }

// These keep the dtype. With `keepdim`, reduced dimensions stay, with a size of 1.
Expr Sum(const Expr& x, DimMask dims = kAllDims, bool keepdim = false);
Expr Mean(const Expr& x, DimMask dims = kAllDims, bool keepdim = false);
Expr Max(const Expr& x, DimMask dims = kAllDims, bool keepdim = false);
Expr Min(const Expr& x, DimMask dims = kAllDims, bool keepdim = false);
Expr Product(const Expr& x, DimMask dims);
// Of a bool tensor.
Expr All(const Expr& x);
Expr CountTrue(const Expr& x);
// The dimension stays.
Expr Argmax(const Expr& x, int64_t dim);

// `terms(x)`, to be reduced. Off the tape, slices that `x` only repeats are computed once, and stay
// repeated.
Expr TermsOf(const Expr& x, absl::FunctionRef<Expr(const Expr&)> terms);

// Undoes the broadcasting of `shape` to the shape of `x`, by adding up.
Expr SumTo(const Expr& x, const Dims& shape);

}  // namespace tensord

#endif  // CORE_OPS_REDUCE_REDUCTION_H_
