#include "core/ops/shape/restride.h"

#include <algorithm>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// Shifts both layouts to the start of the shortest storage that holds them, and returns its size.
int64_t Tighten(Layout& a, Layout& b) {
  const int64_t start = std::min(a.begin(), b.begin());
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
  const Expr flat = NewFull(values, {size}, 0);
  if (layout.OverlapsItself()) {
    return Scatter(flat, 0, Flatten(Positions(values, layout)), Flatten(summed), Opcode::kAdd);
  }
  return WithWritten(flat, AsStrided(flat, layout), summed);
}

Expr RestrideAlike(const Expr& grad, Layout from, Layout to) {
  TD_PROPAGATE(grad);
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

Expr ZeroAlike(const Expr& grad, Layout whole, Layout region) {
  if (whole.numel() == 0 || region.numel() == 0) return grad;
  const int64_t size = Tighten(whole, region);
  const Expr flat = Spread(grad, whole, size);
  return AsStrided(WithWritten(flat, AsStrided(flat, region), 0), whole);
}

}  // namespace

// Two regions that autograd connects differ in dtype only as complex numbers do from their parts.
Expr Restride(const Expr& grad, const Region& from, const Region& to) {
  if (from.dtype == to.dtype) return RestrideAlike(grad, from.layout, to.layout);
  if (IsComplex(from.dtype))
    return RestrideAlike(ViewAsReal(grad), PartsOf(from.layout), to.layout);
  return FromParts(RestrideAlike(grad, from.layout, PartsOf(to.layout)));
}

Expr ZeroRegion(const Expr& grad, const Region& whole, const Region& part) {
  if (whole.dtype == part.dtype) return ZeroAlike(grad, whole.layout, part.layout);
  if (IsComplex(part.dtype)) return ZeroAlike(grad, whole.layout, PartsOf(part.layout));
  return FromParts(ZeroAlike(ViewAsReal(grad), PartsOf(whole.layout), part.layout));
}

}  // namespace tensord
