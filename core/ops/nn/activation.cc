// Activations. Fusion makes one pass of each.
#include <numbers>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/nn/layers.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

Expr Activate(const Expr& x, absl::FunctionRef<Expr(const Expr&)> formula) {
  TD_RETURN_IF_ERROR(CheckFloat(x));
  return InFullPrecision(x, formula);
}

// An activation with an explicit derivative. The tape saves only its input, and no intermediate
// value.
Expr WithSlope(const Expr& input, Expr (*value)(const Expr&), Expr (*slope)(const Expr&)) {
  return WithDerivative(
      {input}, [&] { return Activate(input, value); }, kFirst,
      [slope](const Saved& saved, const Expr& grad, int /*input*/) {
        return InFullPrecision(saved.input(0), [&](const Expr& x) { return grad * slope(x); });
      });
}

Expr Gelu(const Expr& input, std::string_view approximate) {
  if (approximate == "none") {
    static constexpr auto kShare = [](const Expr& x) { return (Erf(x * (1 / sqrt2)) + 1) * 0.5; };
    return WithSlope(
        input, [](const Expr& x) { return x * kShare(x); },
        [](const Expr& x) { return kShare(x) + x * Exp(x * x * -0.5) * (inv_sqrtpi / sqrt2); });
  }
  if (approximate != "tanh") return Invalid("approximate must be 'none' or 'tanh'");
  // (1 + tanh(u)) / 2 is sigmoid(2 u), which costs less.
  static constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi, kCubic = kLinear * 0.044715;
  static constexpr auto kShare = [](const Expr& x) {
    return Sigmoid((x * x * kCubic + kLinear) * x);
  };
  return WithSlope(
      input, [](const Expr& x) { return x * kShare(x); },
      [](const Expr& x) {
        const Expr s = kShare(x);
        return s + s * (1 - s) * x * (x * x * (3 * kCubic) + kLinear);
      });
}

Expr Silu(const Expr& input) {
  return WithSlope(
      input, [](const Expr& x) { return x * Sigmoid(x); },
      [](const Expr& x) {
        const Expr s = Sigmoid(x);
        return s * (x * (1 - s) + 1);
      });
}

// In these, the branch that is not taken is given a harmless argument, or its gradient would be
// NaN.

Expr Softplus(const Expr& input, Scalar beta, Scalar threshold) {
  return Activate(input, [&](const Expr& x) {
    const Expr scaled = x * beta, is_large = scaled > threshold;
    return Where(is_large, x, Log1p(Exp(Where(is_large, 0, scaled))) / beta);
  });
}

Expr Elu(const Expr& input, Scalar alpha) {
  return Activate(
      input, [&](const Expr& x) { return Where(x > 0, x, Expm1(Where(x > 0, 0, x)) * alpha); });
}

Expr Mish(const Expr& input) {
  return Activate(input, [](const Expr& x) { return x * Tanh(Softplus(x, 1, 20)); });
}

Expr LeakyRelu(const Expr& input, Scalar slope) {
  return Activate(input, [&](const Expr& x) { return Where(x > 0, x, x * slope); });
}

Expr Clipped(const Expr& x, Scalar low, Scalar high) {
  return Where(x <= low, low, Where(x >= high, high, x));
}

Expr Hardtanh(const Expr& input, Scalar low, Scalar high) {
  if (low.As<double>() > high.As<double>())
    return WrongValue("min_val must not be greater than max_val");
  return Activate(input, [&](const Expr& x) { return Clipped(x, low, high); });
}

Expr Hardsigmoid(const Expr& input) {
  return Activate(input, [](const Expr& x) { return Clipped(x + 3, 0, 6) / 6; });
}

Expr Hardswish(const Expr& input) {
  return Activate(input, [](const Expr& x) { return x * Clipped(x + 3, 0, 6) / 6; });
}

Expr Glu(const Expr& input, int64_t dim) {
  TD_ASSIGN(const int d, WrapDim(dim, input.rank()));
  const int64_t half = input.size(d) / 2;
  if (input.size(d) % 2 != 0)
    return Invalid("dimension ", d, " of shape ", Show(input.shape()), " cannot be halved");
  return Activate(input, [&](const Expr& x) {
    return Slice(x, d, 0, half) * Sigmoid(Slice(x, d, half, half));
  });
}

}  // namespace

Expr LogSigmoid(const Expr& input) {
  return WithSlope(
      input, [](const Expr& x) { return Minimum(x, 0) - Log1p(Exp(-Abs(x))); },
      [](const Expr& x) { return Sigmoid(-x); });
}

void AddActivationOps(OpList& ops) {
  // clang-format off
  ops.Add("gelu(input, *, approximate='none')", &Gelu, "The input times the normal distribution function of it, exactly or by 'tanh'.");
  ops.Add("silu(input)", &Silu, "input * sigmoid(input).");
  ops.Add("mish(input)", &Mish, "input * tanh(softplus(input)).");
  ops.Add("logsigmoid(input)", &LogSigmoid, "log(sigmoid(input)), without overflow.");
  ops.Add("softplus(input, beta=1.0, threshold=20.0)", &Softplus, "log(1 + exp(beta * input)) / beta, or the input above a threshold.");
  ops.Add("elu(input, alpha=1.0)", &Elu, "The input if it is positive, or else alpha * expm1(input).");
  ops.Add("leaky_relu(input, negative_slope=0.01)", &LeakyRelu, "The input, scaled down where it is negative.");
  ops.Add("hardtanh(input, min_val=-1.0, max_val=1.0)", &Hardtanh, "The input clamped, with no slope at the bounds.");
  ops.Add("hardsigmoid(input)", &Hardsigmoid, "A ramp from 0 at -3 to 1 at 3.");
  ops.Add("hardswish(input)", &Hardswish, "input * hardsigmoid(input).");
  ops.Add("glu(input, dim=-1)", &Glu, "The first half along a dimension, times the sigmoid of the second.");
  // clang-format on
}

}  // namespace tensord
