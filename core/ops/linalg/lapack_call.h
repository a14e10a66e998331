// Launches a routine of LAPACK, or its like on a GPU. Autograd sees none of this.
#ifndef CORE_OPS_LINALG_LAPACK_CALL_H_
#define CORE_OPS_LINALG_LAPACK_CALL_H_

#include <optional>

#include "core/device/task.h"
#include "core/ops/expr.h"

namespace tensord {

// The shape of the batch of `a`, followed by `tail`.
Dims WithTail(const Expr& a, const Dims& tail);
Expr ColumnMajorCopy(const Expr& a);

// One run of a LapackKernel, on a copy of `a` that must not be empty.
class LapackCall {
 public:
  explicit LapackCall(const Expr& a) : matrix_(ColumnMajorCopy(a)) {}

  // Each adds an output.
  Expr AddVector(DType dtype, int64_t size) { return Add(dtype, {size}); }
  Expr AddMatrix(int64_t rows, int64_t cols);

  // Returns the matrices as the routine has overwritten them.
  Expr Run(LapackKernel kernel, const std::optional<Expr>& input = {});

  const Expr& info() const { return info_; }
  Expr Succeeded() const;

 private:
  Expr Add(DType dtype, const Dims& tail);

  Expr matrix_;
  Exprs outputs_;
  const Expr info_ = Add(DType::kInt32, {});
};

}  // namespace tensord

#endif  // CORE_OPS_LINALG_LAPACK_CALL_H_
