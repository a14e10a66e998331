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

// The gradients of the input, the weight and the bias of LayerNorm, or without a mean of RmsNorm.
ExprsOr NormBackward(const Expr& grad, const Expr& input, const Dims& shape,
                     const MaybeTensor& mean, const Expr& rstd, const MaybeTensor& weight);

// The rest serve the backward ops of the other norms too.
absl::Status CheckGradient(const Expr& grad, const Expr& input);
// The gradient of a tensor, from that of `unit`, which is the tensor standardized over `dims`.
Expr StandardizedBackward(const Expr& grad, const Expr& unit, const Expr& scale, DimMask dims,
                          bool centred = true);
// The gradients of the input, the weight and the bias. The last two are summed over `shared`.
Exprs NormGradients(const Expr& by_input, const Expr& grad, const Expr& unit, DimMask shared,
                    const Expr& input, const MaybeTensor& weight);

// The last dimensions of `x`, which must have this shape.
absl::StatusOr<DimMask> LastDims(const Expr& x, const Dims& shape);
// How a vector with an element for each channel lies beside `x`.
absl::StatusOr<Dims> ChannelShape(const Expr& x);
// The shape of `x` as examples, groups, and the elements of a group.
absl::StatusOr<Dims> GroupedShape(const Expr& x, int64_t groups);

}  // namespace tensord

#endif  // CORE_OPS_NN_NORMALIZATION_H_
