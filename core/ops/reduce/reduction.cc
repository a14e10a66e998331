#include "core/ops/reduce/reduction.h"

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
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum Opcode;

// Each element of `shape` is mapped to the place of its result.
Layout ResultPlaces(const Dims& shape, DimMask dims) {
  return Broadcast(ContiguousLayout(ReducedShape(shape, dims, true)), shape);
}

// For each element, the product of the others in its row. Pairs are multiplied and the rows halved,
// so that nothing is divided, and zeros are right in derivatives of every order.
Expr ProductOfOthers(const Expr& rows) {
  TD_PROPAGATE(rows);
  const int64_t count = rows.size(0), length = rows.size(1), half = (length + 1) / 2;
  if (length <= 1) return FullLike(rows, 1);
  const Expr padded = length % 2 == 0 ? rows : Cat({rows, NewFull(rows, {count, 1}, 1)}, 1);
  const Expr left = Slice(padded, 1, 0, half), right = Slice(padded, 1, half, half);
  const Expr others = ProductOfOthers(left * right);
  return Slice(Cat({others * right, others * left}, 1), 1, 0, length);
}

class ReducePrimitive final : public Primitive {
 public:
  ReducePrimitive(Opcode combine, DimMask dims, bool keepdim, MaybeDType dtype = {})
      : combine_(combine), dims_(dims), keepdim_(keepdim), dtype_(dtype) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr& x = inputs[0];
    const Dims shape = ReducedShape(x.shape(), dims_, keepdim_);
    const DType dtype = dtype_.value_or(x.dtype());
    if (!IsDefined(combine_, x.dtype())) return Invalid("not defined for ", x.dtype(), " tensors");
    if (Extent(x.shape(), dims_) == 0) {
      if (combine_ == kAdd || combine_ == kMul)
        return Cast(NewFull(x, shape, combine_ == kMul), dtype);
      return OutOfRange("shape ", Show(x.shape()),
                        " has no elements along the dimensions to reduce");
    }
    Expr output = Allocate(context, x->device(), Widened(dtype), shape);
    TD_PROPAGATE(output);
    Launcher launcher(output, ResultPlaces(x.shape(), dims_));
    launcher.Load(x.tensor(), output.dtype());
    launcher.Reduce(combine_, dims_);
    return AsRows(output, dtype);
  }

  Needs NeedsFor(int /*input*/) const override {
    return combine_ == kAdd ? kNothing : combine_ == kMul ? kFirst : kFirst | kOutput;
  }

  Expr Pullback(const Saved& saved, const Expr& grad, int /*input*/) const override {
    const Dims& shape = saved.shape(0);
    const Dims kept = ReducedShape(shape, dims_, true);
    const Expr g = Reshape(grad, kept);
    if (combine_ == kAdd) return Expand(g, shape);
    const Expr x = saved.input(0);
    if (combine_ == kMul) return g * Conj(Cofactors(x));
    // Ties share the gradient.
    const Expr wins = Cast(Equal(x, Reshape(saved.output(), kept)) | IsNan(x), grad.dtype());
    return g / Sum(wins, dims_, true) * wins;
  }

 private:
  Expr Cofactors(const Expr& x) const {
    Dims order, back(x.rank());
    for (const bool reduced : {false, true}) {
      for (int d = 0; d < x.rank(); ++d) {
        if (((dims_ & Bit(d)) != 0) != reduced) continue;
        back[d] = std::ssize(order);
        order.push_back(d);
      }
    }
    const Expr moved = Permute(x, order);
    TD_PROPAGATE(moved);
    const Expr rows = Reshape(moved, {Extent(x.shape(), ~dims_), Extent(x.shape(), dims_)});
    return Permute(Reshape(ProductOfOthers(rows), moved.shape()), back);
  }

  Opcode combine_;
  DimMask dims_;
  bool keepdim_;
  MaybeDType dtype_;  // Of the result, if not that of the input.
};

Expr Reduce(Opcode combine, const Expr& x, DimMask dims, bool keepdim) {
  return Apply(ReducePrimitive(combine, dims, keepdim), {x});
}

template <Opcode combine>
Expr Accumulate(const Expr& x, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  const DType total = dtype.value_or(SumTypeOf(x.dtype()));
  // The kernel widens integers as it reads them, which spares a copy of up to eight times the size.
  return Apply(ReducePrimitive(combine, dims, keepdim, total),
               {Widened(total) == total && !IsInexact(x.dtype()) ? x : Cast(x, total)});
}

template <Opcode combine>
Expr Extreme(const Expr& x, const MaybeDims& dim, bool keepdim) {
  if (!dim && x.numel() == 0)
    return Invalid("a tensor with no elements has no extreme; give a dim");
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return Reduce(combine, x, dims, keepdim);
}

Expr Truth(const Expr& x) {
  return TermsOf(x, [](const Expr& v) { return Cast(v, DType::kBool); });
}

// On bools, the sum is `or` and the product is `and`.
template <Opcode combine>
Expr Quantify(const Expr& x, const MaybeDims& dim, bool keepdim) {
  TD_ASSIGN(const DimMask dims, dim ? WrapDims(*dim, x.rank()) : kAllDims);
  const Expr answer = Reduce(combine, Truth(x), dims, keepdim);
  return x.dtype() == DType::kUInt8 ? Cast(answer, DType::kUInt8) : answer;  // As in PyTorch.
}

// The lowest index at which the extreme, or a NaN, is found.
template <Opcode combine>
Expr ArgExtreme(const Expr& x, MaybeDim dim, bool keepdim) {
  TD_ASSIGN(const DimMask dims, dim ? WrapDims({*dim}, x.rank()) : kAllDims);
  const Expr best = Reduce(combine, Detached(x), dims, true);
  TD_PROPAGATE(best);
  Expr output =
      Allocate(x.context(), x->device(), DType::kInt64, ReducedShape(x.shape(), dims, keepdim));
  TD_PROPAGATE(output);
  Launcher launcher(output, ResultPlaces(x.shape(), dims));
  MapProgram& program = launcher.program();
  const Register value = launcher.Load(x.tensor(), Widened(x.dtype()));
  const Register found = program.Emit(
      kOr, {program.Emit(kEqual, {value, launcher.Load(best.tensor(), Widened(x.dtype()))}),
            program.Emit(kNotEqual, {value, value})});
  const Register index = launcher.Position(ResultPlaces(x.shape(), ~dims));
  program.Emit(kWhere, {found, index, program.Constant(kMaxElements, DType::kInt64)});
  launcher.Reduce(kMinimum, dims);
  return output;
}

template <Opcode combine>
Expr ArgExtremeOp(const Expr& x, MaybeDim dim, bool keepdim) {
  if (x.dtype() == DType::kBool) return Invalid("not defined for bool tensors; convert them first");
  return ArgExtreme<combine>(x, dim, keepdim);
}

template <Opcode combine>
ExprsOr ExtremeAndIndex(const Expr& x, MaybeDim dim, bool keepdim) {
  if (!dim) return Exprs{Extreme<combine>(x, std::nullopt, keepdim)};
  TD_ASSIGN(const int d, WrapDim(*dim, x.rank()));
  const Dims shape = ReducedShape(x.shape(), Bit(d), keepdim);
  const Expr where = ArgExtreme<combine>(x, d, true);
  return Exprs{Reshape(Gather(x, d, where), shape), Reshape(where, shape)};
}

Expr MeanOp(const Expr& x, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return Mean(Cast(x, dtype.value_or(x.dtype())), dims, keepdim);
}

ExprsOr Extremes(const Expr& x, MaybeDim dim, bool keepdim) {
  const MaybeDims dims = dim ? MaybeDims({*dim}) : std::nullopt;
  return Exprs{Extreme<kMinimum>(x, dims, keepdim), Extreme<kMaximum>(x, dims, keepdim)};
}

// What a broadcast only repeats is counted once.
Expr CountNonzero(const Expr& x, const MaybeDims& dim) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  const Expr distinct = WithoutRepeats(Detached(x), dims);
  const int64_t repeats = x.numel() == 0 ? 1 : x.numel() / distinct.numel();
  const Expr count = Accumulate<kAdd>(Truth(distinct), dim, false, {});
  return repeats == 1 ? count : count * repeats;
}

}  // namespace

Dims ReducedShape(const Dims& shape, DimMask dims, bool keepdim) {
  Dims result;
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (keepdim || !(dims & Bit(d))) result.push_back(dims & Bit(d) ? 1 : shape[d]);
  }
  return result;
}

int64_t Extent(const Dims& shape, DimMask dims) { return Numel(ReducedShape(shape, ~dims, false)); }

absl::StatusOr<DimMask> Chosen(const Expr& x, const MaybeDims& dims) {
  return dims && !dims->empty() ? WrapDims(*dims, x.rank()) : kAllDims;
}

Expr Sum(const Expr& x, DimMask dims, bool keepdim) { return Reduce(kAdd, x, dims, keepdim); }
Expr Product(const Expr& x, DimMask dims) { return Reduce(kMul, x, dims, false); }
Expr Min(const Expr& x, DimMask dims, bool keepdim) { return Reduce(kMinimum, x, dims, keepdim); }
Expr All(const Expr& x) { return Reduce(kMul, x, kAllDims, false); }
Expr CountTrue(const Expr& x) { return CountNonzero(x, {}); }
Expr Argmax(const Expr& x, int64_t dim) { return x.ok() ? ArgExtreme<kMaximum>(x, dim, true) : x; }
Expr Max(const Expr& x, DimMask dims, bool keepdim) { return Reduce(kMaximum, x, dims, keepdim); }

Expr Mean(const Expr& x, DimMask dims, bool keepdim) {
  TD_PROPAGATE(x);
  if (!IsInexact(x.dtype())) return Invalid("needs a floating-point dtype, not ", x.dtype());
  return InFullPrecision(
      x, [&](const Expr& wide) { return Sum(wide, dims, keepdim) / Extent(x.shape(), dims); });
}

Expr TermsOf(const Expr& x, absl::FunctionRef<Expr(const Expr&)> terms) {
  if (!x.ok() || ShouldRecord(x.context(), x, {x})) return terms(x);
  const Expr distinct = WithoutRepeats(x, kAllDims);
  return distinct.shape() == x.shape() ? terms(x) : Expand(terms(distinct), x.shape());
}

Expr SumTo(const Expr& x, const Dims& shape) {
  if (!x.ok() || x.shape() == shape) return x;
  const int added = x.rank() - std::ssize(shape);
  DimMask dims = 0;
  for (int d = 0; d < x.rank(); ++d) {
    if (d < added || shape[d - added] == 1) dims |= Bit(d);
  }
  return Reshape(Sum(x, dims, true), shape);
}

void AddReductionOps(OpList& ops) {
  // clang-format off
  ops.Add("sum(input, dim=None, keepdim=False, *, dtype=None)", &Accumulate<kAdd>, "The sum, added up pairwise.");
  ops.Add("prod(input, dim=None, keepdim=False, *, dtype=None)", &Accumulate<kMul>, "The product.");
  ops.Add("mean(input, dim=None, keepdim=False, *, dtype=None)", &MeanOp, "The arithmetic mean.");
  ops.Add("amax(input, dim=None, keepdim=False)", &Extreme<kMaximum>, "The largest values. Ties share the gradient.");
  ops.Add("amin(input, dim=None, keepdim=False)", &Extreme<kMinimum>, "The smallest values. Ties share the gradient.");
  ops.Add("max(input, dim=None, keepdim=False) -> ?", &ExtremeAndIndex<kMaximum>, "The largest value or, with a dim, the values and their indices.");
  ops.Add("min(input, dim=None, keepdim=False) -> ?", &ExtremeAndIndex<kMinimum>, "The smallest value or, with a dim, the values and their indices.");
  ops.Add("aminmax(input, *, dim=None, keepdim=False) -> min, max", &Extremes, "The smallest and the largest values.");
  ops.Add("argmax(input, dim=None, keepdim=False)", &ArgExtremeOp<kMaximum>, "The index of the first largest value.");
  ops.Add("argmin(input, dim=None, keepdim=False)", &ArgExtremeOp<kMinimum>, "The index of the first smallest value.");
  ops.Add("count_nonzero(input, dim=None)", &CountNonzero, "How many elements are not zero.");
  ops.Add("any(input, dim=None, keepdim=False)", &Quantify<kAdd>, "Whether some element is nonzero.");
  ops.Add("all(input, dim=None, keepdim=False)", &Quantify<kMul>, "Whether every element is nonzero.");
  // clang-format on
}

}  // namespace tensord
