#include "core/cpu/tiling.h"

#include <algorithm>
#include <utility>

#include "core/cpu/thread_pool.h"

namespace tensord::cpu {
namespace {

// When operands run in different directions, a nearly square tile uses whole cache lines of each.
constexpr int64_t kTransposedCols = 64;

bool LiesInside(const Dims& strides, const Dims& others) {
  for (size_t i = 0; i < strides.size(); ++i) {
    if (strides[i] != 0 && others[i] != 0 && strides[i] != others[i]) return strides[i] < others[i];
  }
  return false;
}

}  // namespace

Tiling::Tiling(absl::Span<const Layout* const> operands, DimMask reduced) {
  const Dims& shape = operands[0]->shape;
  for (const Layout* operand : operands) offsets_.push_back(operand->offset);
  for (int d = static_cast<int>(shape.size()) - 1; d >= 0; --d) {
    if (shape[d] == 1) continue;
    Axis axis{.size = shape[d], .reduced = (reduced & Bit(d)) != 0};
    for (const Layout* operand : operands) axis.strides.push_back(operand->strides[d]);
    auto place = axes_.end();
    while (place != axes_.begin() && LiesInside(axis.strides, (place - 1)->strides)) --place;
    axes_.insert(place, std::move(axis));
  }
  MergeAxes();
  while (axes_.size() < 2) axes_.push_back({.strides = Dims(operands.size(), 0)});

  const int64_t width = ChooseRows();
  axes_[0].step = std::min(cols().size, width);
  axes_[1].step = std::min(rows().size, kTileElements / cols().step);
  for (Axis& axis : axes_) {
    axis.count = axis.size == axis.step ? 1 : CeilDiv(axis.size, axis.step);
    counts_[axis.reduced] *= axis.count;
  }
}

Tile Tiling::At(int64_t kept, int64_t reduced) const {
  Tile tile{rows().step, cols().step, offsets_};
  for (const Axis& axis : axes_) {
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

void Tiling::MergeAxes() {
  for (size_t a = 1; a < axes_.size();) {
    Axis& inner = axes_[a - 1];
    const Axis& outer = axes_[a];
    if (inner.reduced == outer.reduced &&
        std::equal(inner.strides.begin(), inner.strides.end(), outer.strides.begin(),
                   [&](int64_t near, int64_t far) { return near * inner.size == far; })) {
      inner.size *= outer.size;
      axes_.erase(axes_.begin() + a);
    } else {
      ++a;
    }
  }
}

int64_t Tiling::ChooseRows() {
  for (size_t operand = 0; operand < offsets_.size(); ++operand) {
    if (cols().strides[operand] <= 1) continue;
    const auto adjacent = std::find_if(axes_.begin() + 1, axes_.end(), [&](const Axis& axis) {
      return axis.strides[operand] == 1;
    });
    if (adjacent == axes_.end()) continue;
    std::rotate(axes_.begin() + 1, adjacent, adjacent + 1);
    return std::max(kTransposedCols, kTileElements / rows().size);
  }
  return kTileElements;
}

}  // namespace tensord::cpu
