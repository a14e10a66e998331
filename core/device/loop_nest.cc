#include "core/device/loop_nest.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tensord {
namespace {

bool LiesInside(const Dims& strides, const Dims& others) {
  for (size_t i = 0; i < strides.size(); ++i) {
    const int64_t own = std::abs(strides[i]), other = std::abs(others[i]);
    if (own != 0 && other != 0 && own != other) return own < other;
  }
  return false;
}

bool Continues(const Axis& inner, const Axis& outer) {
  return inner.reduced == outer.reduced &&
         std::equal(inner.strides.begin(), inner.strides.end(), outer.strides.begin(),
                    [&](int64_t near, int64_t far) { return near * inner.size == far; });
}

}  // namespace

LoopNest PlanLoops(absl::Span<const Layout* const> operands, DimMask reduced) {
  const Dims& shape = operands[0]->shape;
  LoopNest axes;
  for (int d = static_cast<int>(shape.size()) - 1; d >= 0; --d) {
    if (shape[d] == 1) continue;
    Axis axis{.size = shape[d], .reduced = (reduced & Bit(d)) != 0};
    for (const Layout* operand : operands) axis.strides.push_back(operand->strides[d]);
    auto place = axes.end();
    while (place != axes.begin() && LiesInside(axis.strides, (place - 1)->strides)) --place;
    axes.insert(place, std::move(axis));
  }
  for (size_t a = 1; a < axes.size();) {
    if (Continues(axes[a - 1], axes[a])) {
      axes[a - 1].size *= axes[a].size;
      axes.erase(axes.begin() + a);
    } else {
      ++a;
    }
  }
  return axes;
}

}  // namespace tensord
