#include "core/ops/linalg/distance.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/linalg/norm.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/blocks.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// Beyond this many rows, as in PyTorch, Euclidean distances come from a matrix product.
constexpr int64_t kFewRows = 25;

// |a|^2 + |b|^2 - 2ab cancels for close rows, so float32 is computed in float64. What is within
// rounding of 0 becomes 0, so that a row is at no distance from itself.
Expr ByProduct(const Expr& a, const Expr& b) {
  const Expr x = Cast(a, DType::kFloat64), y = Transpose(Cast(b, DType::kFloat64), -2, -1);
  const Expr norms = Sum(x * x, Bit(x.rank() - 1), true) + Sum(y * y, Bit(y.rank() - 2), true);
  const Expr squares = norms + Matmul(x * -2, y);
  const double rounding = std::numeric_limits<double>::epsilon() * (a.size(-1) + 1);
  return SafeSqrt(Cast(Where(squares < norms * rounding, 0, squares), a.dtype()));
}

// The rows of `x` that are broadcast to a block of pairs.
Expr RowsFor(const Expr& x, Block pairs) {
  for (int d = 0; d < std::ssize(pairs.shape); ++d) {
    if (x.size(d) == 1) pairs.shape[d] = 1;
  }
  return Within(x, pairs);
}

// Visits blocks of pairs, with their differences.
absl::Status ForEachGaps(const Expr& a, const Expr& b, const Dims& pairs,
                         absl::FunctionRef<Expr(const Block&, const Expr& gaps)> visit) {
  const int64_t limit = BlockElements(a) / std::max<int64_t>(a.size(-1), 1);
  return ForEachBlock(pairs, limit, [&](const Block& block) {
    return visit(block, RowsFor(a, block) - RowsFor(b, block)).status();
  });
}

// The gradient of a norm by its `gaps`, times `g`. Where it would be infinite, it is 0.
Expr NormPullback(const Expr& gaps, const Expr& norm, double order, const Expr& g) {
  if (order == 0) return FullLike(gaps, 0);
  if (order == 1) return Sgn(gaps) * g;
  const Expr is_zero = Equal(norm, 0), divisor = Where(is_zero, 1, norm);
  if (order == 2) return gaps * Where(is_zero, 0, g / divisor);
  const Expr size = Abs(gaps);
  if (std::isinf(order)) {  // Ties share the gradient.
    const Expr wins = Cast(Equal(size, norm), g.dtype());
    return Sgn(gaps) * wins * (g / Sum(wins, Bit(gaps.rank() - 1), true));
  }
  return Sgn(gaps) * Pow(Where(Equal(size, 0), 1, size / divisor), order - 1) *
         Where(is_zero, 0, g);
}

// The operands have one dtype and one rank, and all but their last dimensions broadcast.
Expr ByDifferences(const Expr& a, const Expr& b, double order) {
  TD_ASSIGN(const Dims pairs, BroadcastShapes(Leading(a.shape(), 1), Leading(b.shape(), 1)));
  auto measure = [&]() -> Expr {
    Expr distances = NewFull(Real(a), pairs, 0);
    TD_RETURN_IF_ERROR(ForEachGaps(a, b, pairs, [&](const Block& block, const Expr& gaps) {
      return Assign(Within(distances, block), VectorNorm(gaps, order, Bit(a.rank() - 1)));
    }));
    return distances;
  };
  auto pullback = [=](const Saved& saved, const Expr& grad, int input) -> Expr {
    const Expr distances = Unsqueeze(saved.output(), -1), g = Unsqueeze(grad, -1);
    const Expr total = NewFull(saved.input(input), saved.shape(input), 0);
    TD_RETURN_IF_ERROR(ForEachGaps(
        saved.input(0), saved.input(1), pairs, [&](const Block& block, const Expr& gaps) {
          const Expr rows = RowsFor(total, block),
                     slopes = NormPullback(gaps, Within(distances, block), order, Within(g, block));
          return AddInto(rows, SumTo(slopes, rows.shape()));
        }));
    return input == 0 ? total : -total;
  };
  return WithDerivative({a, b}, measure, kBoth | kOutput, pullback);
}

}  // namespace

Expr PairwiseDistances(const Expr& a, const Expr& b, Scalar order) {
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-1))
    return Invalid("shapes ", Show(a.shape()), " and ", Show(b.shape()),
                   " are not rows of one length");
  const DType dtype = ResultType(a.context(), {a, b}), wide = Widened(dtype);
  if (!IsInexact(dtype)) return Invalid("needs a floating-point dtype, not ", dtype);
  Expr x = Cast(a, wide), y = Cast(b, wide);
  const double p = order.As<double>();
  if (p == 2 && wide == DType::kFloat32 && std::max(a.size(-2), b.size(-2)) > kFewRows)
    return Cast(ByProduct(x, y), dtype);
  while (x.rank() < y.rank()) x = Unsqueeze(x, 0);
  while (y.rank() < x.rank()) y = Unsqueeze(y, 0);
  return Cast(ByDifferences(Unsqueeze(x, -2), Unsqueeze(y, -3), p), RealOf(dtype));
}

}  // namespace tensord
