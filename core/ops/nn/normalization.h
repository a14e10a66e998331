// The layers that scale a tensor by its own statistics.
#ifndef CORE_OPS_NN_NORMALIZATION_H_
#define CORE_OPS_NN_NORMALIZATION_H_

#include <optional>

#include "core/ops/op.h"

namespace tensord {

// Each returns the output, the mean, and the reciprocal of the standard deviation. The last two are
// widened, and keep the reduced dimensions. RmsNorm has no mean.
ExprsOr LayerNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
                  const MaybeTensor& bias, Scalar eps);
ExprsOr RmsNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
                std::optional<Scalar> eps);
ExprsOr GroupNorm(const Expr& input, int64_t groups, const MaybeTensor& weight,
                  const MaybeTensor& bias, Scalar eps);
ExprsOr BatchNorm(const Expr& input, const MaybeTensor& running_mean,
                  const MaybeTensor& running_var, const MaybeTensor& weight,
                  const MaybeTensor& bias, bool training, Scalar momentum, Scalar eps);

// The last dimensions of `x`, which must have this shape.
absl::StatusOr<DimMask> LastDims(const Expr& x, const Dims& shape);
// How a vector with an element for each channel lies beside `x`.
absl::StatusOr<Dims> ChannelShape(const Expr& x);
// The shape of `x` as examples, groups, and the elements of a group.
absl::StatusOr<Dims> GroupedShape(const Expr& x, int64_t groups);

}  // namespace tensord

#endif  // CORE_OPS_NN_NORMALIZATION_H_
