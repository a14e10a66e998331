#include "core/ops/reduction.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing.h"
#include "core/ops/kernel.h"
#include "core/ops/shape.h"
#include "core/ops/view.h"

namespace tensord {
namespace {

using enum Opcode;
using MaybeDims = std::optional<Dims>;
using MaybeDim = std::optional<int64_t>;

Dims ReducedShape(const Dims& shape, DimMask dims, bool keepdim) {
  Dims result;
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (keepdim || !(dims & Bit(d))) result.push_back(dims & Bit(d) ? 1 : shape[d]);
  }
  return result;
}

// How many elements go into each result.
int64_t Extent(const Dims& shape, DimMask dims) { return Numel(ReducedShape(shape, ~dims, false)); }

// Each element of `shape` is mapped to the place of its result.
Layout ResultPlaces(const Dims& shape, DimMask dims) {
  return Broadcast(ContiguousLayout(ReducedShape(shape, dims, true)), shape);
}

// For each element, the product of the others in its row. Pairs are multiplied and the rows halved,
// so that nothing is divided, and zeros are right in derivatives of every order.
Expr ProductOfOthers(const Expr& rows) {
  TD_CHECK(rows);
  const int64_t count = rows.size(0), length = rows.size(1), half = (length + 1) / 2;
  if (length <= 1) return FullLike(rows, 1);
  const Expr padded = length % 2 == 0 ? rows : Cat({rows, NewFull(rows, {count, 1}, 1)}, 1);
  const Expr left = Slice(padded, 1, 0, half), right = Slice(padded, 1, half, half);
  const Expr others = ProductOfOthers(left * right);
  return Slice(Cat({others * right, others * left}, 1), 1, 0, length);
}

class ReducePrimitive final : public Primitive {
 public:
  ReducePrimitive(Opcode combine, DimMask dims, bool keepdim)
      : combine_(combine), dims_(dims), keepdim_(keepdim) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr& x = inputs[0];
    const Dims shape = ReducedShape(x.shape(), dims_, keepdim_);
    if (Extent(x.shape(), dims_) == 0) {
      if (combine_ == kAdd || combine_ == kMul) return NewFull(x, shape, combine_ == kMul);
      return OutOfRange("shape ", Show(x.shape()),
                        " has no elements along the dimensions to reduce");
    }
    Expr output = Allocate(context, x->device(), Widened(x.dtype()), shape);
    TD_CHECK(output);
    Launcher launcher(output, ResultPlaces(x.shape(), dims_));
    launcher.Load(x.tensor(), output.dtype());
    launcher.Reduce(combine_, dims_);
    return output.dtype() == x.dtype() ? output : Packed(output, x.dtype());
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
    if (combine_ == kMul) return g * Cofactors(x);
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
    TD_CHECK(moved);
    const Expr rows = Reshape(moved, {Extent(x.shape(), ~dims_), Extent(x.shape(), dims_)});
    return Permute(Reshape(ProductOfOthers(rows), moved.shape()), back);
  }

  Opcode combine_;
  DimMask dims_;
  bool keepdim_;
};

Expr Reduce(Opcode combine, const Expr& x, DimMask dims, bool keepdim) {
  return Apply(ReducePrimitive(combine, dims, keepdim), {x});
}

// As in PyTorch, an empty list means all dimensions.
absl::StatusOr<DimMask> Chosen(const Expr& x, const MaybeDims& dims) {
  return dims && !dims->empty() ? WrapDims(*dims, x.rank()) : kAllDims;
}

template <Opcode combine>
Expr Accumulate(const Expr& x, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return Reduce(combine, Cast(x, dtype.value_or(IsFloat(x.dtype()) ? x.dtype() : DType::kInt64)),
                dims, keepdim);
}

template <Opcode combine>
Expr Extreme(const Expr& x, const MaybeDims& dim, bool keepdim) {
  if (!dim && x.numel() == 0)
    return Invalid("a tensor with no elements has no extreme; give a dim");
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return Reduce(combine, x, dims, keepdim);
}

// On bools, the sum is `or` and the product is `and`.
template <Opcode combine>
Expr Quantify(const Expr& x, const MaybeDims& dim, bool keepdim) {
  TD_ASSIGN(const DimMask dims, dim ? WrapDims(*dim, x.rank()) : kAllDims);
  return Reduce(combine, Cast(x, DType::kBool), dims, keepdim);
}

// The lowest index at which the extreme, or a NaN, is found.
template <Opcode combine>
Expr ArgExtreme(const Expr& x, MaybeDim dim, bool keepdim) {
  TD_ASSIGN(const DimMask dims, dim ? WrapDims({*dim}, x.rank()) : kAllDims);
  const Expr best = Reduce(combine, Detached(x), dims, true);
  TD_CHECK(best);
  Expr output =
      Allocate(x.context(), x->device(), DType::kInt64, ReducedShape(x.shape(), dims, keepdim));
  TD_CHECK(output);
  Launcher launcher(output, ResultPlaces(x.shape(), dims));
  Program& program = launcher.program();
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
absl::StatusOr<Results> ExtremeAndIndex(const Expr& x, MaybeDim dim, bool keepdim) {
  if (!dim) return Collect(Extreme<combine>(x, std::nullopt, keepdim));
  TD_ASSIGN(const int d, WrapDim(*dim, x.rank()));
  const Dims shape = ReducedShape(x.shape(), Bit(d), keepdim);
  const Expr where = ArgExtreme<combine>(x, d, true);
  const Expr values = Reshape(Gather(x, d, where), shape), indices = Reshape(where, shape);
  TD_CHECK(values);
  TD_CHECK(indices);
  return Results{values.tensor(), indices.tensor()};
}

Expr MeanOp(const Expr& x, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return Mean(Cast(x, dtype.value_or(x.dtype())), dims, keepdim);
}

// In two passes: the mean of squares would cancel when the mean dwarfs the spread.
Expr Variance(const Expr& x, const MaybeDims& dim, bool unbiased, bool keepdim,
              std::optional<Scalar> correction) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  const double freedom = Extent(x.shape(), dims) - correction.value_or(unbiased).As<double>();
  return InFullPrecision(x, [&](const Expr& wide) {
    const Expr deviation = wide - Mean(wide, dims, true);
    return Sum(deviation * deviation, dims, keepdim) / std::max(freedom, 0.0);
  });
}

Expr Deviation(const Expr& x, const MaybeDims& dim, bool unbiased, bool keepdim,
               std::optional<Scalar> correction) {
  return InFullPrecision(x, [&](const Expr& wide) {
    const Expr variance = Variance(wide, dim, unbiased, keepdim, correction);
    // The root's slope at 0 is infinite. Going around it gives constant data a gradient of 0.
    const Expr constant = Equal(variance, 0);
    return Where(constant, 0, Sqrt(Where(constant, 1, variance)));
  });
}

Expr LogSumExp(const Expr& input, const Dims& dim, bool keepdim) {
  TD_ASSIGN(const DimMask dims, Chosen(input, dim));
  const Expr x = IsFloat(input.dtype()) ? input : Cast(input, input.context().default_dtype);
  if (input.numel() == 0) return Log(Sum(Exp(x), dims, keepdim));
  return InFullPrecision(x, [&](const Expr& wide) {
    const Expr max = Max(Detached(wide), dims, true);
    const Expr shift = Where(IsInf(max), 0, max);
    return Reshape(Log(Sum(Exp(wide - shift), dims, true)) + shift,
                   ReducedShape(input.shape(), dims, keepdim));
  });
}

}  // namespace

Expr Sum(const Expr& x, DimMask dims, bool keepdim) { return Reduce(kAdd, x, dims, keepdim); }
Expr Max(const Expr& x, DimMask dims, bool keepdim) { return Reduce(kMaximum, x, dims, keepdim); }

Expr Mean(const Expr& x, DimMask dims, bool keepdim) {
  TD_CHECK(x);
  if (!IsFloat(x.dtype())) return Invalid("needs a floating-point dtype, not ", x.dtype());
  return InFullPrecision(
      x, [&](const Expr& wide) { return Sum(wide, dims, keepdim) / Extent(x.shape(), dims); });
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
  ops.Add("var(input, dim=None, unbiased=True, keepdim=False, *, correction=None)", &Variance, "The variance.");
  ops.Add("std(input, dim=None, unbiased=True, keepdim=False, *, correction=None)", &Deviation, "The standard deviation.");
  ops.Add("logsumexp(input, dim, keepdim=False)", &LogSumExp, "log(sum(exp(input))), without overflow.");
  ops.Add("amax(input, dim=None, keepdim=False)", &Extreme<kMaximum>, "The largest values. Ties share the gradient.");
  ops.Add("amin(input, dim=None, keepdim=False)", &Extreme<kMinimum>, "The smallest values. Ties share the gradient.");
  ops.Add("max(input, dim=None, keepdim=False)", &ExtremeAndIndex<kMaximum>, "The largest value or, with a dim, the values and their indices.");
  ops.Add("min(input, dim=None, keepdim=False)", &ExtremeAndIndex<kMinimum>, "The smallest value or, with a dim, the values and their indices.");
  ops.Add("argmax(input, dim=None, keepdim=False)", &ArgExtremeOp<kMaximum>, "The index of the first largest value.");
  ops.Add("argmin(input, dim=None, keepdim=False)", &ArgExtremeOp<kMinimum>, "The index of the first smallest value.");
  ops.Add("any(input, dim=None, keepdim=False)", &Quantify<kAdd>, "Whether some element is nonzero.");
  ops.Add("all(input, dim=None, keepdim=False)", &Quantify<kMul>, "Whether every element is nonzero.");
  // clang-format on
}

}  // namespace tensord
