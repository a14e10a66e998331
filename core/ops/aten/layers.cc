// PyTorch's forms of softmax, dropout and losses.
#include "core/ops/copy/assign.h"
#include "core/ops/creation/random.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/nn/loss.h"
#include "core/ops/reduce/reduction.h"

namespace tensord {
namespace {

template <bool kLog>
Expr SoftmaxBackward(const Expr& grad, const Expr& output, int64_t dim) {
  TD_RETURN_IF_ERROR(CheckFloat(output));
  TD_ASSIGN(const int d, WrapDim(dim, output.rank()));
  return InFullPrecision({grad, output}, [&](absl::Span<const Expr> wide) {
    const Expr &g = wide[0], &y = wide[1];
    return kLog ? g - Exp(y) * Sum(g, Bit(d), true) : y * (g - Sum(g * y, Bit(d), true));
  });
}

Expr MaskedScale(const Expr& x, const Expr& mask, Scalar scale) { return x * mask * scale; }

ExprsOr Dropout(const Expr& x, Scalar chance) {
  const double p = chance.As<double>();
  if (!(p >= 0 && p <= 1)) return WrongValue("the probability must be from 0 to 1, not ", p);
  const Expr kept = UniformLike(x) >= p;
  return Exprs{MaskedScale(x, kept, p < 1 ? 1 / (1 - p) : 0), kept};
}

}  // namespace

void AddAtenLayerOps(OpList& ops) {
  // clang-format off
  ops.Add("aten_softmax_backward(grad, output, dim)", &SoftmaxBackward<false>, "The gradient of softmax, from its output.").OffTape();
  ops.Add("aten_log_softmax_backward(grad, output, dim)", &SoftmaxBackward<true>, "The gradient of log_softmax, from its output.").OffTape();
  ops.Add("aten_dropout(input, p: Number) -> output, mask", &Dropout, "dropout, with the mask of what it kept.").OffTape().Random();
  ops.Add("aten_dropout_backward(grad, mask, scale)", &MaskedScale, "The gradient of dropout, from its mask.").OffTape();
  ops.Add("aten_nll_loss(input, target, weight, ignore_index, reduction) -> output, total_weight", &NllLossAndWeight, "nll_loss, with the weight of the targets that count.").OffTape();
  // clang-format on
}

}  // namespace tensord
