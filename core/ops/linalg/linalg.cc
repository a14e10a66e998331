#include "core/ops/linalg/linalg.h"

#include <algorithm>
#include <numbers>
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/linalg/factorization.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/linalg/norm.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"
#include "core/ops/transforms/vmap.h"

namespace tensord {
namespace {

// The dimension that is left of a batch of matrices when each has become a vector.
DimMask AlongVectors(const Expr& matrices) { return Bit(matrices.rank() - 2); }
Expr AsMatrices(const Expr& scalars) { return Unsqueeze(Unsqueeze(scalars, -1), -1); }

Expr SolveWith(const Expr& a, const Expr& b, bool checked) {
  auto solve = [&]() -> Expr {
    TD_ASSIGN(const LuFactors lu, FactorLu(a));
    if (b.rank() < 2 || b.size(-2) != a.size(-1))
      return Invalid("cannot solve matrices of shape ", Show(a.shape()), " for shape ",
                     Show(b.shape()));
    const Expr order = Unsqueeze(lu.order, -1);
    TD_PROPAGATE(order);
    TD_ASSIGN(const Dims shape, BroadcastShapes(order.shape(), b.shape()));
    const Expr rows = Gather(Expand(b, shape), -2, Expand(order, shape));
    const Expr x = SolveTriangular(lu.packed, SolveTriangular(lu.packed, rows, false, true), true);
    return checked
               ? Require(x, NotEqual(Diagonal(lu.packed), 0), LinAlgError("the matrix is singular"))
               : x;
  };
  return WithDerivative({a, b}, solve, kFirst | kOutput,
                        [](const Saved& saved, const Expr& g, int input) {
                          const Expr by_b = Solve(Adjoint(saved.input(0)), g);
                          return input == 1 ? by_b : -Matmul(by_b, Adjoint(saved.output()));
                        });
}

// As in PyTorch, `b` is a batch of vectors if it has one dimension, or the shape of that.
bool HoldsVectors(const Expr& a, const Expr& b) {
  return b.rank() == 1 || b.shape() == Dims(a.shape().begin(), a.shape().end() - 1);
}

Expr SolveOp(const Expr& a, const Expr& b, bool left) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  if (!left) return Transpose(SolveWith(Transpose(a, -1, -2), Transpose(b, -1, -2), true), -1, -2);
  return HoldsVectors(a, b) ? Squeeze(SolveWith(a, Unsqueeze(b, -1), true), -1)
                            : SolveWith(a, b, true);
}

Expr Inverse(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  return SolveWith(a, Identity(a, a.size(-1)), true);
}

Expr UncheckedInverse(const Expr& a) { return a.ok() ? Solve(a, Identity(a, a.size(-1))) : a; }

Expr CholeskySolve(const Expr& b, const Expr& factor, bool upper) {
  TD_RETURN_IF_ERROR(CheckSquare(factor));
  TD_RETURN_IF_ERROR(CheckMatrices(b));
  const Expr l = upper ? Adjoint(factor) : factor;
  return SolveTriangular(Adjoint(l), SolveTriangular(l, b, false), true);
}

Expr Determinant(const Expr& a);

// The conjugated cofactors. Those of a singular matrix come from its singular values. Each way is
// given a harmless matrix where the other applies.
Expr Cofactors(const Expr& a, const Expr& determinant) {
  const int64_t n = a.size(-1);
  const Expr singular = AsMatrices(Equal(determinant, 0)),
             stand_in = DiagEmbed(Cast(Iota(a, n) + 1, a.dtype()));
  TD_ASSIGN(const Exprs f, Svd(Where(singular, a, stand_in)));
  const Expr others =
      Product(Where(Cast(Identity(a, n), DType::kBool), 1, Unsqueeze(f[1], -2)), Bit(a.rank() - 1));
  const Expr phase = AsMatrices(Conj(Determinant(f[0]) * Determinant(f[2])));
  return Where(
      singular, phase * Matmul(f[0] * Unsqueeze(others, -2), f[2]),
      AsMatrices(Conj(determinant)) * Adjoint(UncheckedInverse(Where(singular, stand_in, a))));
}

Expr Determinant(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  auto compute = [&]() -> Expr {
    TD_ASSIGN(const LuFactors lu, FactorLu(a));
    return lu.sign * Product(Diagonal(lu.packed), AlongVectors(a));
  };
  return WithDerivative({a}, compute, kFirst | kOutput,
                        [](const Saved& saved, const Expr& g, int /*input*/) {
                          return AsMatrices(g) * Cofactors(saved.input(0), saved.output());
                        });
}

ExprsOr SignAndLogDeterminant(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  TD_ASSIGN(const LuFactors lu, FactorLu(a));
  const Expr pivots = Diagonal(lu.packed);
  auto sign = [&] { return lu.sign * Product(Sgn(pivots), AlongVectors(a)); };
  auto logarithm = [&] { return Sum(Log(Abs(pivots)), AlongVectors(a)); };
  return Exprs{
      WithDerivative({a}, sign, kFirst | kOutput,
                     [](const Saved& saved, const Expr& g, int /*input*/) {
                       if (!IsComplex(g.dtype())) return NewFull(g, saved.shape(0), 0);
                       const Expr turn = g * Conj(saved.output());
                       return AsMatrices(turn - Real(turn)) *
                              Adjoint(UncheckedInverse(saved.input(0)));
                     }),
      WithDerivative({a}, logarithm, kFirst, [](const Saved& saved, const Expr& g, int /*input*/) {
        return AsMatrices(g) * Adjoint(UncheckedInverse(saved.input(0)));
      })};
}

Expr LogDeterminant(const Expr& a) {
  TD_ASSIGN(const Exprs parts, SignAndLogDeterminant(a));
  return parts[1] + Log(IsComplex(a.dtype()) ? parts[0] : Detached(parts[0]));
}

// Which singular values exceed the tolerance.
Expr Significant(const Expr& a, const Expr& s, const MaybeTensor& atol, const MaybeTensor& rtol) {
  auto column = [](const Expr& x) { return x->is_number() ? x : Unsqueeze(x, -1); };
  // A positive atol stands in for the usual rtol.
  Expr usual = LimitsOf(a.dtype()).epsilon * std::max(a.size(-1), a.size(-2));
  if (atol && !(*atol)->is_number()) usual = Cast(*atol <= 0, s.dtype()) * usual;
  if (atol && (*atol)->is_number() && (*atol)->number().As<double>() > 0) usual = 0;
  const Expr largest = s.ok() && s.size(-1) > 0 ? Slice(s, -1, 0, 1) : s;
  return s > Maximum(largest * column(rtol.value_or(usual)), column(atol.value_or(0)));
}

// The Hermitian matrix that the lower triangle stands for.
Expr Mirrored(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  const Expr below = Tril(a, -1);
  return below + Adjoint(below) + DiagEmbed(Real(Diagonal(a)));
}

Expr MatrixRank(const Expr& a, const MaybeTensor& atol, const MaybeTensor& rtol, bool hermitian) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  const Expr values = SingularValues(hermitian ? Mirrored(Detached(a)) : Detached(a));
  const Expr counted = Cast(Significant(a, values, atol, rtol), DType::kInt64);
  return Sum(counted, Bit(counted.rank() - 1));
}

// For a tall `x` with the pseudoinverse `p`. No product is a square of the longer side.
Expr PseudoInversePullback(const Expr& x, const Expr& p, const Expr& g) {
  const Expr ph = Adjoint(p), gh = Adjoint(g);
  const Expr left = Matmul(gh, Matmul(p, ph)), right = Matmul(ph, Matmul(p, gh));
  return left - Matmul(x, Matmul(p, left)) + right - Matmul(right, Matmul(p, x)) -
         Matmul(ph, Matmul(g, ph));
}

// Its own derivative stays finite where singular values are equal, as that of the SVD does not.
Expr PseudoInverse(const Expr& a, const MaybeTensor& atol, const MaybeTensor& rtol,
                   bool hermitian) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  auto compute = [&]() -> Expr {
    TD_ASSIGN(const Exprs f, Svd(hermitian ? Mirrored(a) : a));
    const Expr inverted = Where(Significant(a, f[1], atol, rtol), 1 / f[1], 0);
    return Matmul(Adjoint(f[2]) * Unsqueeze(inverted, -2), Adjoint(f[0]));
  };
  return WithDerivative(
      {a}, compute, kFirst | kOutput, [](const Saved& saved, const Expr& g, int /*input*/) {
        const Expr x = saved.input(0), p = saved.output();
        return x.size(-2) >= x.size(-1)
                   ? PseudoInversePullback(x, p, g)
                   : Adjoint(PseudoInversePullback(Adjoint(x), Adjoint(p), Adjoint(g)));
      });
}

// Always uses the SVD. As in PyTorch, `driver` decides which results are empty.
ExprsOr LeastSquares(const Expr& a, const Expr& given, const MaybeTensor& rcond,
                     std::optional<std::string_view> driver) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  const std::string_view name = driver.value_or("gelsy");
  if (name != "gels" && name != "gelsy" && name != "gelsd" && name != "gelss")
    return Invalid("driver must be 'gels', 'gelsy', 'gelsd' or 'gelss'");
  const bool vectors = HoldsVectors(a, given);
  const Expr b = vectors ? Unsqueeze(given, -1) : given,
             x = Matmul(PseudoInverse(a, {}, rcond, false), b);
  TD_PROPAGATE(x);
  const Expr error = Matmul(a, x) - b, none = Real(NewFull(a, {0}, 0));
  return Exprs{vectors ? Squeeze(x, -1) : x,
               name != "gelsy" && a.size(-2) > a.size(-1)
                   ? Sum(Real(error * Conj(error)), Bit(x.rank() - 2))
                   : none,
               name != "gels" ? MatrixRank(a, {}, rcond, false) : Iota(a, 0),
               name == "gelsd" || name == "gelss" ? SingularValues(a) : none};
}

Expr MatrixPower(const Expr& a, int64_t n) {
  if (a.rank() < 2 || a.size(-1) != a.size(-2))
    return Invalid("takes square matrices, not shape ", Show(a.shape()));
  if (n == 0) return Where(false, a, Identity(a, a.size(-1)));
  Expr square = n < 0 ? Inverse(a) : Clone(a);
  std::optional<Expr> power;
  for (uint64_t bits = n < 0 ? -static_cast<uint64_t>(n) : n; bits != 0; bits >>= 1) {
    if (bits & 1) power = power ? Matmul(*power, square) : square;
    if (bits > 1) square = Matmul(square, square);
  }
  return *power;
}

// Scaling and squaring. Up to a norm of 1, 18 terms of the series are exact in float64.
Expr MatrixExp(const Expr& a) {
  TD_RETURN_IF_ERROR(CheckSquare(a));
  if (a.numel() == 0) return Clone(a);
  const Expr norm = AsMatrices(MatrixNorm(Detached(a), "1"));
  const Expr halvings = Where(IsFinite(norm) & (norm > 1), Ceil(Log(norm) / std::numbers::ln2), 0);
  TD_ASSIGN(const int64_t most, ReadCount(MaxOverExamples(Cast(halvings, DType::kInt64))));
  const Expr small = a * Pow(0.5, halvings), identity = Identity(a, a.size(-1));
  Expr sum = identity + small / 18;
  for (int term = 17; term > 0; --term) sum = identity + Matmul(small, sum) / term;
  for (int64_t done = 0; done < most; ++done) {
    const Expr more = halvings > done, root = Where(more, sum, 0);
    sum = Where(more, Matmul(root, root), sum);
  }
  return sum;
}

Expr Condition(const Expr& a, std::optional<std::string_view> order) {
  TD_RETURN_IF_ERROR(CheckMatrices(a));
  const std::string_view p = order.value_or("2");
  if (p == "2" || p == "-2") return MatrixNorm(a, p) / MatrixNorm(a, p == "2" ? "-2" : "2");
  TD_RETURN_IF_ERROR(CheckSquare(a));
  const Expr product = MatrixNorm(a, p) * MatrixNorm(UncheckedInverse(a), p);
  return Where(IsNan(product), kInfinity, product);
}

}  // namespace

Expr Solve(const Expr& a, const Expr& b) { return SolveWith(a, b, false); }

void AddLinalgOps(OpList& ops) {
  // clang-format off
  ops.Add("linalg_solve(A, B, *, left=True)", &SolveOp, "Solves A @ X = B.");
  ops.Add("linalg_inv(A)", &Inverse, "The inverse.");
  ops.Add("cholesky_solve(input, input2, upper=False)", &CholeskySolve, "Solves A @ X = input, given the Cholesky factor of A.");
  ops.Add("linalg_det(A)", &Determinant, "The determinant.");
  ops.Add("linalg_slogdet(A) -> sign, logabsdet", &SignAndLogDeterminant, "The determinant's sign, and the logarithm of its magnitude.");
  ops.Add("logdet(input)", &LogDeterminant, "The logarithm of the determinant.");
  ops.Add("linalg_matrix_rank(A, *, atol: Operand=None, rtol: Operand=None, hermitian=False)", &MatrixRank, "How many singular values are above the tolerance.");
  ops.Add("linalg_pinv(A, *, atol: Operand=None, rtol: Operand=None, hermitian=False)", &PseudoInverse, "The Moore-Penrose inverse.");
  ops.Add("linalg_lstsq(A, B, rcond: Operand=None, *, driver=None) -> solution, residuals, rank, singular_values", &LeastSquares, "The least-squares solution of least norm, by the SVD.");
  ops.Add("linalg_matrix_power(A, n)", &MatrixPower, "A whole power of a square matrix.");
  ops.Add("linalg_matrix_exp(A)", &MatrixExp, "The matrix exponential.");
  ops.Add("linalg_cond(A, p=None)", &Condition, "The condition number in a matrix norm, by default 2.");
  // clang-format on
}

}  // namespace tensord
