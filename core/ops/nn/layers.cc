// Softmax and simple layers.
#include "core/ops/nn/layers.h"

#include <optional>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/creation/random.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/launcher.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// The tuned kernel, along the last dimension.
class SoftmaxPrimitive final : public Primitive {
 public:
  explicit SoftmaxPrimitive(bool log) : log_(log) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr x = AsRows(inputs[0], inputs[0].dtype());
    TD_PROPAGATE(x);
    Expr output = Allocate(context, x->device(), x.dtype(), x.shape());
    TD_PROPAGATE(output);
    Launcher launcher(output);
    launcher.Read(x.tensor(), x->layout());
    launcher.Run(SoftmaxKernel{log_});
    return output;
  }

  Needs NeedsFor(int /*input*/) const override { return kOutput; }

  Expr Pullback(const Saved& saved, const Expr& g, int /*input*/) const override {
    const Expr y = saved.output();
    const DimMask last = Bit(g.rank() - 1);
    // Each use widens its operands anew, so that no wide copy is stored.
    const Expr total = Sum(log_ ? Wide(g) : Wide(g) * Wide(y), last, true);
    return Cast(log_ ? Wide(g) - Exp(Wide(y)) * total : Wide(y) * (Wide(g) - total), y.dtype());
  }

 private:
  bool log_;
};

template <bool kLog>
Expr SoftmaxOp(const Expr& input, int64_t dim, MaybeDType dtype) {
  const Expr x = Cast(input, dtype.value_or(input.dtype()));
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  TD_RETURN_IF_ERROR(CheckFloat(x));
  const bool is_last = d == x.rank() - 1;
  const bool stays_narrow = is_last && IsFloat16(x.dtype()) && !x->device().is_host();
  if (Widened(x.dtype()) != x.dtype() && !stays_narrow) {
    return InFullPrecision(x, [&](const Expr& wide) { return SoftmaxOp<kLog>(wide, d, {}); });
  }
  if (is_last) return Apply(SoftmaxPrimitive(kLog), {x});
  if (x.numel() == 0) return Clone(x);
  const Expr shifted = x - Max(Detached(x), Bit(d), true);
  const Expr exp = Exp(shifted), total = Sum(exp, Bit(d), true);
  return Contiguous(kLog ? shifted - Log(total) : exp / total);
}

Expr Linear(const Expr& x, const Expr& weight, const MaybeTensor& bias) {
  if (weight.rank() > 2)
    return Invalid("the weight must be a matrix or a vector, not ", Show(weight.shape()));
  const Expr columns = Transpose(weight, 0, -1);
  if (bias && TakesBias(x, columns, *bias)) return MatmulWithBias(x, columns, *bias);
  Expr product = Matmul(x, columns);
  if (!bias || !product.ok()) return product;
  if (bias->dtype() != x.dtype())
    return Invalid("the input is ", x.dtype(), " and the bias is ", bias->dtype());
  return product + Expand(*bias, product.shape());
}

Expr Embedding(const Expr& indices, const Expr& weight, MaybeDim padding_idx) {
  if (weight.rank() != 2 || !IsInteger(indices.dtype()))
    return Invalid("takes integer indices and a matrix, not ", indices.dtype(), " and shape ",
                   Show(weight.shape()));
  const Expr flat = AsIndices(Flatten(indices), weight);
  Expr rows = IndexSelect(weight, 0, flat);
  if (padding_idx) {
    if (*padding_idx < -weight.size(0) || *padding_idx >= weight.size(0))
      return OutOfRange("padding_idx ", *padding_idx, " is not one of the ", weight.size(0),
                        " rows");
    TD_PROPAGATE(rows);
    rows = Where(Unsqueeze(Equal(flat, *padding_idx + (*padding_idx < 0 ? weight.size(0) : 0)), 1),
                 Detached(rows), rows);
  }
  Dims shape = indices.shape();
  shape.push_back(weight.size(1));
  return Reshape(rows, shape);
}

Expr Dropout(const Expr& x, Scalar chance, bool train) {
  const double p = chance.As<double>();
  if (!(p >= 0 && p <= 1)) return WrongValue("the probability must be from 0 to 1, not ", p);
  TD_RETURN_IF_ERROR(CheckFloat(x));
  return train && p > 0 ? x * DropoutMask(x, p) : x;
}

}  // namespace

Expr Softmax(const Expr& x, int64_t dim) { return x.ok() ? SoftmaxOp<false>(x, dim, {}) : x; }
Expr LogSoftmax(const Expr& x, int64_t dim) { return x.ok() ? SoftmaxOp<true>(x, dim, {}) : x; }

Expr DropoutMask(const Expr& model, double p) {
  TD_PROPAGATE(model);
  return Cast(UniformLike(model) >= p, model.dtype()) * (p < 1 ? 1 / (1 - p) : 0);
}

void AddLayerOps(OpList& ops) {
  // clang-format off
  ops.Add("softmax(input, dim, dtype=None)", &SoftmaxOp<false>, "exp(input), scaled to add up to 1 along a dimension.");
  ops.Add("log_softmax(input, dim, dtype=None)", &SoftmaxOp<true>, "The logarithm of softmax, without overflow.");
  ops.Add("linear(input, weight, bias=None)", &Linear, "input @ weight.T + bias.");
  ops.Add("embedding(input, weight, padding_idx=None)", &Embedding, "The row of the weight for each index. One row may be kept from learning.");
  ops.Add("dropout(input, p: Number=0.5, train=True)", &Dropout, "Zeroes elements with probability p, and scales the rest up to keep the mean.").Random();
  // clang-format on
}

}  // namespace tensord
