// The layers that scale a tensor by its own statistics. Variances are taken about the mean, in a
// second pass, and 16-bit floats are widened.
#include <optional>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

absl::Status CheckLayer(const Expr& x, const Dims& shape,
                        std::initializer_list<const MaybeTensor*> parameters) {
  TD_RETURN_IF_ERROR(CheckFloat(x));
  for (const MaybeTensor* each : parameters) {
    if (*each && ((*each)->shape() != shape || Widened((*each)->dtype()) != Widened(x.dtype()))) {
      return Invalid("a ", x.dtype(), " input of shape ", Show(x.shape()),
                     " needs parameters of shape ", Show(shape), ", and one is ", (*each)->dtype(),
                     " of shape ", Show((*each)->shape()));
    }
  }
  return absl::OkStatus();
}

// `shape` is how the parameters lie beside `y`.
Expr Affine(Expr y, const MaybeTensor& weight, const MaybeTensor& bias, const Dims& shape) {
  if (weight) y = y * Reshape(*weight, shape);
  return bias ? y + Reshape(*bias, shape) : y;
}

Expr Standardized(const Expr& x, DimMask dims, Scalar eps) {
  const Expr centred = x - Mean(x, dims, true);
  return centred * Pow(Mean(centred * centred, dims, true) + eps, -0.5);
}

absl::StatusOr<DimMask> LastDims(const Expr& x, const Dims& shape) {
  const int count = std::ssize(shape);
  if (count == 0 || count > x.rank() || Trailing(x.shape(), count) != shape)
    return Invalid("shape ", Show(x.shape()), " does not end in normalized_shape ", Show(shape));
  return kAllDims << (x.rank() - count);
}

Dims ChannelShape(const Expr& x) { return Concatenated({{x.size(1)}, Dims(x.rank() - 2, 1)}); }

Expr LayerNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
               const MaybeTensor& bias, Scalar eps) {
  TD_ASSIGN(const DimMask dims, LastDims(input, shape));
  TD_RETURN_IF_ERROR(CheckLayer(input, shape, {&weight, &bias}));
  return InFullPrecision(Contiguous(input), [&](const Expr& x) {
    return Affine(Standardized(x, dims, eps), weight, bias, shape);
  });
}

Expr RmsNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
             std::optional<Scalar> eps) {
  TD_ASSIGN(const DimMask dims, LastDims(input, shape));
  TD_RETURN_IF_ERROR(CheckLayer(input, shape, {&weight}));
  const Scalar floor = eps.value_or(input.dtype() == DType::kFloat64 ? 0x1p-52 : 0x1p-23);
  return InFullPrecision(input, [&](const Expr& x) {
    return Affine(x * Pow(Mean(x * x, dims, true) + floor, -0.5), weight, {}, shape);
  });
}

Expr GroupNorm(const Expr& input, int64_t groups, const MaybeTensor& weight,
               const MaybeTensor& bias, Scalar eps) {
  if (input.rank() < 2 || groups < 1 || input.size(1) % groups != 0)
    return Invalid("the channels of shape ", Show(input.shape()), " cannot be divided into ",
                   groups, " groups");
  TD_RETURN_IF_ERROR(CheckLayer(input, {input.size(1)}, {&weight, &bias}));
  const Dims grouped = {input.size(0), groups,
                        Numel(Trailing(input.shape(), input.rank() - 1)) / groups};
  return InFullPrecision(input, [&](const Expr& x) {
    return Affine(Reshape(Standardized(Reshape(x, grouped), Bit(2), eps), x.shape()), weight, bias,
                  ChannelShape(x));
  });
}

Expr BatchNorm(const Expr& input, const MaybeTensor& running_mean, const MaybeTensor& running_var,
               const MaybeTensor& weight, const MaybeTensor& bias, bool training, Scalar momentum,
               Scalar eps) {
  if (input.rank() < 2)
    return Invalid("shape ", Show(input.shape()), " has no dimension for channels");
  TD_RETURN_IF_ERROR(
      CheckLayer(input, {input.size(1)}, {&running_mean, &running_var, &weight, &bias}));
  if (running_mean.has_value() != running_var.has_value() || (!training && !running_mean))
    return Invalid(
        "running_mean and running_var come together, and only training can do without them");
  const Dims shape = ChannelShape(input);
  const Expr x = Cast(input, Widened(input.dtype()));
  auto finish = [&](const Expr& centred, const Expr& variance) {
    const Expr scale = Affine(Pow(variance + eps, -0.5), weight, {}, shape);
    return Cast(Affine(centred * scale, {}, bias, shape), input.dtype());
  };
  if (!training) {
    auto statistic = [&](const Expr& running) {
      return Reshape(Cast(Detached(running), Widened(input.dtype())), shape);
    };
    return finish(x - statistic(*running_mean), statistic(*running_var));
  }
  const double count = Extent(input.shape(), ~Bit(1));
  if (count == 1)
    return WrongValue("training needs more than one value for each channel, and the shape is ",
                      Show(input.shape()));
  const Expr mean = Mean(x, ~Bit(1), true), centred = x - mean,
             variance = Mean(centred * centred, ~Bit(1), true);
  Expr output = finish(centred, variance);
  if (!running_mean || !output.ok() || count == 0) return output;

  const Override<bool> off_tape(input.context().grad_enabled, false);
  auto blend = [&](const Expr& running, const Expr& seen) {
    return running * (1 - momentum.As<double>()) + Flatten(seen) * momentum;
  };
  TD_RETURN_IF_ERROR(AssignAll(
      {*running_mean, *running_var},
      {blend(*running_mean, mean), blend(*running_var, variance * (count / (count - 1)))}));
  return output;
}

}  // namespace

void AddNormalizationOps(OpList& ops) {
  // clang-format off
  ops.Add("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", &LayerNorm, "Standardizes over the last dimensions, and then scales and shifts.");
  ops.Add("rms_norm(input, normalized_shape, weight=None, eps=None)", &RmsNorm, "Divides by the root mean square over the last dimensions, and then scales.");
  ops.Add("group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)", &GroupNorm, "Standardizes each group of channels of each example.");
  ops.Add("batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-05)", &BatchNorm, "Standardizes each channel. In training, it updates the running statistics.").HasEffect();
  // clang-format on
}

}  // namespace tensord
