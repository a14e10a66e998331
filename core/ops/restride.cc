#include "core/ops/restride.h"

#include <algorithm>

#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/reduction.h"
#include "core/ops/view.h"

namespace tensord {
namespace {

// Shifts both layouts to the start of the shortest storage that holds them, and returns its size.
int64_t Tighten(Layout& a, Layout& b) {
  const int64_t start = std::min(a.offset, b.offset);
  a.offset -= start;
  b.offset -= start;
  return std::max(a.end(), b.end());
}

// A vector of `size` zeros, with each of `values` added at its position in `layout`.
Expr Spread(const Expr& values, Layout layout, int64_t size) {
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.strides[d] == 0) layout.shape[d] = 1;
  }
  const Expr summed = SumTo(values, layout.shape);
  Expr flat = NewFull(values, {size}, 0);
  if (layout.OverlapsItself()) {
    return ScatterAdd(flat, 0, Reshape(Positions(values, layout), {-1}), Reshape(summed, {-1}));
  }
  const Expr written = Assign(AsStrided(flat, layout), summed);
  return written.ok() ? flat : written;
}

}  // namespace

Expr Restride(const Expr& grad, Layout from, Layout to) {
  TD_CHECK(grad);
  const bool shared = to.OverlapsItself();
  if (from == to && !shared) return grad;
  if (from.numel() == 0 || to.numel() == 0) return NewFull(grad, to.shape, 0);
  const int64_t size = Tighten(from, to);
  if (!shared && size == from.numel() && from.IsDense() && grad->layout().strides == from.strides) {
    to.offset += grad->layout().offset;
    return AsStrided(grad, to);
  }
  const Expr flat = Spread(grad, from, size);
  if (!shared) return AsStrided(flat, to);
  return AsStrided(flat, to) / AsStrided(Spread(NewFull(grad, to.shape, 1), to, size), to);
}

Expr ZeroRegion(const Expr& grad, Layout whole, Layout region) {
  if (whole.numel() == 0 || region.numel() == 0) return grad;
  const int64_t size = Tighten(whole, region);
  const Expr flat = Spread(grad, whole, size);
  const Expr cleared = Assign(AsStrided(flat, region), 0);
  return cleared.ok() ? AsStrided(flat, whole) : cleared;
}

}  // namespace tensord
