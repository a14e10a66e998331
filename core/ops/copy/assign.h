// Copies, and the one mutation: assignment into a view.
#ifndef CORE_OPS_COPY_ASSIGN_H_
#define CORE_OPS_COPY_ASSIGN_H_

#include "absl/functional/function_ref.h"
#include "core/ops/expr.h"

namespace tensord {

// A copy with another dtype or another dense layout.
Expr CopyAs(const Expr& x, DType dtype, Layout layout);
Expr Clone(const Expr& x);
// These return `x` itself if there is nothing to do. A number stays a number.
Expr Cast(const Expr& x, DType dtype);
Expr Contiguous(const Expr& x);
// Bools and integers become the default dtype.
Expr AsInexact(const Expr& x);

// `x` in its Widened dtype.
Expr Wide(const Expr& x);

// Gives Wide(x) to the passes of a composite. Each gets a cast of its own, which fuses with it, so
// the wide copy is never stored. On the tape they share one, so that its gradient is rounded once.
class Widener {
 public:
  explicit Widener(const Expr& x);

  Expr operator()() const { return Wide(x_); }
  bool is_shared() const { return is_shared_; }

 private:
  const bool is_shared_;
  const Expr x_;
};

// Gives `compute` `x` in its Widened dtype, and casts the result back.
Expr InFullPrecision(const Expr& x, absl::FunctionRef<Expr(const Expr&)> compute);

// Likewise for several operands, if they promote to a 16-bit float. So a composite rounds once.
Expr InFullPrecision(absl::Span<const Expr> operands,
                     absl::FunctionRef<Expr(absl::Span<const Expr>)> compute);
// The elements of `x`, reshaped or broadcast, as the whole of a storage. It copies only if need be.
Expr Conformed(const Expr& x, const Region& region, bool must_copy);
// The same elements, cut off from autograd.
Expr Detached(const Expr& x);

// Writes `value`, broadcast and cast, into `destination` and returns that. `value` is read as it
// was before the write, even if the two overlap. The history of the destination's base is
// rewritten.
Expr Assign(const Expr& destination, const Expr& value);

// Adds `value` to `destination` in place.
Expr AddInto(const Expr& destination, const Expr& value);

// Assigns each of `values`, which have the right shapes and lie elsewhere, or none if one cannot
// be.
absl::Status AssignAll(const Exprs& destinations, const Exprs& values);

// Assigns into a view of `base`, and returns `base`.
Expr WithWritten(const Expr& base, const Expr& view, const Expr& value);

// Assigns a value that `compute` derives from `destination`. This makes any op an in-place op.
Expr Update(const Expr& destination, absl::FunctionRef<Expr()> compute);

absl::Status CheckFloat(const Expr& x);
absl::Status CheckWritable(const Expr& destination);
absl::Status CheckFillValue(const Expr& value);

// The write alone, which cannot fail: autograd is not told, and `value` must lie elsewhere.
void Overwrite(const Expr& destination, const Expr& value);

}  // namespace tensord

#endif  // CORE_OPS_COPY_ASSIGN_H_
