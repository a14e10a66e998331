#ifndef CORE_OPS_CREATION_CREATION_H_
#define CORE_OPS_CREATION_CREATION_H_

#include <optional>

#include "core/ops/expr.h"

namespace tensord {

// The optional arguments of ops that create tensors.
using MaybeDType = std::optional<DType>;
using MaybeDevice = std::optional<Device*>;

// These return a tensor whose elements the caller must write.
Expr Blank(Context& context, const Dims& shape, DType dtype, MaybeDevice device);
Expr BlankLike(const Expr& model, MaybeDType dtype, MaybeDevice device);

// With the dtype and device of `model`. FullLike also takes its shape and order of dimensions.
Expr NewFull(const Expr& model, const Dims& shape, Scalar value);
Expr FullLike(const Expr& model, Scalar value);

// The position of each element of `layout`, as int64, on the device of `model`.
Expr Positions(const Expr& model, const Layout& layout);
// 0, 1, 2 and so on, likewise.
Expr Iota(const Expr& model, int64_t count);
// With the dtype and device of `model`.
Expr Identity(const Expr& model, int64_t size);

// Refuses a number that would overflow `dtype`, or lose its imaginary part.
absl::Status CheckHolds(DType dtype, Scalar value);

}  // namespace tensord

#endif  // CORE_OPS_CREATION_CREATION_H_
