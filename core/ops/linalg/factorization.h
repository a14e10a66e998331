// Matrix factorizations and triangular systems, on batches of float32, float64 and complex
// matrices.
#ifndef CORE_OPS_LINALG_FACTORIZATION_H_
#define CORE_OPS_LINALG_FACTORIZATION_H_

#include <string_view>

#include "core/ops/expr.h"

namespace tensord {

absl::Status CheckMatrices(const Expr& a);
absl::Status CheckSquare(const Expr& a);
// What Python raises as LinAlgError.
absl::Status LinAlgError(std::string_view message);

// Solves a x = b, reading only one triangle of `a`.
Expr SolveTriangular(const Expr& a, const Expr& b, bool upper, bool unit = false);

// Not differentiable. Row `order[i]` of the matrix is row i of L U.
struct LuFactors {
  Expr packed;  // U, and L below its diagonal of ones.
  Expr order;
  Expr sign;  // Of the permutation.
};
absl::StatusOr<LuFactors> FactorLu(const Expr& a);

// U, S and V^H.
ExprsOr Svd(const Expr& a, bool full_matrices = false);
Expr SingularValues(const Expr& a);

}  // namespace tensord

#endif  // CORE_OPS_LINALG_FACTORIZATION_H_
