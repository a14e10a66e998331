// Softmax, layers and losses.
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing.h"
#include "core/ops/kernel.h"
#include "core/ops/matmul.h"
#include "core/ops/reduction.h"
#include "core/ops/transcendental.h"
#include "core/ops/view.h"

namespace tensord {
namespace {

using MaybeTensor = std::optional<Expr>;

// The tuned kernel, along the last dimension.
class SoftmaxPrimitive final : public Primitive {
 public:
  explicit SoftmaxPrimitive(bool log) : log_(log) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr x = AsRows(inputs[0], inputs[0].dtype());
    TD_CHECK(x);
    Expr output = Allocate(context, x->device(), x.dtype(), x.shape());
    TD_CHECK(output);
    Launcher launcher(output);
    launcher.Read(x.tensor(), x->layout());
    launcher.Run(SoftmaxKernel{log_});
    return output;
  }

  Needs NeedsFor(int /*input*/) const override { return kOutput; }

  Expr Pullback(const Saved& saved, const Expr& g, int /*input*/) const override {
    const Expr y = saved.output();
    const DimMask last = Bit(g.rank() - 1);
    return log_ ? g - Exp(y) * Sum(g, last, true) : y * (g - Sum(g * y, last, true));
  }

 private:
  bool log_;
};

template <bool kLog>
Expr Softmax(const Expr& input, int64_t dim, MaybeDType dtype) {
  const Expr x = Cast(input, dtype.value_or(input.dtype()));
  TD_CHECK(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (!IsFloat(x.dtype())) return Invalid("needs a floating-point dtype, not ", x.dtype());
  if (Widened(x.dtype()) != x.dtype()) {
    return InFullPrecision(x, [&](const Expr& wide) { return Softmax<kLog>(wide, d, {}); });
  }
  if (d == x.rank() - 1) return Apply(SoftmaxPrimitive(kLog), {x});
  if (x.numel() == 0) return Clone(x);
  const Expr shifted = x - Max(Detached(x), Bit(d), true);
  const Expr exp = Exp(shifted), total = Sum(exp, Bit(d), true);
  return Contiguous(kLog ? shifted - Log(total) : exp / total);
}

Expr Linear(const Expr& x, const Expr& weight, const MaybeTensor& bias) {
  if (weight.rank() > 2)
    return Invalid("the weight must be a matrix or a vector, not ", Show(weight.shape()));
  Expr product = Matmul(x, Transpose(weight, 0, -1));
  if (!bias || !product.ok()) return product;
  if (bias->dtype() != x.dtype())
    return Invalid("the input is ", x.dtype(), " and the bias is ", bias->dtype());
  return product + Expand(*bias, product.shape());
}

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

Expr MseLoss(const Expr& x, const Expr& target, std::string_view reduction) {
  const Expr error = x - target;
  TD_CHECK(error);
  if (!IsFloat(error.dtype())) return Invalid("needs a floating-point dtype, not ", error.dtype());
  return Reduced(error * error, reduction, [&] { return error.numel(); });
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

Expr LossOfLabels(const Expr& log_p, const Expr& target, const MaybeTensor& weight,
                  int64_t ignore_index, std::string_view reduction, double smoothing) {
  TD_CHECK(log_p);
  const int dim = ClassDim(log_p);
  Dims samples = log_p.shape();
  samples.erase(samples.begin() + dim);
  if (target.dtype() != DType::kInt64)
    return Invalid("class indices must be int64, not ", target.dtype());
  if (target.shape() != samples) {
    return WrongValue("an input of shape ", Show(log_p.shape()), " needs a target of shape ",
                      Show(samples), ", not ", Show(target.shape()));
  }
  TD_RETURN_IF_ERROR(CheckSameDevice({log_p, target}));
  const Expr counted = NotEqual(target, ignore_index);
  const Expr label = Where(counted, target, 0);
  const Expr weighted = Weighted(log_p, weight);
  Expr score = Reshape(Gather(weighted, dim, Unsqueeze(label, dim)), samples);
  if (smoothing > 0) score = (1 - smoothing) * score + smoothing * Mean(weighted, Bit(dim));
  return Reduced(Where(counted, -score, 0), reduction, [&] {
    if (!weight) return Sum(Cast(counted, Widened(log_p.dtype())));
    return Sum(
        Where(counted, Reshape(Gather(*weight, 0, Reshape(label, {target.numel()})), samples), 0));
  });
}

Expr NllLoss(const Expr& x, const Expr& target, const MaybeTensor& weight, int64_t ignore_index,
             std::string_view reduction) {
  TD_RETURN_IF_ERROR(CheckScores(x, weight));
  return LossOfLabels(x, target, weight, ignore_index, reduction, 0);
}

Expr CrossEntropy(const Expr& x, const Expr& target, const MaybeTensor& weight,
                  int64_t ignore_index, std::string_view reduction, Scalar label_smoothing) {
  if (x.rank() == 0) return OutOfRange("a 0-d input has no dimension for the classes");
  TD_RETURN_IF_ERROR(CheckScores(x, weight));
  const double smoothing = label_smoothing.As<double>();
  if (!(smoothing >= 0 && smoothing <= 1))
    return Invalid("label_smoothing must be from 0 to 1, not ", smoothing);
  const int dim = ClassDim(x);
  const Expr log_p = Softmax<true>(x, dim, {});
  if (target.shape() != x.shape())
    return LossOfLabels(log_p, target, weight, ignore_index, reduction, smoothing);

  if (!IsFloat(target.dtype()))
    return Invalid("class probabilities must be floating-point, not ", target.dtype());
  const Expr p = smoothing > 0 ? target * (1 - smoothing) + smoothing / x.size(dim) : target;
  const Expr losses = -Sum(Weighted(log_p * p, weight), Bit(dim));
  TD_CHECK(losses);
  return Reduced(losses, reduction, [&] { return losses.numel(); });
}

}  // namespace

void AddNeuralOps(OpList& ops) {
  // clang-format off
  ops.Add("softmax(input, dim, dtype=None)", &Softmax<false>, "exp(input), scaled to add up to 1 along a dimension.");
  ops.Add("log_softmax(input, dim, dtype=None)", &Softmax<true>, "The logarithm of softmax, without overflow.");
  ops.Add("linear(input, weight, bias=None)", &Linear, "input @ weight.T + bias.");
  ops.Add("mse_loss(input, target, *, reduction='mean')", &MseLoss, "The squared error.");
  ops.Add("nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')", &NllLoss, "The negative of each target class's log-probability.");
  ops.Add("cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing: Number=0.0)", &CrossEntropy, "The cross-entropy of logits, against class indices or probabilities.");
  // clang-format on
}

}  // namespace tensord
