#include "core/ops/linalg/norm.h"

#include <cmath>
#include <optional>

#include "absl/strings/numbers.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/linalg/distance.h"
#include "core/ops/linalg/factorization.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// An order may be a name or a number, so it travels as text.
using MaybeOrder = std::optional<std::string_view>;

absl::StatusOr<double> NumberIn(std::string_view order) {
  if (double number = 0; absl::SimpleAtod(order, &number)) return number;
  return Invalid("'", order.substr(0, 80), "' is not an order of this norm");
}

Expr VectorNormOp(const Expr& x, Scalar order, const MaybeDims& dim, bool keepdim,
                  MaybeDType dtype) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return VectorNorm(Cast(x, dtype.value_or(x.dtype())), order.As<double>(), dims, keepdim);
}

Expr MatrixNormOp(const Expr& a, std::string_view order, const MaybeDims& dim, bool keepdim,
                  MaybeDType dtype) {
  const Dims plane = dim.value_or(Dims{-2, -1});
  if (plane.size() != 2 || a.rank() < 2) return Invalid("needs two dimensions of a matrix");
  TD_ASSIGN(const DimMask dims, WrapDims(plane, a.rank()));
  const int row = *WrapDim(plane[0], a.rank()), col = *WrapDim(plane[1], a.rank());
  const Expr matrices =
      MoveDim(MoveDim(Cast(a, dtype.value_or(a.dtype())), row, -1), col - (col > row), -1);
  return Reshape(MatrixNorm(matrices, order), ReducedShape(a.shape(), dims, keepdim));
}

Expr LinalgNorm(const Expr& x, MaybeOrder order, const MaybeDims& dim, bool keepdim,
                MaybeDType dtype) {
  if (!order) return VectorNormOp(x, 2, dim, keepdim, dtype);
  const int64_t count = dim ? std::ssize(*dim) : x.rank();
  if (count == 2) return MatrixNormOp(x, *order, dim, keepdim, dtype);
  if (count != 1) return Invalid("an order needs one dimension or two, not ", count);
  TD_ASSIGN(const double number, NumberIn(*order));
  return VectorNormOp(x, number, dim, keepdim, dtype);
}

Expr Norm(const Expr& x, MaybeOrder order, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  if (order == "nuc") return MatrixNormOp(x, *order, dim, keepdim, dtype);
  TD_ASSIGN(const double number, !order || order == "fro" ? 2 : NumberIn(*order));
  return VectorNormOp(x, number, dim, keepdim, dtype);
}

Expr Distance(const Expr& a, const Expr& b, Scalar order) {
  return VectorNorm(a - b, order.As<double>(), kAllDims);
}

}  // namespace

// Where the slope would be infinite, at zeros, the gradient is 0.
Expr VectorNorm(const Expr& input, double order, DimMask dims, bool keepdim) {
  TD_PROPAGATE(input);
  if (!IsInexact(input.dtype()))
    return Invalid("needs a floating-point dtype, not ", input.dtype());
  return InFullPrecision(input, [&](const Expr& x) -> Expr {
    auto square = [](const Expr& v) { return Real(v * Conj(v)); };
    if (order == 2) return SafeSqrt(Sum(TermsOf(x, square), dims, keepdim));
    const Expr size = TermsOf(x, Abs);
    TD_PROPAGATE(size);
    if (order == 1) return Sum(size, dims, keepdim);
    if (std::isinf(order)) return order > 0 ? Max(size, dims, keepdim) : Min(size, dims, keepdim);
    auto power = [](const Expr& base, double exponent) {
      const Expr zero = Equal(base, 0);
      return Where(zero, exponent < 0 ? kInfinity : 0, Pow(Where(zero, 1, base), exponent));
    };
    const Expr total =
        Sum(TermsOf(size, [&](const Expr& v) { return power(v, order); }), dims, keepdim);
    return order == 0 ? total : power(total, 1 / order);
  });
}

Expr MatrixNorm(const Expr& a, std::string_view order) {
  TD_PROPAGATE(a);
  const DimMask rows = Bit(a.rank() - 2), cols = Bit(a.rank() - 1);
  if (order == "fro") return VectorNorm(a, 2, rows | cols);
  if (order == "nuc") return Sum(SingularValues(a), rows);
  TD_ASSIGN(const double p, NumberIn(order));
  if (std::abs(p) != 1 && std::abs(p) != 2 && !std::isinf(p))
    return Invalid(p, " is not an order of a matrix norm");
  const Expr sizes =
      std::abs(p) == 2 ? SingularValues(a) : VectorNorm(a, 1, std::isinf(p) ? cols : rows);
  TD_PROPAGATE(sizes);
  return p < 0 ? Min(sizes, rows) : sizes.size(-1) == 0 ? Sum(sizes, rows) : Max(sizes, rows);
}

void AddNormOps(OpList& ops) {
  // clang-format off
  ops.Add("linalg_vector_norm(x, ord: Number=2, dim=None, keepdim=False, *, dtype=None)", &VectorNormOp, "The p-norm of the elements.");
  ops.Add("linalg_matrix_norm(A, ord='fro', dim=None, keepdim=False, *, dtype=None)", &MatrixNormOp, "A matrix norm: 'fro', 'nuc', or plus or minus 1, 2 or inf.");
  ops.Add("linalg_norm(A, ord=None, dim=None, keepdim=False, *, dtype=None)", &LinalgNorm, "A vector norm or a matrix norm, by the number of dimensions.");
  ops.Add("norm(input, p='fro', dim=None, keepdim=False, *, dtype=None)", &Norm, "The p-norm of the elements, or with 'nuc' the nuclear norm.");
  ops.Add("dist(input, other, p: Number=2)", &Distance, "The p-norm of the difference.");
  ops.Add("cdist(x1, x2, p: Number=2.0)", &PairwiseDistances, "The distance from each row of x1 to each row of x2.");
  // clang-format on
}

}  // namespace tensord
