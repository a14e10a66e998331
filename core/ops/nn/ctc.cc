// Connectionist temporal classification, by the forward-backward algorithm in log space. A path
// runs through a target's labels, with a blank before, between and after them.
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/reduce/scan.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

constexpr int64_t kMaxSteps = 1 << 20;

class Lattice {
 public:
  // The shapes are (steps, batch, classes), (batch, states), (batch, 1) and (batch, states).
  Lattice(const Expr& log_probs, const Expr& labels, const Expr& lengths, const Expr& is_final)
      : log_probs_(log_probs),
        lengths_(lengths),
        is_final_(is_final),
        states_(labels.size(1)),
        labels_(Expand(labels, {log_probs.size(0), -1, -1})),
        emissions_(Gather(log_probs, 2, labels_)),
        may_skip_(NotEqual(labels, Slice(Pad(labels, 2, 0), 1, 0, states_))) {}

  // For each step, the log-probability of all that leads to each state. The first is before any
  // step.
  Exprs Forward() const {
    const Expr none = NewFull(log_probs_, is_final_.shape(), -kInfinity);
    Exprs alphas = {Where(Equal(Iota(none, states_), 0), 0, none)};
    for (int64_t t = 0; t < log_probs_.size(0) && alphas.back().ok(); ++t) {
      const Expr alpha = alphas.back(), padded = Pad(alpha, 2, 0, -kInfinity);
      const Expr paths = LogAddExp(LogAddExp(alpha, Slice(padded, 1, 1, states_)),
                                   Where(may_skip_, Slice(padded, 1, 0, states_), -kInfinity));
      alphas.push_back(Where(lengths_ > t, paths + Select(emissions_, 0, t), alpha));
    }
    return alphas;
  }

  Expr Loss(const Exprs& alphas) const {
    return -Select(Scan(Opcode::kLogAddExp, Where(is_final_, alphas.back(), -kInfinity), 1), 1, -1);
  }

  // As in PyTorch, this is the gradient by the logits, which log_softmax passes on unchanged.
  Expr Gradient(bool zero_infinity) const {
    const Exprs alphas = Forward();
    const Expr loss = Unsqueeze(Loss(alphas), 1);
    TD_PROPAGATE(loss);
    const Expr last = Where(is_final_, 0, NewFull(loss, {}, -kInfinity));
    Expr beta = last;
    Exprs occupancies(log_probs_.size(0), 0);
    for (int64_t t = log_probs_.size(0) - 1; t >= 0; --t) {
      occupancies[t] = Exp(alphas[t + 1] + beta + loss);
      const Expr onward = beta + Select(emissions_, 0, t);
      auto ahead = [&](const Expr& x, int count) {
        return Slice(Pad(x, 0, count, -kInfinity), 1, count, states_);
      };
      const Expr paths = LogAddExp(LogAddExp(onward, ahead(onward, 1)),
                                   ahead(Where(may_skip_, onward, -kInfinity), 2));
      beta = Where(lengths_ > t, paths, last);
      TD_PROPAGATE(beta);
    }
    const Expr expected =
        Scatter(FullLike(log_probs_, 0), 2, labels_, Stack(occupancies, 0), Opcode::kAdd);
    const Expr counts = Reshape(Iota(loss, log_probs_.size(0)), {-1, 1, 1}) < lengths_;
    return Where(zero_infinity ? counts & ~IsInf(loss) : counts, Exp(log_probs_) - expected, 0);
  }

 private:
  const Expr log_probs_, lengths_, is_final_;
  const int64_t states_;
  const Expr labels_, emissions_, may_skip_;
};

// Targets that lie end to end, as the rows of a matrix. This waits for the longest length.
Expr AsMatrix(const Expr& targets, const Expr& lengths) {
  TD_ASSIGN(const int64_t longest, lengths.numel() == 0 ? 0 : ReadCount(Maximum(Max(lengths), 0)));
  const Expr within = Iota(targets, longest), starts = Scan(Opcode::kAdd, lengths, 0) - lengths;
  const Expr places = Where(within < lengths, starts + within, 0);
  return Reshape(IndexSelect(targets, 0, Flatten(places)), places.shape());
}

Expr CtcLoss(const Expr& log_probs, const Expr& given, const Expr& input_lengths,
             const Expr& target_lengths, int64_t blank, std::string_view reduction,
             bool zero_infinity) {
  TD_RETURN_IF_ERROR(CheckFloat(log_probs));
  if (log_probs.rank() != 3 || log_probs.size(0) < 1 || log_probs.size(0) > kMaxSteps)
    return Invalid("log_probs must have shape (steps, batch, classes), with 1 to ", kMaxSteps,
                   " steps, not ", Show(log_probs.shape()));
  if (blank < 0 || blank >= log_probs.size(2))
    return Invalid("blank must be one of the ", log_probs.size(2), " classes");
  if (reduction != "none" && reduction != "sum" && reduction != "mean")
    return WrongValue("reduction must be 'none', 'sum' or 'mean'");
  const int64_t batch = log_probs.size(1);
  auto integers = [&](const Expr& x) -> Expr {
    if (!IsInteger(x.dtype()))
      return Invalid("targets and lengths must be integers, not ", x.dtype());
    return Cast(MoveImplicitly(x, log_probs->device()), DType::kInt64);
  };
  const Expr steps = Reshape(integers(input_lengths), {batch, 1}),
             lengths = Reshape(integers(target_lengths), {batch, 1});
  const Expr targets = given.rank() == 1 ? AsMatrix(integers(given), lengths) : integers(given);
  if (targets.rank() != 2 || targets.size(0) != batch)
    return Invalid("targets of shape ", Show(given.shape()), " do not suit a batch of ", batch);

  const int64_t longest = targets.size(1);
  const Expr used = Where(Iota(targets, longest) < lengths, targets, blank);
  const Expr labels =
      Pad(Reshape(Stack({FullLike(used, blank), used}, 2), {batch, 2 * longest}), 0, 1, blank);
  const Expr to_end = lengths * 2 - Iota(targets, 2 * longest + 1);
  const Expr checked = Require(
      steps, (steps >= 0) & (steps <= log_probs.size(0)) & (lengths >= 0) & (lengths <= longest),
      Invalid("a length is negative, or longer than its tensor"));
  const Exprs inputs = {Wide(log_probs), labels, checked, Equal(to_end, 0) | Equal(to_end, 1)};
  auto forward = [&] {
    const Lattice lattice(inputs[0], inputs[1], inputs[2], inputs[3]);
    const Expr losses = lattice.Loss(lattice.Forward());
    return zero_infinity ? Where(IsInf(losses), 0, losses) : losses;
  };
  const Expr losses = WithDerivative(inputs, forward, kBoth | kThird | kFourth,
                                     [=](const Saved& saved, const Expr& grad, int /*input*/) {
                                       const Lattice lattice(saved.input(0), saved.input(1),
                                                             saved.input(2), saved.input(3));
                                       return lattice.Gradient(zero_infinity) * Unsqueeze(grad, 1);
                                     });
  return Cast(reduction == "none"  ? losses
              : reduction == "sum" ? Sum(losses)
                                   : Mean(losses / Maximum(Flatten(lengths), 1)),
              log_probs.dtype());
}

}  // namespace

void AddCtcOps(OpList& ops) {
  // clang-format off
  ops.Add("ctc_loss(log_probs, targets, input_lengths, target_lengths, blank=0, reduction='mean', zero_infinity=False)", &CtcLoss, "The negative log-probability of each target, over all its alignments with the steps.");
  // clang-format on
}

}  // namespace tensord
