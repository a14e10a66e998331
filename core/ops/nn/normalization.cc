// Variances are taken about the mean, in a second pass, and 16-bit floats are widened.
#include "core/ops/nn/normalization.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/device/loop_nest.h"
#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"
#include "core/ops/tuned.h"

namespace tensord {
namespace {

// The gradients of a norm's parameters are first added up over parts of about this size.
constexpr int64_t kElementsPerPart = 1 << 16, kMinRowsPerPart = 32;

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

Exprs Standardized(const Expr& x, DimMask dims, Scalar eps) {
  const Expr mean = Mean(x, dims, true), centred = x - mean;
  const Expr scale = Pow(Mean(centred * centred, dims, true) + eps, -0.5);
  return {centred * scale, mean, scale};
}

// A row's mean is 0 unless it is `centred`.
Exprs RowStatistics(const Expr& x, DimMask dims, tuned::Norm norm) {
  if (norm.centred) return Standardized(x, dims, norm.eps);
  const Expr scale = Pow(Mean(x * x, dims, true) + norm.eps, -0.5);
  return {x * scale, 0, scale};
}

MaybeTensor AsVector(const MaybeTensor& x) {
  return x && x->rank() != 1 ? MaybeTensor(Flatten(*x)) : x;
}

// The results of LayerNorm for a contiguous input, if the device has a kernel for it.
std::optional<Exprs> TunedNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
                               const MaybeTensor& bias, tuned::Norm norm) {
  if (input.numel() == 0) return std::nullopt;
  const Dims rows = {input.numel() / Numel(shape)};
  const Expr x = Reshape(input, {rows[0], -1});
  const Region statistic = {DType::kFloat32, ContiguousLayout(rows)};
  std::optional<Exprs> results =
      RunTuned(norm, {x, AsVector(weight), AsVector(bias)},
               {{x.dtype(), ContiguousLayout(x.shape())}, statistic, statistic});
  if (!results) return results;
  Exprs& r = *results;
  const Dims kept = Concatenated({Leading(input.shape(), shape.size()), Dims(shape.size(), 1)});
  r = {Reshape(r[0], input.shape()), Reshape(r[1], kept), Reshape(r[2], kept)};
  auto pullback = [=, is_weighted = weight.has_value()](const Saved& saved,
                                                        Cotangents grads) -> ExprsOr {
    const Expr x = saved.input(0);
    Exprs known = {0, saved.input(3), saved.input(4)};
    // For a higher order, the statistics are needed with their history.
    if (x.context().grad_enabled)
      known = RowStatistics(Wide(x), kAllDims << (x.rank() - shape.size()), norm);
    return NormBackward(*grads[0], x, shape, norm.centred ? MaybeTensor(known[1]) : std::nullopt,
                        known[2], is_weighted ? MaybeTensor(saved.input(1)) : std::nullopt);
  };
  const ExprsOr recorded = WithJointDerivative(
      {Snapshot(input, {input, weight, bias}), weight.value_or(0), bias.value_or(0), r[1], r[2]},
      {r[0]}, kAllInputs & ~kThird, pullback);
  r[0] = recorded.ok() ? recorded->front() : recorded.status();
  return results;
}

std::optional<Exprs> TunedNormBackward(const Expr& grad, const Expr& input, const Dims& shape,
                                       const MaybeTensor& mean, const Expr& rstd,
                                       const MaybeTensor& weight) {
  if (input.numel() == 0 || input.context().grad_enabled) return std::nullopt;
  const int64_t length = Numel(shape), rows = input.numel() / length;
  if (rstd.numel() != rows || (mean && mean->numel() != rows) ||
      (weight && weight->numel() != length))
    return std::nullopt;
  auto matrix = [&](const Expr& x) { return WithAdjacentRows(Reshape(x, {rows, length})); };
  const int64_t parts = CeilDiv(rows, std::max(kMinRowsPerPart, kElementsPerPart / length));
  const std::optional<Exprs> results =
      RunTuned(tuned::NormBackward{},
               {matrix(grad), matrix(input), AsVector(weight), AsVector(mean), Flatten(rstd)},
               {{input.dtype(), ContiguousLayout({rows, length})},
                {DType::kFloat32, ContiguousLayout({2, parts, length})}});
  if (!results) return std::nullopt;
  auto total = [&](int which) {
    return Cast(Reshape(Sum(Select((*results)[1], 0, which), Bit(0)), shape),
                weight.value_or(input).dtype());
  };
  return Exprs{Reshape((*results)[0], input.shape()), total(0), total(1)};
}

// The op that returns only a norm's output.
template <auto kNorm, typename... Args>
Expr OutputOf(Args... args) {
  TD_ASSIGN(const Exprs results, kNorm(args...));
  return results[0];
}

}  // namespace

absl::StatusOr<DimMask> LastDims(const Expr& x, const Dims& shape) {
  const int count = std::ssize(shape);
  if (count == 0 || count > x.rank() || Trailing(x.shape(), count) != shape)
    return Invalid("shape ", Show(x.shape()), " does not end in normalized_shape ", Show(shape));
  return kAllDims << (x.rank() - count);
}

absl::StatusOr<Dims> ChannelShape(const Expr& x) {
  if (x.rank() < 2) return Invalid("shape ", Show(x.shape()), " has no dimension for channels");
  return Concatenated({{x.size(1)}, Dims(x.rank() - 2, 1)});
}

absl::StatusOr<Dims> GroupedShape(const Expr& x, int64_t groups) {
  if (x.rank() < 2 || groups < 1 || x.size(1) % groups != 0)
    return Invalid("the channels of shape ", Show(x.shape()), " cannot be divided into ", groups,
                   " groups");
  return Dims{x.size(0), groups, Numel(Trailing(x.shape(), x.rank() - 1)) / groups};
}

ExprsOr LayerNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
                  const MaybeTensor& bias, Scalar eps) {
  TD_ASSIGN(const DimMask dims, LastDims(input, shape));
  TD_RETURN_IF_ERROR(CheckLayer(input, shape, {&weight, &bias}));
  const Expr x = Contiguous(input);
  if (auto tuned = TunedNorm(x, shape, weight, bias, {true, eps.As<double>()}))
    return *std::move(tuned);
  Exprs results = Standardized(Wide(x), dims, eps);
  results[0] = Cast(Affine(results[0], weight, bias, shape), input.dtype());
  return results;
}

ExprsOr RmsNorm(const Expr& input, const Dims& shape, const MaybeTensor& weight,
                std::optional<Scalar> eps) {
  TD_ASSIGN(const DimMask dims, LastDims(input, shape));
  TD_RETURN_IF_ERROR(CheckLayer(input, shape, {&weight}));
  const Scalar floor = eps.value_or(input.dtype() == DType::kFloat64 ? 0x1p-52 : 0x1p-23);
  const tuned::Norm norm = {false, floor.As<double>()};
  if (input->layout().IsContiguous()) {
    if (const auto tuned = TunedNorm(input, shape, weight, {}, norm))
      return Exprs{(*tuned)[0], (*tuned)[2]};
  }
  const Exprs results = RowStatistics(Wide(input), dims, norm);
  return Exprs{Cast(Affine(results[0], weight, {}, shape), input.dtype()), results[2]};
}

absl::Status CheckGradient(const Expr& grad, const Expr& input) {
  TD_RETURN_IF_ERROR(CheckFloat(input));
  if (grad.shape() == input.shape()) return absl::OkStatus();
  return Invalid("the input has shape ", Show(input.shape()), " and the gradient ",
                 Show(grad.shape()));
}

Expr StandardizedBackward(const Expr& grad, const Expr& unit, const Expr& scale, DimMask dims,
                          bool centred) {
  const Expr level = centred ? grad - Mean(grad, dims, true) : grad;
  return (level - unit * Mean(grad * unit, dims, true)) * scale;
}

Exprs NormGradients(const Expr& by_input, const Expr& grad, const Expr& unit, DimMask shared,
                    const Expr& input, const MaybeTensor& weight) {
  const DType dtype = weight.value_or(input).dtype();
  return {Cast(by_input, input.dtype()), Cast(Sum(grad * unit, shared), dtype),
          Cast(Sum(grad, shared), dtype)};
}

ExprsOr NormBackward(const Expr& grad_out, const Expr& input, const Dims& shape,
                     const MaybeTensor& mean, const Expr& rstd, const MaybeTensor& weight) {
  TD_RETURN_IF_ERROR(CheckGradient(grad_out, input));
  TD_ASSIGN(const DimMask dims, LastDims(input, shape));
  if (auto tuned = TunedNormBackward(grad_out, input, shape, mean, rstd, weight))
    return *std::move(tuned);
  const Expr grad = Wide(grad_out), unit = (mean ? Wide(input) - *mean : Wide(input)) * rstd;
  const Expr by_input =
      StandardizedBackward(Affine(grad, weight, {}, shape), unit, rstd, dims, mean.has_value());
  return NormGradients(by_input, grad, unit, ~dims, input, weight);
}

ExprsOr GroupNorm(const Expr& input, int64_t groups, const MaybeTensor& weight,
                  const MaybeTensor& bias, Scalar eps) {
  TD_ASSIGN(const Dims grouped, GroupedShape(input, groups));
  TD_ASSIGN(const Dims channels, ChannelShape(input));
  TD_RETURN_IF_ERROR(CheckLayer(input, {input.size(1)}, {&weight, &bias}));
  Exprs results = Standardized(Reshape(Wide(input), grouped), Bit(2), eps);
  results[0] =
      Cast(Affine(Reshape(results[0], input.shape()), weight, bias, channels), input.dtype());
  return results;
}

ExprsOr BatchNorm(const Expr& input, const MaybeTensor& running_mean,
                  const MaybeTensor& running_var, const MaybeTensor& weight,
                  const MaybeTensor& bias, bool training, Scalar momentum, Scalar eps) {
  TD_ASSIGN(const Dims shape, ChannelShape(input));
  TD_RETURN_IF_ERROR(
      CheckLayer(input, {input.size(1)}, {&running_mean, &running_var, &weight, &bias}));
  if (running_mean.has_value() != running_var.has_value() || (!training && !running_mean))
    return Invalid(
        "running_mean and running_var come together, and only training can do without them");
  const Widener x(input);
  auto finish = [&](const Expr& mean, const Expr& centred, const Expr& variance) {
    const Expr scale = Pow(variance + eps, -0.5);
    const Expr output = Affine(centred * Affine(scale, weight, {}, shape), {}, bias, shape);
    return Exprs{Cast(output, input.dtype()), mean, scale};
  };
  if (!training) {
    auto statistic = [&](const Expr& running) { return Reshape(Wide(Detached(running)), shape); };
    const Expr mean = statistic(*running_mean);
    return finish(mean, x() - mean, statistic(*running_var));
  }

  const double count = Extent(input.shape(), ~Bit(1));
  if (count == 1)
    return WrongValue("training needs more than one value for each channel, and the shape is ",
                      Show(input.shape()));
  const Expr mean = Mean(x(), ~Bit(1), true), centred = x() - mean,
             variance = Mean(centred * centred, ~Bit(1), true);
  Exprs results = finish(mean, x.is_shared() ? centred : x() - mean, variance);
  if (!running_mean || !results[0].ok() || count == 0) return results;

  const Override<bool> off_tape(input.context().grad_enabled, false);
  auto blend = [&](const Expr& running, const Expr& seen) {
    return Wide(running) * (1 - momentum.As<double>()) + Flatten(seen) * momentum;
  };
  TD_RETURN_IF_ERROR(AssignAll(
      {*running_mean, *running_var},
      {blend(*running_mean, mean), blend(*running_var, variance * (count / (count - 1)))}));
  return results;
}

void AddNormalizationOps(OpList& ops) {
  using Input = const Expr&;
  using Optional = const MaybeTensor&;
  // clang-format off
  ops.Add("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", &OutputOf<LayerNorm, Input, const Dims&, Optional, Optional, Scalar>, "Standardizes over the last dimensions, and then scales and shifts.");
  ops.Add("rms_norm(input, normalized_shape, weight=None, eps=None)", &OutputOf<RmsNorm, Input, const Dims&, Optional, std::optional<Scalar>>, "Divides by the root mean square over the last dimensions, and then scales.");
  ops.Add("group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)", &OutputOf<GroupNorm, Input, int64_t, Optional, Optional, Scalar>, "Standardizes each group of channels of each example.");
  ops.Add("batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-05)", &OutputOf<BatchNorm, Input, Optional, Optional, Optional, Optional, bool, Scalar, Scalar>, "Standardizes each channel. In training, it updates the running statistics.").HasEffect();
  // clang-format on
}

}  // namespace tensord
