// Factorizations in LAPACK's own packed forms, which report a failure in `info` and do not raise
// it.
#include <algorithm>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/linalg/factorization.h"
#include "core/ops/linalg/lapack_call.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum LapackKernel::Routine;

Expr Zeros(const Expr& a, const Dims& tail, DType dtype) {
  return Assign(Blank(a.context(), WithTail(a, tail), dtype, &a->device()), 0);
}

ExprsOr LuFactor(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  const int64_t k = std::min(a.size(-2), a.size(-1));
  if (a.numel() == 0)
    return Exprs{Clone(a), Zeros(a, {k}, DType::kInt32), Zeros(a, {}, DType::kInt32)};
  LapackCall routine(a);
  const Expr pivots = routine.AddVector(DType::kInt64, k);
  routine.AddVector(DType::kInt64, a.size(-2));
  const Expr packed = routine.Run({kLu});
  TD_PROPAGATE(packed);
  return Exprs{packed, Cast(pivots, DType::kInt32), routine.info()};
}

// Follows each row through the swaps, all of which fuse.
Expr PivotedRows(const Expr& pivots, int64_t rows) {
  if (pivots.rank() == 0 || !IsInteger(pivots.dtype()) || pivots.size(-1) > rows)
    return Invalid("a matrix of ", rows, " rows cannot have ", pivots.dtype(), " pivots of shape ",
                   Show(pivots.shape()));
  const Expr partners = Require(Cast(pivots, DType::kInt64) - 1, (pivots >= 1) & (pivots <= rows),
                                Invalid("each pivot must be from 1 to the number of rows"));
  Expr places =
      Clone(Expand(Iota(pivots, rows), Concatenated({Leading(pivots.shape(), 1), {rows}})));
  for (int64_t i = 0; i < pivots.size(-1) && places.numel() > 0; ++i) {
    const Expr partner = Slice(partners, -1, i, 1);
    places = Where(Equal(places, i), partner, Where(Equal(places, partner), i, places));
  }
  return places;
}

ExprsOr Cholesky(const Expr& a, bool upper) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  if (a.numel() == 0) return Exprs{Clone(a), Zeros(a, {}, DType::kInt32)};
  LapackCall routine(upper ? Adjoint(a) : a);
  const Expr lower = Tril(routine.Run({kCholesky})), &info = routine.info();
  TD_PROPAGATE(lower);
  // Some libraries refuse NaN with a negative code, and others pass it on.
  const Expr is_sound = Min(Real(Diagonal(lower)) > 0, Bit(a.rank() - 2)) & Equal(info, 0);
  return Exprs{upper ? Adjoint(lower) : lower, Where(is_sound, info, Maximum(info, 1))};
}

ExprsOr Geqrf(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  const int64_t k = std::min(a.size(-2), a.size(-1));
  if (a.numel() == 0) return Exprs{Clone(a), Zeros(a, {k}, a.dtype())};
  LapackCall routine(a);
  const Expr tau = routine.AddVector(a.dtype(), k);
  return Exprs{routine.Run({kQr}), tau};
}

Expr HouseholderProduct(const Expr& a, const Expr& tau) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  TD_RETURN_IF_ERROR(CheckSameDevice({a, tau}));
  if (a.size(-2) < a.size(-1) || tau.dtype() != a.dtype() || tau.size(-1) > a.size(-1) ||
      tau.shape() != WithTail(a, {tau.size(-1)})) {
    return Invalid(a.dtype(), " reflectors of shape ", Show(a.shape()), " cannot have ",
                   tau.dtype(), " factors of shape ", Show(tau.shape()));
  }
  if (a.numel() == 0) return Clone(a);
  return LapackCall(a).Run({kQ}, Packed(Pad(tau, 0, a.size(-1) - tau.size(-1))));
}

}  // namespace

void AddAtenLinalgOps(OpList& ops) {
  // clang-format off
  ops.Add("aten_lu_factor(A) -> LU, pivots, info", &LuFactor, "The packed LU factors, and the row swaps, counted from 1.").OffTape();
  ops.Add("aten_pivoted_rows(pivots, rows)", &PivotedRows, "Where the swaps of an LU factorization take each row.").OffTape();
  ops.Add("aten_cholesky(A, upper=False) -> L, info", &Cholesky, "The Cholesky factor, and the order of the first minor that is not positive, or 0.").OffTape();
  ops.Add("aten_geqrf(A) -> reflectors, tau", &Geqrf, "The QR factorization, as R above Householder reflectors.").OffTape();
  ops.Add("aten_householder_product(reflectors, tau)", &HouseholderProduct, "The first columns of the product of Householder reflectors.").OffTape();
  // clang-format on
}

}  // namespace tensord
