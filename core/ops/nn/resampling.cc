// Pooling and interpolation, over the last dimensions of a tensor.
#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/nn/im2col.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

absl::Status CheckImages(const Expr& x, int rank) {
  if (x.rank() != rank + 1 && x.rank() != rank + 2)
    return Invalid("takes an input of ", rank + 1, " or ", rank + 2, " dimensions, not shape ",
                   Show(x.shape()));
  return CheckFloat(x);
}

absl::StatusOr<Stencil> PoolStencil(const Expr& x, int rank, const Dims& kernel,
                                    const MaybeDims& stride, const Dims& padding,
                                    const Dims& dilation, bool ceil_mode) {
  TD_RETURN_IF_ERROR(CheckImages(x, rank));
  TD_ASSIGN(Stencil s, StencilOver(Trailing(x.shape(), rank), kernel,
                                   stride && !stride->empty() ? *stride : kernel, padding, dilation,
                                   ceil_mode));
  for (int d = 0; d < rank; ++d) {
    if (s.padding[d] > s.kernel[d] / 2)
      return Invalid("padding ", Show(s.padding), " is more than half of the kernel size ",
                     Show(s.kernel));
  }
  return s;
}

// A vector, as it lies along one of the last dimensions. `dim` is negative.
Expr Along(const Expr& vector, int dim) {
  return Reshape(vector, Concatenated({{-1}, Dims(-1 - dim, 1)}));
}

// Of each window's first maximum, or last NaN, in the flattened input.
Expr PlacesOfMaxima(const Expr& unfolded, const Expr& maxima, const Stencil& s) {
  const Expr places = Unfolded(Positions(maxima, ContiguousLayout(s.input)), s, -1);
  if (s.taps() <= kFewTaps) {
    // Of equal candidates the first wins, and of NaNs the last.
    Expr first = 0, last = -1;
    for (int64_t tap = 0; tap < s.taps(); ++tap) {
      const Expr place = Tap(places, s, s.taps() - 1 - tap);
      first =
          Where(Equal(Tap(unfolded, s, s.taps() - 1 - tap), maxima) & (place >= 0), place, first);
      last = Where(IsNan(Tap(unfolded, s, tap)), Tap(places, s, tap), last);
    }
    return Where(IsNan(maxima), last, first);
  }
  TD_PROPAGATE(unfolded);
  const DimMask taps = (Bit(s.rank()) - 1) << (unfolded.rank() - 2 * s.rank());
  const Expr wins =
      Equal(unfolded, Reshape(maxima, ReducedShape(unfolded.shape(), taps, true))) & (places >= 0);
  return Where(IsNan(maxima), Max(Where(IsNan(unfolded), places, -1), taps),
               Min(Where(wins, places, Numel(s.input) - 1), taps));
}

template <int kRank>
ExprsOr MaxPool(const Expr& x, const Dims& kernel, const MaybeDims& stride, const Dims& padding,
                const Dims& dilation, bool ceil_mode, bool return_indices) {
  TD_ASSIGN(const Stencil s, PoolStencil(x, kRank, kernel, stride, padding, dilation, ceil_mode));
  const Expr unfolded = Unfolded(Detached(x), s, -kInfinity);
  TD_PROPAGATE(unfolded);
  Expr maxima = s.taps() <= kFewTaps ? Clone(Tap(unfolded, s, 0))
                                     : Max(unfolded, (Bit(kRank) - 1) << (x.rank() - kRank));
  for (int64_t tap = 1; tap < s.taps() && s.taps() <= kFewTaps; ++tap)
    maxima = Maximum(maxima, Tap(unfolded, s, tap));
  maxima = Contiguous(maxima);
  TD_PROPAGATE(maxima);
  if (!return_indices && !ShouldRecord(x.context(), maxima, {x})) return Exprs{maxima};

  const Expr places = Contiguous(PlacesOfMaxima(unfolded, maxima, s));
  const Expr values = WithDerivative(
      {x, places}, [&] { return maxima; }, kSecond,
      [s](const Saved& saved, const Expr& grad, int /*input*/) {
        const Dims leading = Leading(saved.shape(0), kRank),
                   flat = Concatenated({leading, {Numel(s.output)}});
        const Expr zeros = NewFull(grad, Concatenated({leading, {Numel(s.input)}}), 0);
        return Reshape(
            Scatter(zeros, -1, Reshape(saved.input(1), flat), Reshape(grad, flat), Opcode::kAdd),
            saved.shape(0));
      });
  return return_indices ? Exprs{values, places} : Exprs{values};
}

Expr SumOfTaps(const Expr& x, const Stencil& s) {
  const Expr unfolded = Unfolded(x, s);
  auto sum = [&] {
    if (s.taps() > kFewTaps) return Sum(unfolded, (Bit(s.rank()) - 1) << (x.rank() - s.rank()));
    Expr total = Clone(Tap(unfolded, s, 0));
    for (int64_t tap = 1; tap < s.taps(); ++tap) total = total + Tap(unfolded, s, tap);
    return total;
  };
  return WithDerivative({unfolded}, sum, kNothing,
                        [s](const Saved& saved, const Expr& grad, int /*input*/) {
                          return Expand(Reshape(grad, Concatenated({Leading(grad.shape(), s.rank()),
                                                                    Dims(s.rank(), 1), s.output})),
                                        saved.shape(0));
                        });
}

template <int kRank>
Expr AveragePool(const Expr& input, const Dims& kernel, const MaybeDims& stride,
                 const Dims& padding, bool ceil_mode, bool count_include_pad, MaybeDim divisor) {
  TD_ASSIGN(const Stencil s, PoolStencil(input, kRank, kernel, stride, padding, {1}, ceil_mode));
  if (divisor == 0) return Invalid("divisor_override must not be 0");
  Expr count = divisor.value_or(s.taps());
  for (int d = 0; d < kRank && !divisor && (ceil_mode || !count_include_pad); ++d) {
    const int64_t margin = count_include_pad ? s.padding[d] : 0;
    const Expr start = Iota(input, s.output[d]) * s.stride[d] - s.padding[d];
    const Expr length = Along(
        Minimum(start + s.kernel[d], s.input[d] + margin) - Maximum(start, -margin), d - kRank);
    count = d == 0 ? length : count * length;
  }
  return Contiguous(InFullPrecision(input, [&](const Expr& x) { return SumOfTaps(x, s) / count; }));
}

// Output i is the mean from floor(i * from / to) up to ceil((i + 1) * from / to).
Expr AdaptiveMean(const Expr& x, int dim, int64_t to) {
  TD_PROPAGATE(x);
  const int64_t from = x.size(dim);
  TD_RETURN_IF_ERROR(CheckShape({from, to + 1}));
  if (from == 0 || to == 0) return Invalid("cannot pool ", from, " elements into ", to);
  auto split = [&](const Expr& y, int64_t width) {
    return Reshape(
        y, Concatenated({Leading(x.shape(), -dim), {to, width}, Trailing(x.shape(), -1 - dim)}));
  };
  const DimMask taps = Bit(x.rank() + dim + 1);
  if (from % to == 0) return Mean(split(x, from / to), taps);
  const int64_t width = from / to + 2;
  const Expr i = Unsqueeze(Iota(x, to), 1), start = FloorDivide(i * from, to),
             end = FloorDivide((i + 1) * from + to - 1, to);
  const Expr places = start + Iota(x, width),
             counts = Reshape(places < end, Concatenated({{to, width}, Dims(-1 - dim, 1)}));
  const Expr values = split(IndexSelect(x, dim, Flatten(Minimum(places, from - 1))), width);
  return Sum(Where(counts, values, 0), taps) / Along(end - start, dim);
}

template <int kRank>
Expr AdaptiveAveragePool(const Expr& input, const Dims& output_size) {
  TD_RETURN_IF_ERROR(CheckImages(input, kRank));
  TD_ASSIGN(const Dims sizes, PerDimension(output_size, kRank, 1, "output_size"));
  return Contiguous(InFullPrecision(input, [&](Expr x) {
    for (int d = kRank - 1; d >= 0; --d) x = AdaptiveMean(x, d - kRank, sizes[d]);
    return x;
  }));
}

// Keys' kernel, with the coefficient that PyTorch and OpenCV use.
Expr CubicWeight(const Expr& distance, bool is_near) {
  constexpr double kA = -0.75;
  const Expr& t = distance;
  return is_near ? ((kA + 2) * t - (kA + 3)) * t * t + 1
                 : ((kA * t - 5 * kA) * t + 8 * kA) * t - 4 * kA;
}

Expr Resize(const Expr& x, int64_t dim, int64_t size, std::string_view mode, bool align_corners,
            std::optional<Scalar> scale) {
  TD_ASSIGN(const int wrapped, WrapDim(dim, x.rank()));
  const int d = wrapped - x.rank();
  if (x.rank() == 0 || x.size(d) == 0 || size < 1)
    return Invalid("cannot resize a dimension of shape ", Show(x.shape()), " to ", size);
  const int64_t from = x.size(d);
  double step = scale && scale->As<double>() > 0 ? 1 / scale->As<double>() : 1.0 * from / size;
  auto at = [&](const Expr& source, const Expr& places) {
    return IndexSelect(source, d, Minimum(Maximum(Cast(places, DType::kInt64), 0), from - 1));
  };
  if (mode == "nearest" || mode == "nearest-exact") {
    const Expr centres = Cast(Iota(x, size), DType::kFloat32) + (mode == "nearest" ? 0 : 0.5);
    return at(x, Floor(centres * step));
  }
  if (mode != "linear" && mode != "cubic")
    return WrongValue("mode must be 'nearest', 'nearest-exact', 'linear' or 'cubic'");
  TD_RETURN_IF_ERROR(CheckFloat(x));
  // As in PyTorch, a linear scale that leaves the size as it is moves nothing.
  if (mode == "linear" && size == from) return Clone(x);
  if (align_corners) step = size > 1 ? (from - 1.0) / (size - 1) : 0;
  return InFullPrecision(x, [&](const Expr& wide) {
    const Expr i = Cast(Iota(x, size), wide.dtype());
    Expr place = align_corners ? i * step : (i + 0.5) * step - 0.5;
    if (mode == "linear") place = Maximum(place, 0);
    const Expr below = Floor(place), t = Along(place - below, d);
    if (mode == "linear") return at(wide, below) * (1 - t) + at(wide, below + 1) * t;
    return at(wide, below - 1) * CubicWeight(t + 1, false) +
           at(wide, below) * CubicWeight(t, true) + at(wide, below + 1) * CubicWeight(1 - t, true) +
           at(wide, below + 2) * CubicWeight(2 - t, false);
  });
}

}  // namespace

void AddResamplingOps(OpList& ops) {
  // clang-format off
  ops.Add("max_pool1d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False) -> ?", &MaxPool<1>, "The largest element of each window of a sequence.");
  ops.Add("max_pool2d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False) -> ?", &MaxPool<2>, "The largest element of each window of an image.");
  ops.Add("max_pool3d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False) -> ?", &MaxPool<3>, "The largest element of each window of a volume.");
  ops.Add("avg_pool1d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None)", &AveragePool<1>, "The mean of each window of a sequence.");
  ops.Add("avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None)", &AveragePool<2>, "The mean of each window of an image.");
  ops.Add("avg_pool3d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None)", &AveragePool<3>, "The mean of each window of a volume.");
  ops.Add("adaptive_avg_pool1d(input, output_size)", &AdaptiveAveragePool<1>, "Averages a sequence down, or up, to a length.");
  ops.Add("adaptive_avg_pool2d(input, output_size)", &AdaptiveAveragePool<2>, "Averages an image down, or up, to a size.");
  ops.Add("adaptive_avg_pool3d(input, output_size)", &AdaptiveAveragePool<3>, "Averages a volume down, or up, to a size.");
  ops.Add("resample(input, dim, size, mode='nearest', align_corners=False, scale: Number=None)", &Resize, "Interpolates along one dimension, by 'nearest', 'nearest-exact', 'linear' or 'cubic'.");
  // clang-format on
}

}  // namespace tensord
