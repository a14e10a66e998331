#include "core/ops/reduce/scan.h"

#include <algorithm>
#include <optional>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/launcher.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum Opcode;

constexpr int64_t kMaxDifferences = 1024;

// Solves r[i] = g[i] + factor[i] * r[i + 1] along the last dimension, doubling the reach each
// round. Nothing is divided, so zeros are right in derivatives of every order.
Expr SumBackward(Expr g, Expr factor) {
  for (int64_t reach = 1; g.ok() && reach < g.size(-1); reach *= 2) {
    g = g + factor * Pad(g, -reach, reach);
    factor = factor * Pad(factor, -reach, reach);
  }
  return g;
}

// Along the last dimension.
class ScanPrimitive final : public Primitive {
 public:
  explicit ScanPrimitive(Opcode combine) : combine_(combine) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const DType dtype = inputs[0].dtype();
    if (!IsDefined(combine_, dtype)) return Invalid("not defined for ", dtype, " tensors");
    const Expr x = AsRows(inputs[0], Widened(dtype));
    TD_PROPAGATE(x);
    const Expr output = Allocate(context, x->device(), x.dtype(), x.shape());
    TD_PROPAGATE(output);
    Launcher launcher(output);
    launcher.Read(x.tensor(), x->layout());
    launcher.Run(ScanKernel{combine_});
    return AsRows(output, dtype);
  }

  Needs NeedsFor(int /*input*/) const override {
    return combine_ == kAdd ? kNothing : kFirst | kOutput;
  }

  // Extremes are never scanned on the tape.
  Expr Pullback(const Saved& saved, const Expr& g, int /*input*/) const override {
    if (combine_ == kAdd || g.numel() == 0) return Reversed(Scan(kAdd, Reversed(g, -1), -1), -1);
    const Expr x = Conj(saved.input(0)), y = Conj(saved.output());
    if (combine_ == kMul) return Pad(y, 1, -1, 1) * SumBackward(g, Pad(x, -1, 1));
    const Expr level = Where(Equal(y, -kInfinity), LimitsOf(g.dtype()).min, y);
    return Exp(x - level) * SumBackward(g, Exp(level - Pad(level, -1, 1, kInfinity)));
  }

 private:
  Opcode combine_;
};

template <Opcode combine>
Expr Cumulative(const Expr& x, int64_t dim, MaybeDType dtype) {
  return Scan(combine, Cast(x, dtype.value_or(SumTypeOf(x.dtype()))), dim);
}

Expr LogCumSumExp(const Expr& x, int64_t dim) { return Scan(kLogAddExp, x, dim); }

// As in PyTorch, the index is that of the latest among equals.
template <Opcode combine>
ExprsOr RunningExtreme(const Expr& x, int64_t dim) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  const Expr record = Equal(x, Scan(combine, Detached(x), d)) | IsNan(x);
  const Expr indices = Scan(kMaximum, Where(record, ForSlices(x, d, Iota(x, x.size(d))), 0), d);
  return Exprs{Gather(x, d, indices), indices};
}

Expr Diff(const Expr& input, int64_t n, int64_t dim, const std::optional<Expr>& prepend,
          const std::optional<Expr>& append) {
  if (input.rank() == 0) return Invalid("a 0-d tensor has no differences");
  if (n < 0 || n > kMaxDifferences)
    return Invalid("n must be from 0 to ", kMaxDifferences, ", not ", n);
  TD_ASSIGN(const int d, WrapDim(dim, input.rank()));
  if (n == 0) return Clone(input);
  Expr x = prepend ? Cat({*prepend, input}, d) : input;
  if (append) x = Cat({x, *append}, d);
  for (; n > 0 && x.ok(); --n) {
    const int64_t length = std::max<int64_t>(x.size(d) - 1, 0);
    const Expr later = Slice(x, d, x.size(d) - length, length), earlier = Slice(x, d, 0, length);
    x = x.dtype() == DType::kBool ? NotEqual(later, earlier) : later - earlier;
  }
  return x;
}

Expr Trapezoid(const Expr& y, const std::optional<Expr>& x, Scalar dx, int64_t dim) {
  if (y.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to integrate along");
  if (y.dtype() == DType::kBool) return Invalid("not defined for bool tensors");
  const Expr rows = MoveDim(y, dim, -1);
  TD_PROPAGATE(rows);
  const int64_t length = std::max<int64_t>(rows.size(-1) - 1, 0);
  const Expr places = !x ? rows : x->rank() == y.rank() ? MoveDim(*x, dim, -1) : *x;
  TD_PROPAGATE(places);
  const Expr areas =
      (Slice(rows, -1, 0, length) + Slice(rows, -1, rows.size(-1) - length, length)) *
      (x ? Diff(places, 1, -1, {}, {}) : Expr(dx)) / 2;
  return areas.ok() ? Sum(areas, Bit(areas.rank() - 1)) : areas;
}

}  // namespace

Expr Scan(Opcode combine, const Expr& x, int64_t dim) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (x.rank() == 0) return Reshape(Scan(combine, Flatten(x), 0), {});
  return Contiguous(MoveDim(Apply(ScanPrimitive(combine), {MoveDim(x, d, -1)}), -1, d));
}

void AddScanOps(OpList& ops) {
  // clang-format off
  ops.Add("cumsum(input, dim, *, dtype=None)", &Cumulative<kAdd>, "The running sum.").AndInPlace();
  ops.Add("cumprod(input, dim, *, dtype=None)", &Cumulative<kMul>, "The running product.").AndInPlace();
  ops.Add("cummax(input, dim) -> values, indices", &RunningExtreme<kMaximum>, "The running maximum, and where it was.");
  ops.Add("cummin(input, dim) -> values, indices", &RunningExtreme<kMinimum>, "The running minimum, and where it was.");
  ops.Add("logcumsumexp(input, dim)", &LogCumSumExp, "log(cumsum(exp(input))), without overflow.");
  ops.Add("diff(input, n=1, dim=-1, prepend=None, append=None)", &Diff, "The differences of neighbours, taken n times.");
  ops.Add("trapezoid(y, x=None, *, dx=1.0, dim=-1)", &Trapezoid, "The integral by the trapezoidal rule.");
  // clang-format on
}

}  // namespace tensord
