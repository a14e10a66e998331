// PyTorch's fused optimizers and the ops of its GradScaler. Each takes all the parameters at once,
// and fusion makes one pass over each parameter and its state.
#include <initializer_list>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/dependence.h"
#include "core/ops/copy/placement.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using MaybeList = std::optional<Exprs>;

absl::Status CheckLists(const Exprs& params, std::initializer_list<const Exprs*> lists) {
  for (const Exprs* list : lists) {
    if (list == nullptr) continue;
    if (list->size() != params.size())
      return Invalid("there are ", params.size(), " parameters, and a list of ", list->size(),
                     " for them");
    for (size_t i = 0; i < params.size(); ++i) {
      TD_RETURN_IF_ERROR(CheckFloat(params[i]));
      if ((*list)[i].shape() != params[i].shape())
        return Invalid("a parameter of shape ", Show(params[i].shape()),
                       " cannot have a gradient or state of shape ", Show((*list)[i].shape()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSteps(const Exprs& params, const Exprs& steps) {
  if (steps.size() == params.size()) return absl::OkStatus();
  return Invalid("there are ", params.size(), " parameters and ", steps.size(), " step counts");
}

// A number, or a tensor of one element as a 0-d one on the device of `beside`.
Expr OneValue(const Expr& x, const Expr& beside, DType dtype) {
  return x->is_number() ? x : Cast(MoveImplicitly(Reshape(x, {}), beside->device()), dtype);
}

// One parameter's step, with what all the optimizers share: a GradScaler's scale and its verdict.
class Step {
 public:
  // It is left out if `all_grads` has failed.
  Step(const Expr& param, const Expr& all_grads, const MaybeTensor& grad_scale,
       const MaybeTensor& found_inf)
      : param_(param),
        only_if_(param.context().condition, ToDevice(all_grads, param->device()).tensor()),
        grad_scale_(grad_scale),
        found_inf_(found_inf) {}

  // The gradient without its scale, which is also written back.
  Expr Gradient(const Expr& grad, bool maximize) {
    Expr wide = Wide(grad);
    if (grad_scale_) Write(grad, wide = wide / Factor(*grad_scale_));
    return maximize ? -wide : wide;
  }

  // Factors are worked out in float64, and then rounded to the dtype of the arithmetic.
  Expr Precise(const Expr& x) const { return OneValue(x, param_, DType::kFloat64); }
  Expr Factor(const Expr& x) const { return OneValue(x, param_, Widened(param_.dtype())); }

  Expr Write(const Expr& target, const Expr& value) {
    targets_.push_back(target);
    values_.push_back(found_inf_ ? Where(Equal(Factor(*found_inf_), 1), Wide(target), value)
                                 : value);
    return value;
  }

  absl::Status Commit() const { return AssignAll(targets_, values_); }

 private:
  const Expr& param_;
  const Override<Tensor> only_if_;
  const MaybeTensor &grad_scale_, &found_inf_;
  Exprs targets_, values_;
};

absl::Status Adam(const Exprs& params, const Exprs& grads, const Exprs& means, const Exprs& squares,
                  const MaybeList& peaks, const Exprs& steps, const Expr& lr, Scalar beta1,
                  Scalar beta2, Scalar decay, Scalar eps, bool decoupled, bool maximize,
                  const MaybeTensor& grad_scale, const MaybeTensor& found_inf) {
  TD_RETURN_IF_ERROR(CheckLists(params, {&grads, &means, &squares, peaks ? &*peaks : nullptr}));
  TD_RETURN_IF_ERROR(CheckSteps(params, steps));
  const Expr all_grads = DependOn(grads);
  for (size_t i = 0; i < params.size(); ++i) {
    Step step(params[i], all_grads, grad_scale, found_inf);
    const Expr count = step.Precise(steps[i]), rate = step.Precise(lr) + count * 0;
    const Expr pace = step.Factor(rate / (1 - Pow(beta1, count))),
               kept = step.Factor(1 - rate * decay),
               unbias = step.Factor(Pow(1 - Pow(beta2, count), -0.5));
    Expr w = Wide(params[i]), g = step.Gradient(grads[i], maximize);
    if (decay.As<double>() != 0) decoupled ? w = w* kept : g = g + w * decay;
    const Expr m = step.Write(means[i], Wide(means[i]) * beta1 + g * (1 - beta1.As<double>()));
    Expr v = step.Write(squares[i], Wide(squares[i]) * beta2 + g * g * (1 - beta2.As<double>()));
    if (peaks) v = step.Write((*peaks)[i], Maximum(Wide((*peaks)[i]), v));
    step.Write(params[i], w - m * pace / (Sqrt(v) * unbias + eps));
    TD_RETURN_IF_ERROR(step.Commit());
  }
  return absl::OkStatus();
}

absl::Status Sgd(const Exprs& params, const Exprs& grads, const MaybeList& velocities,
                 const Expr& lr, Scalar momentum, Scalar dampening, Scalar decay, bool nesterov,
                 bool is_first_step, bool maximize, const MaybeTensor& grad_scale,
                 const MaybeTensor& found_inf) {
  TD_RETURN_IF_ERROR(CheckLists(params, {&grads, velocities ? &*velocities : nullptr}));
  const Expr all_grads = DependOn(grads);
  for (size_t i = 0; i < params.size(); ++i) {
    Step step(params[i], all_grads, grad_scale, found_inf);
    const Expr w = Wide(params[i]);
    Expr g = step.Gradient(grads[i], maximize);
    if (decay.As<double>() != 0) g = g + w * decay;
    if (velocities) {
      const Expr& stored = (*velocities)[i];
      const Expr v = step.Write(
          stored, is_first_step ? g : Wide(stored) * momentum + g * (1 - dampening.As<double>()));
      g = nesterov ? g + v * momentum : v;
    }
    step.Write(params[i], w - g * step.Factor(lr));
    TD_RETURN_IF_ERROR(step.Commit());
  }
  return absl::OkStatus();
}

absl::Status Adagrad(const Exprs& params, const Exprs& grads, const Exprs& sums, const Exprs& steps,
                     const Expr& lr, Scalar lr_decay, Scalar decay, Scalar eps, bool maximize,
                     const MaybeTensor& grad_scale, const MaybeTensor& found_inf) {
  TD_RETURN_IF_ERROR(CheckLists(params, {&grads, &sums}));
  TD_RETURN_IF_ERROR(CheckSteps(params, steps));
  const Expr all_grads = DependOn(grads);
  for (size_t i = 0; i < params.size(); ++i) {
    Step step(params[i], all_grads, grad_scale, found_inf);
    const Expr pace = step.Factor(step.Precise(lr) / ((step.Precise(steps[i]) - 1) * lr_decay + 1));
    const Expr w = Wide(params[i]);
    Expr g = step.Gradient(grads[i], maximize);
    if (decay.As<double>() != 0) g = g + w * decay;
    const Expr sum = step.Write(sums[i], Wide(sums[i]) + g * g);
    step.Write(params[i], w - g * pace / (Sqrt(sum) + eps));
    TD_RETURN_IF_ERROR(step.Commit());
  }
  return absl::OkStatus();
}

absl::Status Uncount(const Exprs& steps, const Expr& taken) {
  for (const Expr& count : steps)
    TD_PROPAGATE(Assign(count, count + OneValue(taken, count, count.dtype()) - 1));
  return absl::OkStatus();
}

absl::Status Unscale(const Exprs& grads, const Expr& found_inf, const Expr& inverse) {
  Expr found = found_inf;
  for (const Expr& grad : grads) {
    TD_RETURN_IF_ERROR(CheckFloat(grad));
    found = Where(All(IsFinite(grad)), found, 1);
    TD_RETURN_IF_ERROR(
        Assign(grad, Wide(grad) * OneValue(inverse, grad, Widened(grad.dtype()))).status());
  }
  return Assign(found_inf, found).status();
}

// The scale never grows to infinity.
absl::Status UpdateScale(const Expr& scale, const Expr& successes, const Expr& found_inf,
                         Scalar growth, Scalar backoff, int64_t interval) {
  const Expr failed = NotEqual(Reshape(found_inf, {}), 0), count = successes + 1,
             is_due = Equal(count, interval), grown = scale * growth;
  return AssignAll(
      {scale, successes},
      {Where(failed, scale * backoff, Where(Reshape(is_due, {}) & IsFinite(grown), grown, scale)),
       Where(failed | is_due, 0, count)});
}

}  // namespace

void AddAtenOptimizerOps(OpList& ops) {
  // clang-format off
  ops.Add("aten_fused_adam_(params, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps, lr: Operand, beta1, beta2, weight_decay, eps, decoupled, maximize=False, grad_scale=None, found_inf=None)", &Adam, "One step of Adam or, if decoupled, of AdamW. Nothing changes if found_inf is 1.").OffTape().InPlace().HasEffect();
  ops.Add("aten_fused_sgd_(params, grads, momentum_buffers, lr: Operand, momentum, dampening, weight_decay, nesterov, is_first_step, maximize=False, grad_scale=None, found_inf=None)", &Sgd, "One step of gradient descent. Nothing changes if found_inf is 1.").OffTape().InPlace().HasEffect();
  ops.Add("aten_fused_adagrad_(params, grads, state_sums, state_steps, lr: Operand, lr_decay, weight_decay, eps, maximize=False, grad_scale=None, found_inf=None)", &Adagrad, "One step of Adagrad. Nothing changes if found_inf is 1.").OffTape().InPlace().HasEffect();
  ops.Add("aten_uncount_step_(state_steps, taken)", &Uncount, "Takes 1 off each count if `taken` is 0, for a step that was counted and then left out.").OffTape().InPlace().HasEffect();
  ops.Add("aten_amp_unscale_(grads, found_inf, inv_scale)", &Unscale, "Multiplies the gradients by inv_scale, and sets found_inf to 1 if any is not finite.").OffTape().InPlace().HasEffect();
  ops.Add("aten_amp_update_scale_(scale, growth_tracker, found_inf, growth_factor, backoff_factor, growth_interval)", &UpdateScale, "Lowers a loss scale after an overflow, and raises it after enough steps with none.").OffTape().InPlace().HasEffect();
  // clang-format on
}

}  // namespace tensord
