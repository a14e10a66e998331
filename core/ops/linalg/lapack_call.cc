#include "core/ops/linalg/lapack_call.h"

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/launcher.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// LAPACK counts its workspace, which is a few times the matrix, in 32 bits.
constexpr int64_t kMaxMatrixElements = int64_t{1} << 28;

absl::Status TooLarge() { return Invalid("a matrix to factor may have 2^28 elements"); }

}  // namespace

Dims WithTail(const Expr& a, const Dims& tail) {
  return Concatenated({Leading(a.shape(), 2), tail});
}

Expr ColumnMajorCopy(const Expr& a) {
  return Transpose(Packed(Transpose(Detached(a), -1, -2)), -1, -2);
}

Expr LapackCall::AddMatrix(int64_t rows, int64_t cols) {
  if (rows * __int128{cols} > kMaxMatrixElements) return outputs_.emplace_back(TooLarge());
  return matrix_.ok() ? Transpose(Add(matrix_.dtype(), {cols, rows}), -1, -2) : matrix_;
}

Expr LapackCall::Run(LapackKernel kernel, const std::optional<Expr>& input) {
  TD_PROPAGATE(matrix_);
  if (matrix_.size(-1) * matrix_.size(-2) > kMaxMatrixElements) return TooLarge();
  Launcher launcher(matrix_);
  for (const Expr& output : outputs_) {
    TD_PROPAGATE(output);
    launcher.Write(output);
  }
  launcher.Read(matrix_.tensor(), matrix_->layout());
  if (input) {
    TD_PROPAGATE(*input);
    launcher.Read(input->tensor(), (*input)->layout());
  }
  TD_RETURN_IF_ERROR(launcher.RunWithScratch(kernel));
  return matrix_;
}

Expr LapackCall::Succeeded() const { return Equal(info_, 0); }

Expr LapackCall::Add(DType dtype, const Dims& tail) {
  return outputs_.emplace_back(
      matrix_.ok() ? Allocate(matrix_.context(), matrix_->device(), dtype, WithTail(matrix_, tail))
                   : matrix_);
}

}  // namespace tensord
