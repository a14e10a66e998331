// PyTorch's norms, whose forward op returns statistics for a backward op.
#include "core/ops/nn/normalization.h"

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

Expr Weighted(const Expr& grad, const MaybeTensor& weight, const Dims& shape) {
  return weight ? grad * Reshape(*weight, shape) : grad;
}

ExprsOr LayerNormBackward(const Expr& grad, const Expr& input, const Dims& shape, const Expr& mean,
                          const Expr& rstd, const MaybeTensor& weight) {
  return NormBackward(grad, input, shape, mean, rstd, weight);
}

ExprsOr RmsNormBackward(const Expr& grad, const Expr& input, const Dims& shape, const Expr& rstd,
                        const MaybeTensor& weight) {
  TD_ASSIGN(const Exprs gradients, NormBackward(grad, input, shape, std::nullopt, rstd, weight));
  return Exprs{gradients[0], gradients[1]};
}

ExprsOr GroupNormBackward(const Expr& grad_out, const Expr& input, int64_t groups, const Expr& mean,
                          const Expr& rstd, const MaybeTensor& weight) {
  TD_RETURN_IF_ERROR(CheckGradient(grad_out, input));
  TD_ASSIGN(const Dims grouped, GroupedShape(input, groups));
  TD_ASSIGN(const Dims channels, ChannelShape(input));
  const Dims statistics = {input.size(0), groups, 1};
  const Expr grad = Wide(grad_out), scale = Reshape(rstd, statistics);
  const Expr unit = (Reshape(Wide(input), grouped) - Reshape(mean, statistics)) * scale;
  const Expr by_input =
      StandardizedBackward(Reshape(Weighted(grad, weight, channels), grouped), unit, scale, Bit(2));
  return NormGradients(Reshape(by_input, input.shape()), grad, Reshape(unit, input.shape()),
                       ~Bit(1), input, weight);
}

ExprsOr BatchNormBackward(const Expr& grad_out, const Expr& input, const Expr& mean,
                          const Expr& rstd, const MaybeTensor& weight, bool training) {
  TD_RETURN_IF_ERROR(CheckGradient(grad_out, input));
  TD_ASSIGN(const Dims channels, ChannelShape(input));
  const Widener grad(grad_out), x(input);
  const Expr scale = Reshape(rstd, channels), gain = Weighted(scale, weight, channels);
  auto unit = [&] { return (x() - Reshape(mean, channels)) * scale; };
  // The two sums that the input's gradient needs are the other two gradients.
  const Expr by_weight = Sum(grad() * unit(), ~Bit(1)), by_bias = Sum(grad(), ~Bit(1));
  const double count = Extent(input.shape(), ~Bit(1));
  const Expr centred = training ? grad() - Reshape(by_bias / count, channels) -
                                      unit() * Reshape(by_weight / count, channels)
                                : grad();
  const DType dtype = weight.value_or(input).dtype();
  return Exprs{Cast(centred * gain, input.dtype()), Cast(by_weight, dtype), Cast(by_bias, dtype)};
}

}  // namespace

void AddAtenNormalizationOps(OpList& ops) {
  // clang-format off
  ops.Add("aten_layer_norm(input, normalized_shape, weight, bias, eps) -> output, mean, rstd", &LayerNorm, "layer_norm, with the statistics for its backward op.").OffTape();
  ops.Add("aten_layer_norm_backward(grad, input, normalized_shape, mean, rstd, weight) -> input, weight, bias", &LayerNormBackward, "The gradients of layer_norm.").OffTape();
  ops.Add("aten_rms_norm(input, normalized_shape, weight, eps) -> output, rstd", &RmsNorm, "rms_norm, with the statistic for its backward op.").OffTape();
  ops.Add("aten_rms_norm_backward(grad, input, normalized_shape, rstd, weight) -> input, weight", &RmsNormBackward, "The gradients of rms_norm.").OffTape();
  ops.Add("aten_group_norm(input, num_groups, weight, bias, eps) -> output, mean, rstd", &GroupNorm, "group_norm, with the statistics for its backward op.").OffTape();
  ops.Add("aten_group_norm_backward(grad, input, num_groups, mean, rstd, weight) -> input, weight, bias", &GroupNormBackward, "The gradients of group_norm.").OffTape();
  ops.Add("aten_batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps) -> output, mean, rstd", &BatchNorm, "batch_norm, with the statistics for its backward op.").OffTape().HasEffect();
  ops.Add("aten_batch_norm_backward(grad, input, mean, rstd, weight, training) -> input, weight, bias", &BatchNormBackward, "The gradients of batch_norm.").OffTape();
  // clang-format on
}

}  // namespace tensord
