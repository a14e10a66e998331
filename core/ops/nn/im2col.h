// im2col: the sliding windows over a tensor, which convolution and pooling share.
#ifndef CORE_OPS_NN_IM2COL_H_
#define CORE_OPS_NN_IM2COL_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/device/convolution.h"
#include "core/ops/expr.h"

namespace tensord {

// A client's list with a number for each of `rank` dimensions, or one for all.
absl::StatusOr<Dims> PerDimension(const Dims& given, int rank, int64_t least,
                                  std::string_view name);

// The lists are a client's. With `ceil_mode`, the last window may hang over the padding.
absl::StatusOr<Stencil> StencilOver(const Dims& input, const Dims& kernel, const Dims& stride,
                                    const Dims& padding, const Dims& dilation,
                                    bool ceil_mode = false);

// From (..., input) to (..., kernel, output), with `fill` where a tap lies in the padding.
Expr Unfolded(const Expr& x, const Stencil& stencil, Scalar fill = 0);
// The adjoint, which adds up the taps that fall on each element.
Expr Folded(const Expr& taps, const Stencil& stencil);
// One tap of each window in a result of Unfolded, by its row-major number.
Expr Tap(const Expr& unfolded, const Stencil& stencil, int64_t tap);

// Up to this many taps, a launch for each is faster than one launch over all.
inline constexpr int64_t kFewTaps = 64;

}  // namespace tensord

#endif  // CORE_OPS_NN_IM2COL_H_
