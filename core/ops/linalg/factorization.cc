#include "core/ops/linalg/factorization.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/launcher.h"
#include "core/ops/linalg/lapack_call.h"
#include "core/ops/linalg/linalg.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum LapackKernel::Routine;

// These serve as the factors of an empty `a`.
Expr Identities(const Expr& a, int64_t rows, int64_t cols) {
  return Cast(Expand(Equal(Positions(a, {{rows, cols}, {-1, 1}}), 0), WithTail(a, {rows, cols})),
              a.dtype());
}

// The gradient of the matrix, from that of one factor.
using FactorPullback = Expr (*)(const Exprs& factors, const Expr& grad, int which);

// Connects the factors to `a`.
ExprsOr Differentiable(const Expr& a, Exprs factors, FactorPullback pullback) {
  return WithJointDerivative(
      {a}, std::move(factors), kAllOutputs, [=](const Saved& saved, Cotangents grads) -> ExprsOr {
        Exprs known;
        for (int i = 0; i < std::ssize(grads); ++i) known.push_back(saved.output(i));
        TD_RETURN_IF_ERROR(ContextOf(known).status());
        std::optional<Expr> total;
        for (int i = 0; i < std::ssize(grads); ++i) {
          if (!grads[i]) continue;
          const Expr share = grads[i]->numel() == 0 ? NewFull(*grads[i], saved.shape(0), 0)
                                                    : pullback(known, *grads[i], i);
          total = total ? *total + share : share;
        }
        return Exprs{*total};
      });
}

// LAPACK's iterative routines may loop forever on NaN or infinity.
Expr FiniteOrZero(const Expr& a) { return Where(IsFinite(a), Detached(a), 0); }

Expr Converged(const Expr& result, const Expr& a, const LapackCall& routine) {
  return Require(
      result, All(IsFinite(a)) & routine.Succeeded(),
      LinAlgError("the algorithm did not converge, or the matrix holds NaN or infinity"));
}

Expr AsRow(const Expr& v) { return Unsqueeze(v, -2); }
Expr AsColumn(const Expr& v) { return Unsqueeze(v, -1); }
Expr Sandwich(const Expr& left, const Expr& middle, const Expr& right) {
  return Matmul(left, Matmul(middle, right));
}

// m[i, j] / (v[j] - v[i]), with zeros on the diagonal.
Expr OverGaps(const Expr& m, const Expr& v) {
  TD_PROPAGATE(v);
  const Expr diagonal = Cast(Identity(v, v.size(-1)), DType::kBool);
  return Where(diagonal, 0, m / Where(diagonal, 1, AsRow(v) - AsColumn(v)));
}

// b times the inverse of a triangle.
Expr SolveFromRight(const Expr& a, const Expr& b, bool upper, bool unit = false) {
  return Transpose(SolveTriangular(Transpose(a, -1, -2), Transpose(b, -1, -2), !upper, unit), -1,
                   -2);
}

Expr SolveTriangularOp(const Expr& a, const Expr& b, bool upper, bool left, bool unit) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  TD_RETURN_IF_ERROR(CheckMatrices(b));
  return left ? SolveTriangular(a, b, upper, unit) : SolveFromRight(a, b, upper, unit);
}

ExprsOr LowerCholesky(const Expr& a) {
  Expr l = Detached(a);
  if (a.numel() > 0) {
    LapackCall routine(a);
    l = Tril(routine.Run({kCholesky}));
    l = Require(l, routine.Succeeded() & All(Real(Diagonal(l)) > 0),
                LinAlgError("the matrix is not positive-definite"));
  }
  return Differentiable(a, {l}, [](const Exprs& f, const Expr& g, int) {
    const Expr t = Tril(Matmul(Adjoint(f[0]), g));
    return SolveFromRight(
        f[0], SolveTriangular(Adjoint(f[0]), (t + Adjoint(Tril(t, -1))) / 2, true), false);
  });
}

Expr Cholesky(const Expr& a, bool upper) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  TD_ASSIGN(const Exprs factors, LowerCholesky(upper ? Adjoint(a) : a));
  return upper ? Adjoint(factors[0]) : factors[0];
}

// For no fewer rows than columns.
ExprsOr TallQr(const Expr& a, bool complete) {
  TD_PROPAGATE(a);
  const int64_t m = a.size(-2), n = a.size(-1), width = complete ? m : n;
  Exprs factors;
  if (a.numel() == 0) {
    factors = {Identities(a, m, width), Identities(a, width, n)};
  } else {
    LapackCall reflect(a);
    const Expr tau = reflect.AddVector(a.dtype(), n), packed = reflect.Run({kQr});
    factors = {LapackCall(Pad(packed, 0, width - n)).Run({kQ}, tau),
               Triu(Slice(packed, -2, 0, width))};
  }
  return Differentiable(a, factors, [](const Exprs& f, const Expr& g, int which) -> Expr {
    const Expr &q = f[0], &r = f[1];
    if (r.size(-2) != r.size(-1))
      return Invalid("mode 'complete' has no gradient for a tall matrix");
    const Expr t = which == 0 ? -Matmul(Adjoint(q), g) : Matmul(g, Adjoint(r));
    const Expr b = Matmul(q, Triu(t, 1) + Adjoint(Triu(t, 1)) + DiagEmbed(Real(Diagonal(t))));
    return SolveFromRight(Adjoint(r), which == 0 ? b + g : b, false);
  });
}

ExprsOr Qr(const Expr& a, std::string_view mode) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  if (mode != "reduced" && mode != "complete" && mode != "r")
    return Invalid("mode must be 'reduced', 'complete' or 'r'");
  const int64_t m = a.size(-2), n = a.size(-1);
  TD_ASSIGN(Exprs f, TallQr(Slice(a, -1, 0, std::min(m, n)), mode == "complete"));
  if (n > m) f[1] = Cat({f[1], Matmul(Adjoint(f[0]), Slice(a, -1, m, n - m))}, -1);
  if (mode == "r") f[0] = NewFull(a, {0}, 0);
  return f;
}

// The differentiable L and U of a square matrix that needs no pivoting, given its packed factors.
ExprsOr SquareLu(const Expr& a, const Expr& packed) {
  TD_PROPAGATE(packed);
  return Differentiable(
      a, {Tril(packed, -1) + Identity(a, packed.size(-1)), Triu(packed)},
      [](const Exprs& f, const Expr& g, int which) {
        const Expr l = Adjoint(f[0]), u = Adjoint(f[1]);
        return SolveFromRight(
            u,
            SolveTriangular(l, which == 0 ? Tril(Matmul(l, g), -1) : Triu(Matmul(g, u)), true,
                            true),
            false);
      });
}

ExprsOr Lu(const Expr& a) {
  TD_ASSIGN(const LuFactors lu, FactorLu(a));
  const int64_t m = a.size(-2), n = a.size(-1), k = std::min(m, n);
  const Expr rows = Gather(a, -2, Expand(AsColumn(lu.order), a.shape()));
  auto block = [](const Expr& x, int64_t top, int64_t height, int64_t left, int64_t width) {
    return Slice(Slice(x, -2, top, height), -1, left, width);
  };
  TD_ASSIGN(Exprs f, SquareLu(block(rows, 0, k, 0, k), block(lu.packed, 0, k, 0, k)));
  if (n > k)
    f[1] = Cat({f[1], SolveTriangular(f[0], block(rows, 0, k, k, n - k), false, true)}, -1);
  if (m > k) {
    // U may be singular, so only the derivative is taken from the solve, and the value from the
    // factors.
    const Expr below = block(lu.packed, k, m - k, 0, k),
               solved = SolveFromRight(f[1], block(rows, k, m - k, 0, k), true);
    f[0] = Cat({f[0], WithDerivative(
                          {solved}, [&]() -> const Expr& { return below; }, kNothing,
                          [](const Saved&, const Expr& g, int) { return g; })},
               -2);
  }
  return Exprs{Cast(Equal(AsColumn(Iota(a, m)), AsRow(lu.order)), a.dtype()), f[0], f[1]};
}

// Without `vectors`, only the values are returned. Their gradient needs the vectors all the same.
ExprsOr Eigh(const Expr& a, std::string_view triangle, bool vectors) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  if (triangle != "L" && triangle != "U") return Invalid("UPLO must be 'L' or 'U'");
  if (triangle == "U") return Eigh(Adjoint(a), "L", vectors);
  vectors |= ShouldRecord(a.context(), a, {a});
  Exprs factors = {Real(NewFull(a, WithTail(a, {a.size(-1)}), 0)), Detached(a)};
  if (a.numel() > 0) {
    const Expr lower = Tril(Detached(a));
    LapackCall routine(FiniteOrZero(lower));
    const Expr values = routine.AddVector(RealOf(a.dtype()), a.size(-1)),
               v = routine.Run({kEigh, vectors});
    TD_PROPAGATE(v);
    factors = {Converged(values, lower, routine), vectors ? Converged(v, lower, routine) : v};
  }
  return Differentiable(a, factors, [](const Exprs& f, const Expr& g, int which) {
    if (which == 0) return Matmul(f[1] * AsRow(g), Adjoint(f[1]));
    const Expr m = Matmul(Adjoint(f[1]), g);
    return Sandwich(f[1], OverGaps((m - Adjoint(m)) / 2, f[0]), Adjoint(f[1]));
  });
}

ExprsOr Eig(const Expr& a, bool vectors) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  vectors |= ShouldRecord(a.context(), a, {a});
  const int64_t n = a.size(-1);
  const Expr complex =
      Cast(a.numel() == 0 ? Detached(a) : Slice(Detached(a), -1, 0, 0), ComplexOf(a.dtype()));
  Exprs factors = {NewFull(complex, WithTail(a, {n}), 0), complex};
  if (a.numel() > 0) {
    LapackCall routine(FiniteOrZero(a));
    const Expr values = routine.AddVector(ComplexOf(a.dtype()), n);
    Expr v = vectors ? routine.AddMatrix(n, n) : complex;
    TD_PROPAGATE(routine.Run({kEig, vectors}));
    if (vectors && !IsComplex(a.dtype())) {
      // Two columns hold the parts of a conjugate pair.
      const Expr side = AsRow(Imag(values));
      v = MakeComplex(Where(side < 0, Roll(v, 1, -1), v),
                      Where(side > 0, Roll(v, -1, -1), Where(side < 0, -v, 0)));
    }
    factors = {Converged(values, a, routine), Converged(v, a, routine)};
  }
  return Differentiable(a, factors, [](const Exprs& f, const Expr& g, int which) {
    const Expr vh = Adjoint(f[1]);
    if (which == 0) return Solve(vh, AsColumn(g) * vh);
    const Expr m = Matmul(vh, g);
    return Solve(vh,
                 Matmul(OverGaps(m - Matmul(vh, f[1] * AsRow(Real(Diagonal(m)))), Conj(f[0])), vh));
  });
}

// The pullback through U. That through V is the same formula on the adjoint, without the phase
// term, which must be counted once.
Expr LeftVectorsPullback(const Expr& u, const Expr& s, const Expr& vh, const Expr& g,
                         bool with_phase) {
  const Expr m = Matmul(Adjoint(u), g), skew = m - Adjoint(m);
  Expr core = OverGaps(skew * AsRow(s), s * s);
  if (with_phase) core = core + DiagEmbed(Diagonal(skew) / (2 * s));
  const Expr inside = Matmul(u, core);
  return Matmul(u.ok() && u.size(-2) > u.size(-1) ? inside + (g - Matmul(u, m)) / AsRow(s) : inside,
                vh);
}

Expr SvdPullback(const Exprs& f, const Expr& g, int which) {
  const int64_t k = f[1].size(-1);
  const Expr u = Slice(f[0], -1, 0, k), vh = Slice(f[2], -2, 0, k);
  if (which == 1) return Matmul(u * AsRow(g), vh);
  if (which == 0) return LeftVectorsPullback(u, f[1], vh, Slice(g, -1, 0, k), IsComplex(g.dtype()));
  return Adjoint(
      LeftVectorsPullback(Adjoint(vh), f[1], Adjoint(u), Adjoint(Slice(g, -2, 0, k)), false));
}

ExprsOr Decompose(const Expr& a, bool full, bool vectors) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  vectors |= ShouldRecord(a.context(), a, {a});
  const int64_t m = a.size(-2), n = a.size(-1), width = full ? m : n;
  if (m < n) {
    TD_ASSIGN(const Exprs f, Decompose(Adjoint(a), full, vectors));
    return Exprs{Adjoint(f[2]), f[1], Adjoint(f[0])};
  }
  Exprs factors;
  if (a.numel() == 0) {
    factors = {Identities(a, m, width), Real(NewFull(a, WithTail(a, {n}), 0)), Identities(a, n, n)};
  } else {
    LapackCall routine(FiniteOrZero(a));
    const Expr s = routine.AddVector(RealOf(a.dtype()), n), none = NewFull(a, {0, 0}, 0);
    const Expr u = vectors ? routine.AddMatrix(m, width) : none,
               vh = vectors ? routine.AddMatrix(n, n) : none;
    TD_PROPAGATE(routine.Run({kSvd, vectors}));
    factors = {Converged(u, a, routine), Converged(s, a, routine), Converged(vh, a, routine)};
  }
  return Differentiable(a, factors, SvdPullback);
}

Expr Pick(const ExprsOr& results, int which) {
  return results.ok() ? (*results)[which] : results.status();
}

ExprsOr EighOp(const Expr& a, std::string_view triangle) { return Eigh(a, triangle, true); }
ExprsOr EigOp(const Expr& a) { return Eig(a, true); }
Expr EigValsH(const Expr& a, std::string_view triangle) {
  return Pick(Eigh(a, triangle, false), 0);
}
Expr EigVals(const Expr& a) { return Pick(Eig(a, false), 0); }

}  // namespace

absl::Status CheckMatrices(const Expr& a) {
  TD_PROPAGATE(a);
  if (a.rank() < 2) return Invalid("takes matrices, not shape ", Show(a.shape()));
  if (!IsInexact(a.dtype()) || SizeOf(a.dtype()) < 4)
    return Invalid("needs float32, float64 or a complex dtype, not ", a.dtype());
  return absl::OkStatus();
}

absl::Status CheckSquare(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  return a.size(-1) == a.size(-2) ? absl::OkStatus()
                                  : Invalid("takes square matrices, not shape ", Show(a.shape()));
}

absl::Status LinAlgError(std::string_view message) {
  return InvalidArgumentOfKind(ErrorKind::kLinAlg, message);
}

Expr SolveTriangular(const Expr& a, const Expr& b, bool upper, bool unit) {
  auto solve = [&]() -> Expr {
    if (b.dtype() != a.dtype() || b.size(-2) != a.size(-1))
      return Invalid("cannot solve ", a.dtype(), " matrices of shape ", Show(a.shape()), " for ",
                     b.dtype(), " of shape ", Show(b.shape()));
    TD_ASSIGN(const Dims shape, BroadcastShapes(WithTail(a, {1, 1}), b.shape()));
    const Expr right = Expand(b, shape);
    if (!right.ok() || right.numel() == 0) return Clone(right);
    if (a.numel() == a.size(-1) * a.size(-1) && right.rank() > 2) {
      // One triangle takes all the batch's columns at once, and is not copied for each.
      const Expr rows = MoveDim(right, -2, 0);
      const Expr x = SolveTriangular(Reshape(a, Trailing(a.shape(), 2)),
                                     Reshape(rows, {a.size(-1), -1}), upper, unit);
      return Transpose(Contiguous(MoveDim(Reshape(x, rows.shape()), 0, -1)), -1, -2);
    }
    return LapackCall(right).Run({.routine = kSolveTriangular, .upper = upper, .unit = unit},
                                 ColumnMajorCopy(Expand(a, WithTail(right, {-1, -1}))));
  };
  return WithDerivative({a, b}, solve, kFirst | kOutput,
                        [=](const Saved& saved, const Expr& g, int input) {
                          Expr by_b = SolveTriangular(Adjoint(saved.input(0)), g, !upper, unit);
                          if (input == 1) return by_b;
                          const Expr by_a = -Matmul(by_b, Adjoint(saved.output()));
                          return upper ? Triu(by_a, unit) : Tril(by_a, -unit);
                        });
}

absl::StatusOr<LuFactors> FactorLu(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  const int64_t m = a.size(-2), k = std::min(m, a.size(-1));
  if (a.numel() == 0)
    return LuFactors{Detached(a), Expand(Iota(a, m), WithTail(a, {m})),
                     NewFull(a, WithTail(a, {}), 1)};
  LapackCall routine(a);
  const Expr pivots = routine.AddVector(DType::kInt64, k),
             order = routine.AddVector(DType::kInt64, m);
  const Expr packed = routine.Run({kLu});
  TD_PROPAGATE(packed);
  return LuFactors{
      packed, order,
      Cast(Product(Where(Equal(pivots - 1, Iota(a, k)), 1, -1), Bit(a.rank() - 2)), a.dtype())};
}

ExprsOr Svd(const Expr& a, bool full_matrices) { return Decompose(a, full_matrices, true); }
Expr SingularValues(const Expr& a) { return Pick(Decompose(a, false, false), 1); }

void AddFactorizationOps(OpList& ops) {
  // clang-format off
  ops.Add("linalg_cholesky(input, *, upper=False)", &Cholesky, "The triangle L of a positive-definite matrix L @ L.mH.");
  ops.Add("linalg_qr(input, mode='reduced') -> Q, R", &Qr, "Orthonormal columns and an upper triangle.");
  ops.Add("linalg_lu(input) -> P, L, U", &Lu, "A permutation and two triangles, by partial pivoting.");
  ops.Add("linalg_eigh(input, UPLO='L') -> eigenvalues, eigenvectors", &EighOp, "Of a Hermitian matrix, in rising order.");
  ops.Add("linalg_eigvalsh(input, UPLO='L')", &EigValsH, "The eigenvalues of a Hermitian matrix.");
  ops.Add("linalg_eig(input) -> eigenvalues, eigenvectors", &EigOp, "Of any square matrix. Both are complex.");
  ops.Add("linalg_eigvals(input)", &EigVals, "The eigenvalues of any square matrix.");
  ops.Add("linalg_svd(input, full_matrices=True) -> U, S, Vh", &Svd, "The singular value decomposition.");
  ops.Add("linalg_svdvals(input)", &SingularValues, "The singular values, in falling order.");
  ops.Add("linalg_solve_triangular(input, B, *, upper, left=True, unitriangular=False)", &SolveTriangularOp, "Solves a triangular system.");
  // clang-format on
}

}  // namespace tensord
