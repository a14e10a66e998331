// Pooling and interpolation, over the last dimensions of a tensor.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/launcher.h"
#include "core/ops/nn/im2col.h"
#include "core/ops/nn/interpolation.h"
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
  // One reduction finds the least key. That of a NaN is negative, and falls as its place rises.
  using enum Opcode;
  const DimMask taps = (Bit(s.rank()) - 1) << (unfolded.rank() - 2 * s.rank());
  const Dims kept = ReducedShape(unfolded.shape(), taps, true);
  const Expr best = Reshape(maxima, kept),
             keys = Allocate(maxima.context(), maxima->device(), DType::kInt64, maxima.shape());
  Launcher launcher(keys, Broadcast(ContiguousLayout(kept), unfolded.shape()));
  MapProgram& program = launcher.program();
  const DType wide = Widened(maxima.dtype());
  const Register value = launcher.Load(unfolded.tensor(), wide),
                 place = launcher.Load(places.tensor(), DType::kInt64);
  const Register wins =
      program.Emit(kAnd, {program.Emit(kEqual, {value, launcher.Load(best.tensor(), wide)}),
                          program.Emit(kLessEqual, {program.Constant(0, DType::kInt64), place})});
  const Register of_number =
      program.Emit(kWhere, {wins, place, program.Constant(Numel(s.input) - 1, DType::kInt64)});
  program.Emit(kWhere,
               {program.Emit(kNotEqual, {value, value}), program.Emit(kNot, {place}), of_number});
  launcher.Reduce(kMinimum, taps);
  return Where(keys < 0, ~keys, keys);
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

// Replaces a dimension, which is negative, by the two of a matrix of indices along it.
Expr Taps(const Expr& x, int dim, const Expr& places) {
  return Reshape(
      IndexSelect(x, dim, Flatten(places)),
      Concatenated({Leading(x.shape(), -dim), places.shape(), Trailing(x.shape(), -1 - dim)}));
}

// Window i runs from floor(i * from / to) up to ceil((i + 1) * from / to). Each is a row of
// `places`, which may go on past its end.
struct AdaptiveWindows {
  Expr start, end, places;
};

absl::StatusOr<AdaptiveWindows> AdaptiveWindowsOf(const Expr& x, int dim, int64_t to) {
  TD_PROPAGATE(x);
  const int64_t from = x.size(dim);
  TD_RETURN_IF_ERROR(CheckShape({from, to + 1}));
  if (from == 0 || to == 0) return Invalid("cannot pool ", from, " elements into ", to);
  const Expr i = Unsqueeze(Iota(x, to), 1), start = FloorDivide(i * from, to);
  return AdaptiveWindows{start, FloorDivide((i + 1) * from + to - 1, to),
                         start + Iota(x, from / to + (from % to == 0 ? 0 : 2))};
}

Expr AdaptiveMean(const Expr& x, int dim, int64_t to) {
  TD_ASSIGN(const AdaptiveWindows windows, AdaptiveWindowsOf(x, dim, to));
  const auto& [start, end, places] = windows;
  const DimMask taps = Bit(x.rank() + dim + 1);
  if (x.size(dim) % to == 0)
    return Mean(Reshape(x, Concatenated({Leading(x.shape(), -dim), places.shape(),
                                         Trailing(x.shape(), -1 - dim)})),
                taps);
  const Expr counts = Reshape(places < end, Concatenated({places.shape(), Dims(-1 - dim, 1)}));
  return Sum(Where(counts, Taps(x, dim, Minimum(places, end - 1)), 0), taps) /
         Along(end - start, dim);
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

template <int kRank>
ExprsOr AdaptiveMaxPool(const Expr& input, const Dims& output_size, bool return_indices) {
  TD_RETURN_IF_ERROR(CheckImages(input, kRank));
  TD_ASSIGN(const Dims sizes, PerDimension(output_size, kRank, 1, "output_size"));
  const Dims image = Trailing(input.shape(), kRank), leading = Leading(input.shape(), kRank);
  Expr maxima = Detached(input),
       places = Expand(Positions(input, ContiguousLayout(image)), input.shape());
  // From the last dimension to the first, so that of equal elements the first wins.
  for (int d = -1; d >= -kRank; --d) {
    TD_ASSIGN(const AdaptiveWindows windows, AdaptiveWindowsOf(maxima, d, sizes[kRank + d]));
    const Expr taps = Minimum(windows.places, windows.end - 1), values = Taps(maxima, d, taps);
    const Expr best = Argmax(values, d);
    places = Squeeze(Gather(Taps(places, d, taps), d, best), d);
    maxima = Squeeze(Gather(values, d, best), d);
  }
  auto flat = [&](const Expr& x, const Dims& tail) {
    return Reshape(x, Concatenated({leading, {Numel(tail)}}));
  };
  const Expr values = Reshape(Gather(flat(input, image), -1, flat(places, sizes)), places.shape());
  return return_indices ? Exprs{values, Contiguous(places)} : Exprs{values};
}

Expr FilterWeight(std::string_view mode, const Expr& distance) {
  if (mode == "linear") return Maximum(1 - distance, 0);
  if (mode == "cubic")
    return Where(distance < 1, CubicWeight(distance, true, -0.5),
                 Where(distance < 2, CubicWeight(distance, false, -0.5), 0));
  const Expr angle = Maximum(distance * std::numbers::pi, 1e-9);
  return Where(distance < 3, Sin(angle) * Sin(angle / 3) * 3 / (angle * angle), 0);
}

// When shrinking, the filter widens to cover all the elements that an output stands for.
Expr Antialiased(const Expr& x, int dim, int64_t size, std::string_view mode, double step) {
  const int64_t from = x.size(dim);
  const double widening = std::max(step, 1.0), reach = widening * (mode == "linear"  ? 1
                                                                   : mode == "cubic" ? 2
                                                                                     : 3);
  const auto width = static_cast<int64_t>(std::min<double>(2 * std::ceil(reach) + 1, from));
  const Expr centres = (Cast(Unsqueeze(Iota(x, size), 1), x.dtype()) + 0.5) * step;
  const Expr places = Maximum(Floor(centres - reach + 0.5), 0) + Iota(x, width);
  const Expr weights =
      Where(places < from, FilterWeight(mode, Abs(places + 0.5 - centres) / widening), 0);
  const Expr total = Sum(weights, Bit(1), true),
             shares = weights / Where(Equal(total, 0), 1, total);
  const Expr values = Taps(x, dim, Cast(Minimum(places, from - 1), DType::kInt64));
  return Sum(values * Reshape(shares, Concatenated({{size, width}, Dims(-1 - dim, 1)})),
             Bit(x.rank() + dim + 1));
}

Expr Resize(const Expr& x, int64_t dim, int64_t size, std::string_view mode, bool align_corners,
            std::optional<Scalar> scale, bool antialias) {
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
  if (mode != "linear" && mode != "cubic" && !(mode == "lanczos" && antialias))
    return WrongValue(
        "mode must be 'nearest', 'nearest-exact', 'linear', 'cubic' or, with antialias, 'lanczos'");
  TD_RETURN_IF_ERROR(CheckFloat(x));
  // As in PyTorch, a linear scale that leaves the size as it is moves nothing.
  if ((mode == "linear" || antialias) && size == from) return Clone(x);
  if (align_corners) step = size > 1 ? (from - 1.0) / (size - 1) : 0;
  return InFullPrecision(x, [&](const Expr& wide) {
    if (antialias) return Antialiased(wide, d, size, mode, step);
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
  ops.Add("adaptive_max_pool1d(input, output_size, return_indices=False) -> ?", &AdaptiveMaxPool<1>, "The maxima of 1-d windows that give the output a size.");
  ops.Add("adaptive_max_pool2d(input, output_size, return_indices=False) -> ?", &AdaptiveMaxPool<2>, "The maxima of 2-d windows that give the output a size.");
  ops.Add("adaptive_max_pool3d(input, output_size, return_indices=False) -> ?", &AdaptiveMaxPool<3>, "The maxima of 3-d windows that give the output a size.");
  ops.Add("resample(input, dim, size, mode='nearest', align_corners=False, scale: Number=None, antialias=False)", &Resize, "Interpolates along one dimension, by 'nearest', 'nearest-exact', 'linear' or 'cubic', or with antialias also by 'lanczos'.");
  // clang-format on
}

}  // namespace tensord
