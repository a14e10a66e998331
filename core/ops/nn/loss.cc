#include "core/ops/nn/loss.h"

#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/nn/layers.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"
#include "core/ops/tuned.h"

namespace tensord {
namespace {

// `total` is what the mean divides by.
Expr Reduced(const Expr& losses, std::string_view reduction, absl::FunctionRef<Expr()> total) {
  if (reduction == "none") return losses;
  if (reduction == "sum") return Sum(losses);
  if (reduction == "mean") {
    return InFullPrecision(losses, [&](const Expr& wide) { return Sum(wide) / total(); });
  }
  return WrongValue("reduction must be 'none', 'sum' or 'mean', not '", reduction.substr(0, 80),
                    "'");
}

// `formula` gives each element's loss from the input and the target.
Expr Elementwise(const Expr& x, const Expr& target, std::string_view reduction,
                 absl::FunctionRef<Expr(const Expr&, const Expr&)> formula) {
  const DType dtype = ResultType(x.context(), {x, target});
  if (!IsFloat(dtype)) return Invalid("needs a floating-point dtype, not ", dtype);
  const Expr losses = formula(Cast(x, Widened(dtype)), Cast(target, Widened(dtype)));
  TD_PROPAGATE(losses);
  return Cast(Reduced(losses, reduction, [&] { return losses.numel(); }), dtype);
}

Expr MseLoss(const Expr& input, const Expr& target, std::string_view reduction) {
  return Elementwise(input, target, reduction,
                     [](const Expr& x, const Expr& y) { return Pow(x - y, 2); });
}

Expr L1Loss(const Expr& input, const Expr& target, std::string_view reduction) {
  return Elementwise(input, target, reduction,
                     [](const Expr& x, const Expr& y) { return Abs(x - y); });
}

Expr Huber(const Expr& error, double delta) {
  return Where(Abs(error) < delta, error * error * 0.5, (Abs(error) - delta / 2) * delta);
}

Expr HuberLoss(const Expr& input, const Expr& target, std::string_view reduction, Scalar delta) {
  if (!(delta.As<double>() > 0)) return Invalid("delta must be positive");
  return Elementwise(input, target, reduction, [&](const Expr& x, const Expr& y) {
    return Huber(x - y, delta.As<double>());
  });
}

Expr SmoothL1Loss(const Expr& input, const Expr& target, std::string_view reduction, Scalar beta) {
  if (beta.As<double>() == 0) return L1Loss(input, target, reduction);
  if (!(beta.As<double>() > 0)) return Invalid("beta must not be negative");
  return Elementwise(input, target, reduction, [&](const Expr& x, const Expr& y) {
    return Huber(x - y, beta.As<double>()) / beta;
  });
}

absl::Status CheckSameShape(const Expr& x, const Expr& target) {
  if (x.shape() == target.shape()) return absl::OkStatus();
  return WrongValue("the input has shape ", Show(x.shape()), " and the target ",
                    Show(target.shape()));
}

// As in PyTorch, logarithms stop at -100, and the slope stays finite at 0 and 1.
Expr BinaryCrossEntropy(const Expr& input, const Expr& target, const MaybeTensor& weight,
                        std::string_view reduction) {
  TD_RETURN_IF_ERROR(CheckSameShape(input, target));
  return Elementwise(input, target, reduction, [&](const Expr& x, const Expr& y) {
    static constexpr auto kLog = [](const Expr& p) { return Maximum(Log(p), -100); };
    static constexpr auto kLogOfRest = [](const Expr& p) { return Maximum(Log1p(-p), -100); };
    auto value = [&] {
      return Require((y - 1) * kLogOfRest(x) - y * kLog(x), (x >= 0) & (x <= 1),
                     Invalid("the input must be from 0 to 1"));
    };
    const Expr losses =
        WithDerivative({x, y}, value, kBoth, [](const Saved& saved, const Expr& grad, int by) {
          const Expr p = saved.input(0);
          return grad * (by == 0 ? (p - saved.input(1)) / Maximum(p * (1 - p), 1e-12)
                                 : kLogOfRest(p) - kLog(p));
        });
    return weight ? losses * *weight : losses;
  });
}

Expr BinaryCrossEntropyOfLogits(const Expr& input, const Expr& target, const MaybeTensor& weight,
                                std::string_view reduction, const MaybeTensor& pos_weight) {
  TD_RETURN_IF_ERROR(CheckSameShape(input, target));
  return Elementwise(input, target, reduction, [&](const Expr& x, const Expr& y) {
    const Expr losses =
        (1 - y) * x - (pos_weight ? LogSigmoid(x) * ((*pos_weight - 1) * y + 1) : LogSigmoid(x));
    return weight ? losses * *weight : losses;
  });
}

Expr KlDivergence(const Expr& input, const Expr& target, std::string_view reduction,
                  bool log_target) {
  if (reduction == "batchmean")
    return KlDivergence(input, target, "sum", log_target) / input.size(0);
  return Elementwise(input, target, reduction, [&](const Expr& x, const Expr& y) {
    return log_target ? Exp(y) * (y - x) : y * (Log(Where(Equal(y, 0), 1, y)) - x);
  });
}

// Scores have their classes along dimension 1, or 0 if that is the only one.
int ClassDim(const Expr& scores) { return scores.rank() > 1 ? 1 : 0; }

absl::Status CheckScores(const Expr& scores, const MaybeTensor& weight) {
  if (scores.rank() == 0) return WrongValue("the input needs a dimension for the classes");
  if (!IsFloat(scores.dtype()))
    return Invalid("needs a floating-point input, not ", scores.dtype());
  if (!weight) return absl::OkStatus();
  const Dims classes = {scores.size(ClassDim(scores))};
  if (weight->shape() != classes || weight->dtype() != scores.dtype()) {
    return Invalid("the weight must be ", scores.dtype(), " of shape ", Show(classes), ", not ",
                   weight->dtype(), " of shape ", Show(weight->shape()));
  }
  return absl::OkStatus();
}

Expr Weighted(const Expr& scores, const MaybeTensor& weight) {
  if (!weight || !scores.ok()) return scores;
  Dims shape(scores.rank() - ClassDim(scores), 1);
  shape[0] = weight->numel();
  return scores * Reshape(*weight, shape);
}

// In the Widened dtype of the scores.
Expr TotalWeight(const Expr& scores, const Expr& target, const MaybeTensor& weight,
                 int64_t ignore_index) {
  const Expr counted = NotEqual(Flatten(target), ignore_index);
  if (!weight) return Sum(Cast(counted, Widened(scores.dtype())));
  return Sum(Where(counted, Gather(Wide(*weight), 0, Where(counted, Flatten(target), 0)), 0));
}

absl::Status CheckLabels(const Expr& scores, const Expr& target) {
  Dims samples = scores.shape();
  samples.erase(samples.begin() + ClassDim(scores));
  if (target.dtype() != DType::kInt64)
    return Invalid("class indices must be int64, not ", target.dtype());
  if (target.shape() != samples) {
    return WrongValue("an input of shape ", Show(scores.shape()), " needs a target of shape ",
                      Show(samples), ", not ", Show(target.shape()));
  }
  return CheckSameDevice({scores, target});
}

Expr LossOfLabels(const Expr& log_p, const Expr& target, const MaybeTensor& weight,
                  int64_t ignore_index, std::string_view reduction, double smoothing) {
  TD_PROPAGATE(log_p);
  const int dim = ClassDim(log_p);
  TD_RETURN_IF_ERROR(CheckLabels(log_p, target));
  const Expr counted = NotEqual(target, ignore_index);
  const Expr label = Where(counted, target, 0);
  const Expr weighted = Weighted(log_p, weight);
  Expr score = Reshape(Gather(weighted, dim, Unsqueeze(label, dim)), target.shape());
  if (smoothing > 0) score = (1 - smoothing) * score + smoothing * Mean(weighted, Bit(dim));
  return Reduced(Where(counted, -score, 0), reduction,
                 [&] { return TotalWeight(log_p, target, weight, ignore_index); });
}

Expr NllLoss(const Expr& x, const Expr& target, const MaybeTensor& weight, int64_t ignore_index,
             std::string_view reduction) {
  TD_RETURN_IF_ERROR(CheckScores(x, weight));
  return LossOfLabels(x, target, weight, ignore_index, reduction, 0);
}

// The results of tuned::CrossEntropy, if the device has it. Every label must be a class.
std::optional<Exprs> TunedLosses(const Expr& logits, const Expr& labels) {
  return RunTuned(tuned::CrossEntropy{logits.size(1)}, {logits, labels},
                  {{DType::kFloat32, ContiguousLayout({logits.size(0)})},
                   {DType::kFloat32, ContiguousLayout({logits.size(0), 2})}});
}

// Likewise for the gradient of the logits, with its composite.
Expr LossesBackward(const Expr& logits, const Expr& labels, const Expr& statistics,
                    const Expr& grad) {
  if (!logits.context().grad_enabled) {
    if (const auto tuned =
            RunTuned(tuned::CrossEntropyBackward{}, {logits, labels, statistics, grad},
                     {{logits.dtype(), ContiguousLayout(logits.shape())}}))
      return tuned->front();
  }
  const Expr g = Unsqueeze(grad, 1);
  return Cast(Scatter(Softmax(Wide(logits), 1) * g, 1, Unsqueeze(labels, 1), -g, Opcode::kAdd),
              logits.dtype());
}

// Cross-entropy of a matrix against labels, if the device has a kernel for it.
MaybeTensor TunedCrossEntropy(const Expr& x, const Expr& target, const MaybeTensor& weight,
                              int64_t ignore_index, std::string_view reduction) {
  if (x.rank() != 2 || !CheckLabels(x, target).ok()) return std::nullopt;
  const Expr counted = NotEqual(target, ignore_index), labels = Where(counted, target, 0);
  const std::optional<Exprs> tuned = TunedLosses(x, labels);
  if (!tuned) return std::nullopt;
  const Expr losses = WithDerivative(
      {Snapshot(x, {x}), labels, (*tuned)[1]}, [&] { return (*tuned)[0]; }, kBoth | kThird,
      [](const Saved& saved, const Expr& grad, int /*input*/) {
        return LossesBackward(saved.input(0), saved.input(1), saved.input(2), grad);
      });
  return Cast(Reduced(Where(counted, weight ? losses * Gather(*weight, 0, labels) : losses, 0),
                      reduction, [&] { return TotalWeight(x, target, weight, ignore_index); }),
              x.dtype());
}

absl::Status CheckLogits(const Expr& x, const Expr& target) {
  if (x.rank() != 2)
    return WrongValue("the logits must be a matrix, not of shape ", Show(x.shape()));
  TD_RETURN_IF_ERROR(CheckScores(x, std::nullopt));
  return CheckLabels(x, target);
}

ExprsOr AtenCrossEntropy(const Expr& x, const Expr& target, int64_t ignore_index) {
  TD_RETURN_IF_ERROR(CheckLogits(x, target));
  const Expr counted = NotEqual(target, ignore_index), labels = Where(counted, target, 0);
  std::optional<Exprs> results = TunedLosses(x, labels);
  if (!results) {
    const Expr wide = Wide(x), highest = Max(wide, Bit(1), true), shifted = wide - highest;
    const Expr rest = Log(Sum(Exp(shifted), Bit(1), true));
    const Expr chosen = Gather(wide, 1, Unsqueeze(labels, 1)) - highest;
    results = {Squeeze(rest - chosen, 1), Cat({highest, rest}, 1)};
  }
  return Exprs{Where(counted, (*results)[0], 0), (*results)[1]};
}

Expr AtenCrossEntropyBackward(const Expr& grad, const Expr& x, const Expr& target,
                              const Expr& statistics, int64_t ignore_index) {
  TD_RETURN_IF_ERROR(CheckLogits(x, target));
  if (grad.shape() != target.shape() || statistics.shape() != Dims{x.size(0), 2}) {
    return Invalid("a gradient and statistics of shapes ", Show(grad.shape()), " and ",
                   Show(statistics.shape()), " are not those of logits of shape ", Show(x.shape()));
  }
  const Expr counted = NotEqual(target, ignore_index);
  return LossesBackward(x, Where(counted, target, 0), statistics,
                        Where(counted, Cast(grad, Widened(x.dtype())), 0));
}

Expr CrossEntropy(const Expr& x, const Expr& target, const MaybeTensor& weight,
                  int64_t ignore_index, std::string_view reduction, Scalar label_smoothing) {
  if (x.rank() == 0) return OutOfRange("a 0-d input has no dimension for the classes");
  TD_RETURN_IF_ERROR(CheckScores(x, weight));
  const double smoothing = label_smoothing.As<double>();
  if (!(smoothing >= 0 && smoothing <= 1))
    return Invalid("label_smoothing must be from 0 to 1, not ", smoothing);
  if (smoothing == 0) {
    if (MaybeTensor loss = TunedCrossEntropy(x, target, weight, ignore_index, reduction))
      return *loss;
  }
  const int dim = ClassDim(x);
  const Expr log_p = LogSoftmax(x, dim);
  if (target.shape() != x.shape())
    return LossOfLabels(log_p, target, weight, ignore_index, reduction, smoothing);

  if (!IsFloat(target.dtype()))
    return Invalid("class probabilities must be floating-point, not ", target.dtype());
  const Expr p = smoothing > 0 ? target * (1 - smoothing) + smoothing / x.size(dim) : target;
  const Expr losses = -Sum(Weighted(log_p * p, weight), Bit(dim));
  TD_PROPAGATE(losses);
  return Reduced(losses, reduction, [&] { return losses.numel(); });
}

}  // namespace

ExprsOr NllLossAndWeight(const Expr& x, const Expr& target, const MaybeTensor& weight,
                         int64_t ignore_index, std::string_view reduction) {
  const Expr loss = NllLoss(x, target, weight, ignore_index, reduction);
  TD_PROPAGATE(loss);
  return Exprs{loss, Cast(TotalWeight(x, target, weight, ignore_index), x.dtype())};
}

void AddLossOps(OpList& ops) {
  // clang-format off
  ops.Add("mse_loss(input, target, *, reduction='mean')", &MseLoss, "The squared error.");
  ops.Add("nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')", &NllLoss, "The negative of each target class's log-probability.");
  ops.Add("cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing: Number=0.0)", &CrossEntropy, "The cross-entropy of logits, against class indices or probabilities.");
  ops.Add("l1_loss(input, target, *, reduction='mean')", &L1Loss, "The absolute error.");
  ops.Add("huber_loss(input, target, reduction='mean', delta=1.0)", &HuberLoss, "Half the squared error, going on as a straight line beyond delta.");
  ops.Add("smooth_l1_loss(input, target, *, reduction='mean', beta=1.0)", &SmoothL1Loss, "The Huber loss, divided by its threshold.");
  ops.Add("binary_cross_entropy(input, target, weight=None, *, reduction='mean')", &BinaryCrossEntropy, "The cross-entropy of probabilities of one class.");
  ops.Add("binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', pos_weight=None)", &BinaryCrossEntropyOfLogits, "The cross-entropy of logits of one class.");
  ops.Add("kl_div(input, target, *, reduction='mean', log_target=False)", &KlDivergence, "The Kullback-Leibler divergence of log-probabilities from the target. The reduction may also be 'batchmean'.");
  ops.Add("aten_cross_entropy(input, target, ignore_index) -> losses, statistics", &AtenCrossEntropy, "Each row's cross_entropy, with two numbers that add up to its log-sum-exp.").OffTape();
  ops.Add("aten_cross_entropy_backward(grad, input, target, statistics, ignore_index)", &AtenCrossEntropyBackward, "The gradient of aten_cross_entropy.").OffTape();
  // clang-format on
}

}  // namespace tensord
