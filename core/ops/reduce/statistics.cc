// Moments, quantiles and histograms.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/indexing/sort.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/reduce/scan.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// In two passes: the mean of squares would cancel when the mean dwarfs the spread.
Expr Variance(const Expr& x, const MaybeDims& dim, bool unbiased, bool keepdim,
              std::optional<Scalar> correction) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  if (!IsInexact(x.dtype())) return Invalid("needs a floating-point dtype, not ", x.dtype());
  const double freedom = Extent(x.shape(), dims) - correction.value_or(unbiased).As<double>();
  return InFullPrecision(x, [&](const Expr& wide) {
    const Expr squares = TermsOf(wide, [&](const Expr& v) {
      const Expr deviation = v - Mean(v, dims, true);
      return Real(deviation * Conj(deviation));
    });
    return Sum(squares, dims, keepdim) / std::max(freedom, 0.0);
  });
}

Expr Deviation(const Expr& x, const MaybeDims& dim, bool unbiased, bool keepdim,
               std::optional<Scalar> correction) {
  return InFullPrecision(x, [&](const Expr& wide) {
    return SafeSqrt(Variance(wide, dim, unbiased, keepdim, correction));
  });
}

template <decltype(&Variance) spread>
ExprsOr WithMean(const Expr& x, const MaybeDims& dim, bool unbiased, bool keepdim,
                 std::optional<Scalar> correction) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  return Exprs{spread(x, dim, unbiased, keepdim, correction), Mean(x, dims, keepdim)};
}

Expr LogSumExp(const Expr& input, const Dims& dim, bool keepdim) {
  TD_ASSIGN(const DimMask dims, Chosen(input, dim));
  const Expr x = AsInexact(input);
  if (input.numel() == 0) return Log(Sum(Exp(x), dims, keepdim));
  return InFullPrecision(x, [&](const Expr& wide) {
    const Expr max = Max(Real(Detached(wide)), dims, true);
    const Expr shift = Where(IsInf(max), 0, max);
    return Reshape(Log(Sum(Exp(wide - shift), dims, true)) + shift,
                   ReducedShape(input.shape(), dims, keepdim));
  });
}

Expr NanSum(const Expr& x, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  TD_ASSIGN(const DimMask dims, Chosen(x, dim));
  auto numbers = [&](const Expr& v) {
    return Cast(Where(IsNan(v), false, v), dtype.value_or(SumTypeOf(v.dtype())));
  };
  return Sum(TermsOf(x, numbers), dims, keepdim);
}

Expr NanMean(const Expr& x, const MaybeDims& dim, bool keepdim, MaybeDType dtype) {
  if (!IsInexact(x.dtype())) return Invalid("needs a floating-point dtype, not ", x.dtype());
  return InFullPrecision(Cast(x, dtype.value_or(x.dtype())), [&](const Expr& wide) {
    return NanSum(wide, dim, keepdim, {}) /
           NanSum(Cast(Equal(wide, wide), wide.dtype()), dim, keepdim, {});
  });
}

// A tensor's rows along one dimension, or all of it as one row, and their order.
struct SortedRows {
  static absl::StatusOr<SortedRows> Of(const Expr& x, MaybeDim dim, bool keepdim) {
    TD_ASSIGN(const int d, WrapDim(dim.value_or(0), x.rank()));
    const DimMask dims = dim ? Bit(d) : kAllDims;
    if (Extent(x.shape(), dims) == 0)
      return OutOfRange("shape ", Show(x.shape()), " has no elements to choose among");
    const Expr rows =
        Reshape(MoveDim(x, d, dim ? -1 : d), {Extent(x.shape(), ~dims), Extent(x.shape(), dims)});
    const Expr order = Argsort(rows, 1);
    TD_PROPAGATE(order);
    return SortedRows{rows, order, ReducedShape(x.shape(), dims, keepdim)};
  }

  // How many numbers come before the NaNs, as a column.
  Expr Numbers() const { return Sum(Cast(Equal(rows, rows), DType::kInt64), Bit(1), true); }
  Expr At(const Expr& ranks) const { return Gather(rows, 1, Gather(order, 1, ranks)); }
  Exprs ValueAndIndex(const Expr& rank) const {
    return {Reshape(At(rank), shape), Reshape(Gather(order, 1, rank), shape)};
  }

  Expr rows, order;
  Dims shape;  // Of one result for each row.
};

template <bool kSkipsNan>
ExprsOr Median(const Expr& x, MaybeDim dim, bool keepdim) {
  if (x.dtype() == DType::kBool) return Invalid("not defined for bool tensors");
  if (!dim && x.numel() == 0 && IsFloat(x.dtype())) return Exprs{Mean(x)};
  TD_ASSIGN(const SortedRows sorted, SortedRows::Of(x, dim, keepdim));
  const Expr count = sorted.Numbers(), middle = FloorDivide(Maximum(count - 1, 0), 2);
  Exprs results =
      sorted.ValueAndIndex(kSkipsNan ? middle : Where(count < sorted.rows.size(1), count, middle));
  if (dim) return results;
  // Of the whole tensor, equal elements share the gradient.
  const Expr value = Detached(results[0]),
             ties = Cast(Equal(x, value) | (IsNan(x) & IsNan(value)), x.dtype());
  return Exprs{WithDerivative(
      {x, ties}, [&]() -> const Expr& { return value; }, kSecond,
      [](const Saved& saved, const Expr& grad, int) {
        return grad / Sum(saved.input(1)) * saved.input(1);
      })};
}

// The smallest of the most frequent values, at its last place.
ExprsOr Mode(const Expr& x, int64_t dim, bool keepdim) {
  TD_ASSIGN(const SortedRows sorted, SortedRows::Of(x, dim, keepdim));
  const Expr line = Gather(sorted.rows, 1, sorted.order), places = Iota(x, sorted.rows.size(1));
  const Expr run_starts =
      Scan(Opcode::kMaximum, Where(NotEqual(line, Roll(line, 1, 1)), places, 0), 1);
  return sorted.ValueAndIndex(Argmax(places - run_starts, 1));
}

template <bool kSkipsNan>
Expr Quantile(const Expr& x, const Expr& given, MaybeDim dim, bool keepdim,
              std::string_view method) {
  if (!IsFloat(x.dtype()) || SizeOf(x.dtype()) < 4)
    return Invalid("needs float32 or float64, not ", x.dtype());
  if (given.rank() > 1)
    return Invalid("q must be a number or a vector, not shape ", Show(given.shape()));
  if (method != "linear" && method != "lower" && method != "higher" && method != "nearest" &&
      method != "midpoint")
    return Invalid("interpolation must be 'linear', 'lower', 'higher', 'nearest' or 'midpoint'");
  TD_ASSIGN(const SortedRows sorted, SortedRows::Of(x, dim, keepdim));
  const Expr asked = given->is_number()
                         ? NewFull(Cast(Iota(x, 0), DType::kFloat64), {}, given->number())
                         : MoveImplicitly(given, x->device());
  const Expr q = Require(Cast(asked, DType::kFloat64), (asked >= 0) & (asked <= 1),
                         Invalid("q must be from 0 to 1"));
  const Expr count = sorted.Numbers();
  Expr rank = Flatten(q) * Maximum(count - 1, 0);
  if (!kSkipsNan) rank = Where(count < sorted.rows.size(1), count, rank);
  auto at = [&](const Expr& whole) { return sorted.At(Cast(whole, DType::kInt64)); };
  Expr values = at(method == "higher"    ? Ceil(rank)
                   : method == "nearest" ? Round(rank)
                                         : Floor(rank));
  if (method == "linear" || method == "midpoint") {
    const Expr above = at(Ceil(rank)),
               weight = method == "linear" ? Cast(rank - Floor(rank), x.dtype()) : 0.5;
    values = values + weight * (above - values);
  }
  Dims shape = sorted.shape;
  shape.insert(shape.begin(), given.shape().begin(), given.shape().end());
  return Reshape(Transpose(values, 0, 1), shape);
}

Expr Covariance(const Expr& input, int64_t correction) {
  if (input.rank() > 2 || input.dtype() == DType::kBool)
    return Invalid("takes a matrix or a vector of numbers, not ", input.dtype(), " of shape ",
                   Show(input.shape()));
  const Expr x = AsInexact(input.rank() == 2 ? input : Reshape(input, {1, input.numel()}));
  TD_PROPAGATE(x);
  const Expr centered = x - Mean(x, Bit(1), true);
  const Expr result = Matmul(centered, Adjoint(centered)) /
                      std::max(static_cast<double>(x.size(1)) - correction, 0.0);
  return x.size(0) == 1 ? Reshape(result, {}) : result;
}

Expr Correlation(const Expr& x) {
  const Expr c = Covariance(x, 1);
  if (!c.ok() || c.rank() == 0) return c / c;  // NOLINT(misc-redundant-expression): NaN for 0.
  const Expr scale = Sqrt(Real(Diagonal(c))), r = c / scale / Unsqueeze(scale, 1);
  // Rounding may pass 1, which the gradient should not notice.
  return IsComplex(c.dtype()) ? r : r - Detached(r - Minimum(Maximum(r, -1), 1));
}

Expr Bincount(const Expr& labels, const MaybeTensor& weights, int64_t minlength) {
  if (labels.rank() != 1 || !IsInteger(labels.dtype()))
    return Invalid("takes a vector of integers, not ", labels.dtype(), " of shape ",
                   Show(labels.shape()));
  if (minlength < 0) return Invalid("minlength must not be negative");
  if (weights && weights->shape() != labels.shape())
    return Invalid("the weights must have shape ", Show(labels.shape()));
  const Expr index = Cast(labels, DType::kInt64);
  TD_ASSIGN(const int64_t size, ReadCount(Require(Max(Pad(index, 1, 0, -1)) + 1, index >= 0,
                                                  Invalid("a label is negative"))));
  const Expr terms = !weights                              ? index
                     : weights->dtype() == DType::kFloat32 ? *weights
                                                           : Cast(*weights, DType::kFloat64);
  return Scatter(NewFull(terms, {std::max(size, minlength)}, 0), 0, index, weights ? terms : 1,
                 Opcode::kAdd);
}

Expr Histogram(const Expr& input, int64_t bins, Scalar min, Scalar max) {
  TD_RETURN_IF_ERROR(CheckFloat(input));
  if (bins <= 0 || !(min.As<double>() <= max.As<double>()))
    return Invalid("needs some bins, and a max that is not below min");
  const Expr x = Flatten(Cast(Detached(input), DType::kFloat64));
  const bool own_range = min.As<double>() == max.As<double>() && input.numel() > 0;
  const Expr least = own_range ? Min(x) : NewFull(x, {}, min),
             most = own_range ? Max(x) : NewFull(x, {}, max);
  const Expr margin = Cast(Equal(least, most), DType::kFloat64), low = least - margin,
             high = most + margin;
  const Expr bin = Where((x >= low) & (x <= high),
                         Minimum(Floor((x - low) * bins / (high - low)), bins - 1), bins);
  const Expr index =
      Require(Cast(bin, DType::kInt64), IsFinite(high - low), Invalid("the range is not finite"));
  return Cast(
      Slice(Scatter(Pad(NewFull(index, {bins}, 0), 0, 1), 0, index, 1, Opcode::kAdd), 0, 0, bins),
      input.dtype());
}

}  // namespace

void AddStatisticsOps(OpList& ops) {
  // clang-format off
  ops.Add("var(input, dim=None, unbiased=True, keepdim=False, *, correction=None)", &Variance, "The variance.");
  ops.Add("std(input, dim=None, unbiased=True, keepdim=False, *, correction=None)", &Deviation, "The standard deviation.");
  ops.Add("var_mean(input, dim=None, unbiased=True, keepdim=False, *, correction=None) -> var, mean", &WithMean<Variance>, "The variance and the mean.");
  ops.Add("std_mean(input, dim=None, unbiased=True, keepdim=False, *, correction=None) -> std, mean", &WithMean<Deviation>, "The standard deviation and the mean.");
  ops.Add("logsumexp(input, dim, keepdim=False)", &LogSumExp, "log(sum(exp(input))), without overflow.");
  ops.Add("nansum(input, dim=None, keepdim=False, *, dtype=None)", &NanSum, "The sum, passing over NaN.");
  ops.Add("nanmean(input, dim=None, keepdim=False, *, dtype=None)", &NanMean, "The mean, passing over NaN.");
  ops.Add("median(input, dim=None, keepdim=False) -> ?", &Median<false>, "The middle value, or the lower of two. With a dim, the values and their indices.");
  ops.Add("nanmedian(input, dim=None, keepdim=False) -> ?", &Median<true>, "The median, passing over NaN.");
  ops.Add("mode(input, dim=-1, keepdim=False) -> values, indices", &Mode, "The most frequent value.");
  ops.Add("quantile(input, q: Operand, dim=None, keepdim=False, *, interpolation='linear')", &Quantile<false>, "The values below which the fractions q of the elements lie.");
  ops.Add("nanquantile(input, q: Operand, dim=None, keepdim=False, *, interpolation='linear')", &Quantile<true>, "Quantiles, passing over NaN.");
  ops.Add("cov(input, *, correction=1)", &Covariance, "The covariances of the rows.");
  ops.Add("corrcoef(input)", &Correlation, "The correlations of the rows.");
  ops.Add("bincount(input, weights=None, minlength=0)", &Bincount, "How often each integer occurs.").DependsOnData();
  ops.Add("histc(input, bins=100, min: Number=0, max: Number=0)", &Histogram, "Counts the elements in bins of equal width, by default over their whole range.");
  // clang-format on
}

}  // namespace tensord
