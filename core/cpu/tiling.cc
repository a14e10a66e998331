#include "core/cpu/tiling.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tensord::cpu {
namespace {

// When operands run in different directions, a nearly square tile uses whole cache lines of each.
constexpr int64_t kTransposedCols = 64;

}  // namespace

Tiling::Tiling(absl::Span<const Layout* const> operands, DimMask reduced, int64_t tile_elements) {
  for (const Layout* operand : operands) offsets_.push_back(operand->offset);
  for (Axis& axis : PlanLoops(operands, reduced)) axes_.push_back({std::move(axis)});
  while (axes_.size() < 2) axes_.push_back({{.strides = Dims(operands.size(), 0)}});

  const int64_t width = ChooseRows(tile_elements);
  axes_[0].step = std::min(cols().size, width);
  axes_[1].step = std::min(rows().size, tile_elements / cols().step);
  for (TiledAxis& axis : axes_) {
    axis.count = axis.size == axis.step ? 1 : CeilDiv(axis.size, axis.step);
    counts_[axis.reduced] *= axis.count;
  }
}

Tile Tiling::At(int64_t kept, int64_t reduced) const {
  Tile tile{rows().step, cols().step, offsets_};
  for (const TiledAxis& axis : axes_) {
    int64_t& rest = axis.reduced ? reduced : kept;
    if (rest == 0) continue;
    const int64_t start = rest % axis.count * axis.step;
    rest /= axis.count;
    for (size_t i = 0; i < offsets_.size(); ++i) tile.offsets[i] += start * axis.strides[i];
    if (&axis == &cols()) tile.cols = std::min(axis.step, axis.size - start);
    if (&axis == &rows()) tile.rows = std::min(axis.step, axis.size - start);
  }
  return tile;
}

int64_t Tiling::AdjacentTiles(int64_t reduced) const {
  if (!reduces_cols() || col_stride(0) != 1 || rows().step != 1) return 0;
  return cols().size / cols().step - reduced % cols().count;
}

bool Tiling::Repeats(int operand) const {
  return std::ranges::all_of(axes_, [&](const Axis& axis) { return axis.strides[operand] == 0; });
}

int64_t Tiling::ChooseRows(int64_t tile_elements) {
  for (size_t operand = 0; operand < offsets_.size(); ++operand) {
    if (std::abs(cols().strides[operand]) <= 1) continue;
    const auto adjacent = std::find_if(axes_.begin() + 1, axes_.end(), [&](const Axis& axis) {
      return axis.strides[operand] == 1;
    });
    if (adjacent == axes_.end()) continue;
    std::rotate(axes_.begin() + 1, adjacent, adjacent + 1);
    return std::max(kTransposedCols, tile_elements / rows().size);
  }
  return tile_elements;
}

}  // namespace tensord::cpu
