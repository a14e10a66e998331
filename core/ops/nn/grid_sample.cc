// Samples images or volumes at the places that a grid gives.
#include <string_view>
#include <vector>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/nn/interpolation.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// One of the elements from which a sample is interpolated.
struct Tap {
  Expr place, weight, is_inside;
};

// One dimension of the input.
struct GridAxis {
  int64_t size;
  std::string_view padding;
  bool align_corners;

  // A place outside becomes the one that stands in for it. At a border, the slope is 0.
  Expr Padded(Expr x) const {
    if (padding == "zeros") return x;
    const double low = align_corners ? 0 : -0.5, span = align_corners ? size - 1 : size;
    if (padding == "reflection" && span > 0) {
      const Expr distance = Where(x < low, low - x, x - low), rest = Remainder(distance, 2 * span);
      x = Where(rest < span, rest, 2 * span - rest) + low;
    }
    return Where(x <= 0, 0, Where(x >= size - 1, size - 1, x));
  }

  Tap At(const Expr& place, const Expr& weight) const {
    const Expr is_inside = (place >= 0) & (place <= size - 1);
    return {Cast(Where(is_inside, Detached(place), 0), DType::kInt64), weight, is_inside};
  }

  // `unit` runs from -1 to 1.
  std::vector<Tap> TapsFor(const Expr& unit, std::string_view mode) const {
    const Expr scaled = align_corners ? (unit + 1) / 2 * (size - 1) : ((unit + 1) * size - 1) / 2;
    const Expr x = mode == "bicubic" ? scaled : Padded(scaled), below = Floor(x), t = x - below;
    if (mode == "nearest") return {At(Round(x), x * 0 + 1)};
    if (mode == "bilinear") return {At(below, 1 - t), At(below + 1, t)};
    return {At(Padded(below - 1), CubicWeight(t + 1, false)),
            At(Padded(below), CubicWeight(t, true)),
            At(Padded(below + 1), CubicWeight(1 - t, true)),
            At(Padded(below + 2), CubicWeight(2 - t, false))};
  }
};

Expr GridSample(const Expr& input, const Expr& grid, std::string_view mode,
                std::string_view padding, bool align_corners) {
  TD_RETURN_IF_ERROR(CheckFloat(input));
  const int rank = input.rank() - 2;
  if ((rank != 2 && rank != 3) || grid.rank() != input.rank() || grid.size(0) != input.size(0) ||
      grid.size(-1) != rank || grid.dtype() != input.dtype() ||
      Numel(Trailing(input.shape(), rank)) == 0) {
    return Invalid("cannot sample a ", input.dtype(), " input of shape ", Show(input.shape()),
                   " with a ", grid.dtype(), " grid of shape ", Show(grid.shape()));
  }
  if (mode != "bilinear" && mode != "nearest" && mode != "bicubic")
    return WrongValue("mode must be 'bilinear', 'nearest' or 'bicubic'");
  if (padding != "zeros" && padding != "border" && padding != "reflection")
    return WrongValue("padding_mode must be 'zeros', 'border' or 'reflection'");

  const Dims output(grid.shape().begin() + 1, grid.shape().end() - 1),
      channels = Leading(input.shape(), rank);
  const Expr points = Reshape(Wide(grid), {input.size(0), 1, Numel(output), rank});
  // The grid names the last dimension first.
  std::vector<Tap> taps;
  for (int d = 0; d < rank; ++d) {
    const GridAxis axis = {input.size(d + 2), padding, align_corners};
    std::vector<Tap> inner = axis.TapsFor(Select(points, -1, rank - 1 - d), mode), both;
    for (const Tap& a : taps) {
      for (const Tap& b : inner)
        both.push_back(
            {a.place * axis.size + b.place, a.weight * b.weight, a.is_inside & b.is_inside});
    }
    taps = d == 0 ? inner : both;
  }
  const Expr flat =
      Reshape(Wide(input), Concatenated({channels, {Numel(Trailing(input.shape(), rank))}}));
  Expr sum = 0;
  for (const auto& [place, weight, is_inside] : taps)
    sum =
        sum + Where(is_inside, Gather(flat, 2, Expand(place, Concatenated({channels, {-1}}))), 0) *
                  weight;
  return Cast(Reshape(sum, Concatenated({channels, output})), input.dtype());
}

}  // namespace

void AddGridSampleOps(OpList& ops) {
  // clang-format off
  ops.Add("grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=False)", &GridSample, "Interpolates images or volumes at a grid's points, whose coordinates run from -1 to 1.");
  // clang-format on
}

}  // namespace tensord
