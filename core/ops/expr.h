#ifndef CORE_OPS_EXPR_H_
#define CORE_OPS_EXPR_H_

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "core/ops/context.h"
#include "core/tensor/tensor.h"

namespace tensord {

// What ops take and return: a tensor in its context, a number, or an error.
//
// An op given an error returns that error. So formulas read as mathematics, `g * (1 - y * y)`, and
// are checked once at the end.
//
// Any step can fail, as memory runs out or the client interrupts. Where an op looks into an error
// that it has not checked, say for its shape, the op ends there: Call catches `Unchecked`, and
// returns the error. Nothing else in core/ throws. Outside of an op, TD_PROPAGATE first.
class Expr {
 public:
  struct Unchecked {
    absl::Status error;
  };

  Expr(Context& context, Tensor tensor) : context_(&context), tensor_(std::move(tensor)) {}
  Expr(absl::Status error) : status_(std::move(error)) {}
  Expr(Scalar number) : tensor_(number) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Expr(T number) : Expr(Scalar(number)) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  // A number written in a formula has no context. Those that a client passes do.
  bool has_context() const { return context_ != nullptr; }
  Context& context() const { return *Checked().context_; }

  const Tensor& tensor() const { return Checked().tensor_; }
  const Tensor* operator->() const { return &tensor(); }
  DType dtype() const { return tensor().dtype(); }
  const Dims& shape() const { return tensor().shape(); }
  int rank() const { return tensor().rank(); }
  int64_t numel() const { return Numel(shape()); }
  // Takes a result of WrapDim, for which a 0-d tensor has one dimension of size 1.
  // A negative one counts from the end.
  int64_t size(int dim) const { return rank() == 0 ? 1 : shape()[dim < 0 ? dim + rank() : dim]; }

 private:
  const Expr& Checked() const {
    if (!ok()) [[unlikely]]
      Abandon();
    return *this;
  }
  [[noreturn, gnu::noinline]] void Abandon() const { throw Unchecked{status_}; }

  Context* context_ = nullptr;
  Tensor tensor_;
  absl::Status status_;
};

// What an op with several results returns. Each may still hold an error.
using Exprs = std::vector<Expr>;
using ExprsOr = absl::StatusOr<Exprs>;

}  // namespace tensord

// Returns the error that a named Expr holds, if any.
#define TD_PROPAGATE(expr) TD_RETURN_IF_ERROR((expr).status())

#endif  // CORE_OPS_EXPR_H_
