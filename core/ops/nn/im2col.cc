#include "core/ops/nn/im2col.h"

#include <algorithm>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/launcher.h"
#include "core/ops/shape/restride.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// No product of two such numbers overflows, even when added to a size.
constexpr int64_t kMaxSetting = 1 << 30;

Dims PaddedShape(const Dims& leading, const Stencil& stencil) {
  Dims shape = leading;
  for (int d = 0; d < stencil.rank(); ++d) shape.push_back(stencil.PaddedSize(d));
  return shape;
}

// The input's place in a padded tensor.
Expr Interior(Expr padded, const Stencil& stencil) {
  for (int d = 0; d < stencil.rank(); ++d)
    padded = Slice(padded, d - stencil.rank(), stencil.padding[d], stencil.input[d]);
  return padded;
}

Expr WindowsOf(const Expr& padded, const Stencil& stencil) {
  TD_PROPAGATE(padded);
  const Dims strides = Trailing(padded->layout().strides, stencil.rank());
  Layout layout = {
      Concatenated({Leading(padded.shape(), stencil.rank()), stencil.kernel, stencil.output}),
      Leading(padded->layout().strides, stencil.rank()), padded->layout().offset};
  TD_RETURN_IF_ERROR(CheckShape(layout.shape));
  for (int d = 0; d < stencil.rank(); ++d)
    layout.strides.push_back(stencil.kernel[d] > 1 ? strides[d] * stencil.dilation[d] : 0);
  for (int d = 0; d < stencil.rank(); ++d)
    layout.strides.push_back(stencil.output[d] > 1 ? strides[d] * stencil.stride[d] : 0);
  return AsStrided(padded, std::move(layout));
}

bool Overlaps(const Stencil& stencil) {
  for (int d = 0; d < stencil.rank(); ++d) {
    if (stencil.output[d] > 1 && (stencil.kernel[d] - 1) * stencil.dilation[d] >= stencil.stride[d])
      return true;
  }
  return false;
}

Expr Fold(const Expr& taps, const Stencil& stencil) {
  const Expr sums =
      NewFull(taps, PaddedShape(Leading(taps.shape(), 2 * stencil.rank()), stencil), 0);
  const Expr windows = WindowsOf(sums, stencil);
  TD_PROPAGATE(windows);
  if (!Overlaps(stencil)) {
    CopyInto(sums, windows->layout(), taps.tensor());
    return Interior(sums, stencil);
  }
  if (stencil.taps() > kFewTaps)
    return Interior(Restride(taps, windows->region(), sums->region()), stencil);
  for (int64_t tap = 0; tap < stencil.taps(); ++tap) {
    const Expr place = Tap(windows, stencil, tap), sum = place + Tap(taps, stencil, tap);
    TD_PROPAGATE(sum);
    CopyInto(sums, place->layout(), sum.tensor());
  }
  return Interior(sums, stencil);
}

}  // namespace

absl::StatusOr<Dims> PerDimension(const Dims& given, int rank, int64_t least,
                                  std::string_view name) {
  if (given.size() != 1 && std::ssize(given) != rank)
    return Invalid(name, " must be one number, or one for each of ", rank, " dimensions, not ",
                   Show(given));
  if (std::ranges::any_of(given, [&](int64_t n) { return n < least || n > kMaxSetting; }))
    return Invalid(name, " must be from ", least, " to 2^30, not ", Show(given));
  return given.size() == 1 ? Dims(rank, given[0]) : given;
}

absl::StatusOr<Stencil> StencilOver(const Dims& input, const Dims& kernel, const Dims& stride,
                                    const Dims& padding, const Dims& dilation, bool ceil_mode) {
  Stencil s = {input};
  const int rank = std::ssize(input);
  TD_ASSIGN(s.kernel, PerDimension(kernel, rank, 1, "the kernel size"));
  TD_ASSIGN(s.stride, PerDimension(stride, rank, 1, "stride"));
  TD_ASSIGN(s.padding, PerDimension(padding, rank, 0, "padding"));
  TD_ASSIGN(s.dilation, PerDimension(dilation, rank, 1, "dilation"));
  TD_RETURN_IF_ERROR(CheckShape(s.kernel));
  for (int d = 0; d < rank; ++d) {
    const int64_t room = input[d] + 2 * s.padding[d] - (s.kernel[d] - 1) * s.dilation[d] - 1 +
                         (ceil_mode ? s.stride[d] - 1 : 0);
    if (room < 0 || input[d] == 0) {
      return Invalid("a kernel of size ", Show(s.kernel), " and dilation ", Show(s.dilation),
                     " does not fit in an input of size ", Show(input), " with padding ",
                     Show(s.padding));
    }
    // No window starts after the input.
    const int64_t last = room / s.stride[d];
    s.output.push_back(last + (!ceil_mode || last * s.stride[d] < input[d] + s.padding[d]));
  }
  TD_RETURN_IF_ERROR(CheckShape(s.output));
  return s;
}

Expr Unfolded(const Expr& x, const Stencil& stencil, Scalar fill) {
  auto unfold = [&]() -> Expr {
    const Dims shape = PaddedShape(Leading(x.shape(), stencil.rank()), stencil);
    if (shape == x.shape()) return WindowsOf(x, stencil);
    const Expr padded = NewFull(x, shape, fill), interior = Interior(padded, stencil);
    TD_PROPAGATE(interior);
    CopyInto(padded, interior->layout(), x.tensor());
    return WindowsOf(padded, stencil);
  };
  return WithDerivative({x}, unfold, kNothing,
                        [=](const Saved& /*saved*/, const Expr& grad, int /*input*/) {
                          return Folded(grad, stencil);
                        });
}

Expr Folded(const Expr& taps, const Stencil& stencil) {
  auto fold = [&] {
    return Contiguous(InFullPrecision(taps, [&](const Expr& wide) { return Fold(wide, stencil); }));
  };
  return WithDerivative({taps}, fold, kNothing,
                        [=](const Saved& /*saved*/, const Expr& grad, int /*input*/) {
                          return Unfolded(grad, stencil);
                        });
}

Expr Tap(const Expr& unfolded, const Stencil& stencil, int64_t tap) {
  Expr view = unfolded;
  for (int d = stencil.rank() - 1; d >= 0; tap /= stencil.kernel[d--])
    view = Select(view, -1 - stencil.rank(), tap % stencil.kernel[d]);
  return view;
}

}  // namespace tensord
