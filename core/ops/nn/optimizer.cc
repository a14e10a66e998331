// One step of an optimizer for one weight. Fusion makes it one pass over the weight and its state.
#include <optional>
#include <vector>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"

namespace tensord {
namespace {

absl::Status CheckState(const Expr& weight, const std::vector<Expr>& others,
                        const std::vector<Expr>& numbers) {
  if (!IsFloat(weight.dtype()))
    return Invalid("needs a floating-point weight, not ", weight.dtype());
  for (const Expr& x : others) {
    if (x.shape() != weight.shape() || !IsFloat(x.dtype()))
      return Invalid("a weight of shape ", Show(weight.shape()), " cannot have a ", x.dtype(),
                     " gradient or state of shape ", Show(x.shape()));
  }
  for (const Expr& x : numbers) {
    if (x.rank() > 0 || IsComplex(x.dtype()))
      return Invalid("the learning rate and the step must be real numbers or 0-d tensors");
  }
  return absl::OkStatus();
}

// As a float64 on the weight's device.
Expr Precise(const Expr& number, const Expr& weight) {
  return Assign(Blank(weight.context(), {}, DType::kFloat64, &weight->device()), number);
}

// The tensor that makes the writes to `weight` conditional, or None.
Tensor ConditionFor(const Expr& weight, const MaybeTensor& condition) {
  if (!condition || condition->numel() == 0) return {};
  return ToDevice(*condition, weight->device()).tensor();
}

Expr Complement(const Expr& x) {
  return x->is_number() ? Expr(1 - x->number().As<double>()) : 1 - x;
}

Expr Sgd(const Expr& weight, const Expr& grad, const std::optional<Expr>& velocity,
         const Expr& rate, Scalar momentum, const Expr& dampening, Scalar decay, bool nesterov,
         const MaybeTensor& condition) {
  std::vector<Expr> written = {weight};
  if (velocity) written.push_back(*velocity);
  TD_RETURN_IF_ERROR(CheckState(weight, {grad, written.back()}, {rate, dampening}));
  const Override<bool> off_tape(weight.context().grad_enabled, false);
  const Override<Tensor> only_if(weight.context().condition, ConditionFor(weight, condition));
  const Expr w = Cast(weight, Widened(weight.dtype()));
  Expr g = Cast(grad, w.dtype());
  if (decay.As<double>() != 0) g = g + w * decay;
  const Expr v = velocity ? Cast(*velocity, w.dtype()) * momentum + g * Complement(dampening) : g;
  std::vector<Expr> values = {w - (nesterov ? g + v * momentum : v) * rate};
  if (velocity) values.push_back(v);
  TD_RETURN_IF_ERROR(AssignAll(written, values));
  return weight;
}

Expr AdamW(const Expr& weight, const Expr& grad, const Expr& mean, const Expr& square,
           const Expr& step, const Expr& rate, Scalar beta1, Scalar beta2, Scalar eps, Scalar decay,
           const MaybeTensor& condition) {
  TD_RETURN_IF_ERROR(CheckState(weight, {grad, mean, square}, {step, rate}));
  const Override<bool> off_tape(weight.context().grad_enabled, false);
  // The factors are new results, and depend on it too. So all of a kernel is called off at once.
  const Override<Tensor> only_if(weight.context().condition, ConditionFor(weight, condition));
  const DType dtype = Widened(weight.dtype());
  const Expr t = Precise(step, weight), lr = Precise(rate, weight), g = Cast(grad, dtype);
  const Expr kept = Cast(1 - lr * decay, dtype), pace = Cast(lr / (1 - Pow(beta1, t)), dtype),
             unbias = Cast(Pow(1 - Pow(beta2, t), -0.5), dtype);
  const Expr m = Cast(mean, dtype) * beta1 + g * (1 - beta1.As<double>());
  const Expr v = Cast(square, dtype) * beta2 + g * g * (1 - beta2.As<double>());
  TD_RETURN_IF_ERROR(
      AssignAll({weight, mean, square},
                {Cast(weight, dtype) * kept - m * pace / (Sqrt(v) * unbias + eps), m, v}));
  return weight;
}

}  // namespace

void AddOptimizerOps(OpList& ops) {
  // clang-format off
  ops.Add("sgd_step_(weight, grad, velocity, lr: Operand, momentum=0.0, dampening: Operand=0.0, weight_decay=0.0, nesterov=False, condition=None)", &Sgd, "One step of gradient descent, which also updates the velocity. It is left out if the condition holds an error.").HasEffect().InPlace();
  ops.Add("adamw_step_(weight, grad, exp_avg, exp_avg_sq, step: Operand, lr: Operand, beta1=0.9, beta2=0.999, eps=1e-08, weight_decay=0.01, condition=None)", &AdamW, "Step number `step` of AdamW, from 1, which also updates the two averages. It is left out if the condition holds an error.").HasEffect().InPlace();
  // clang-format on
}

}  // namespace tensord
