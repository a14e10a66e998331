#include "core/ops/shape/restride.h"

#include <algorithm>
#include <optional>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/launcher.h"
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

// Spread, for a layout that overlaps itself. A scatter adds up what falls on one place. This one
// leaves the placing to its output's strides: its only index is a 0, along a dimension of size 1.
Expr Overlaid(const Expr& values, const Layout& layout, int64_t size) {
  auto with_unit_dim = [](const Layout& x) { return Broadcast(x, Concatenated({{1}, x.shape})); };
  auto overlay = [&](const Expr& wide) -> Expr {
    const Layout places = with_unit_dim(layout);
    TD_RETURN_IF_ERROR(
        CheckShape(WithVmapDims(places, wide.dtype(), {}, wide.context().vmap_dims).shape));
    Expr flat = NewFull(wide, {size}, 0);
    const Expr index = Positions(wide, {});
    Launcher launcher(flat, places);
    launcher.Read(index.tensor(), Broadcast({}, places.shape));
    launcher.Read(wide.tensor(), with_unit_dim(wide->layout()));
    launcher.Read(flat.tensor(), places);
    launcher.Run(ScatterKernel{{.dim = 0, .bound = 1}, Opcode::kAdd});
    return flat;
  };
  return WithDerivative(
      {values}, [&] { return InFullPrecision(values, overlay); }, kNothing,
      [layout](const Saved& /*saved*/, const Expr& grad, int /*input*/) {
        const Expr flat = Contiguous(grad);
        return AsStrided(flat,
                         {layout.shape, layout.strides, flat->layout().offset + layout.offset});
      });
}

// A vector of `size` zeros, with each of `values` added at its position in `layout`.
Expr Spread(const Expr& values, Layout layout, int64_t size) {
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.strides[d] == 0) layout.shape[d] = 1;
  }
  const Expr summed = SumTo(values, layout.shape);
  if (layout.OverlapsItself()) return Overlaid(summed, layout, size);
  const Expr flat = NewFull(values, {size}, 0);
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

// A part of a dense region, with both moved to the start of a storage.
struct Nested {
  static std::optional<Nested> Of(const Region& whole, const Region& part) {
    Layout outer = whole.layout, inner = part.layout;
    if (whole.dtype != part.dtype || !outer.IsDense() || inner.numel() == 0 ||
        inner.numel() >= outer.numel() || inner.OverlapsItself() ||
        Tighten(outer, inner) != outer.numel())
      return std::nullopt;
    return Nested{outer, inner};
  }

  Layout whole, part;
};

}  // namespace

// Two regions that autograd connects differ in dtype only as complex numbers do from their parts.
Expr Restride(const Expr& grad, const Region& from, const Region& to) {
  if (from.dtype == to.dtype) return RestrideAlike(grad, from.layout, to.layout);
  if (IsComplex(from.dtype))
    return RestrideAlike(ViewAsReal(grad), PartsOf(from.layout), to.layout);
  return FromParts(RestrideAlike(grad, from.layout, PartsOf(to.layout)));
}

Share ShareOfView(const Expr& grad, const Region& view, const Region& base) {
  const std::optional<Nested> nested = Nested::Of(base, view);
  if (!nested) return Restride(grad, view, base);
  auto add = [grad, part = nested->part](const Expr& sum) {
    return AddInto(AsStrided(sum, part), grad);
  };
  return Patch{Patch::Of::kZeros, grad, add, nested->whole};
}

Share ZeroRegion(const Expr& grad, const Region& whole, const Region& part) {
  if (const std::optional<Nested> nested = Nested::Of(whole, part)) {
    auto zero = [part = nested->part](const Expr& own) { return Assign(AsStrided(own, part), 0); };
    return Patch{Patch::Of::kGrad, grad, zero, nested->whole};
  }
  if (whole.dtype == part.dtype) return ZeroAlike(grad, whole.layout, part.layout);
  if (IsComplex(part.dtype)) return ZeroAlike(grad, whole.layout, PartsOf(part.layout));
  return FromParts(ZeroAlike(ViewAsReal(grad), PartsOf(whole.layout), part.layout));
}

}  // namespace tensord
