// Fourier transforms. All come down to the complex one along the last dimension.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using MaybeNorm = std::optional<std::string_view>;

// The CPU's library counts in 32 bits, and Bluestein's method pads to four times the length.
constexpr int64_t kMaxLength = int64_t{1} << 28;
// That library takes time in proportion to each prime factor of the length.
constexpr int64_t kLargestFastFactor = 61;

Expr Transform(const Expr& x, bool inverse);

bool HasOnlySmallFactors(int64_t length) {
  for (int64_t factor = 2; factor <= kLargestFastFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// Bluestein's method: the transform is a convolution with a chirp, which may have any length.
Expr ByConvolution(const Expr& x, bool inverse) {
  const int64_t n = x.size(-1), padded = std::bit_ceil<uint64_t>(2 * n - 1);
  const Expr k = Iota(x, n), angle = Cast(Remainder(k * k, 2 * n), DType::kFloat64) *
                                     ((inverse ? 1 : -1) * std::numbers::pi / n);
  const Expr chirp = Cast(MakeComplex(Cos(angle), Sin(angle)), x.dtype());
  const Expr filter =
      Conj(Cat({Pad(chirp, 0, padded - 2 * n + 1), Reversed(Slice(chirp, 0, 1, n - 1), 0)}, 0));
  const Expr product =
      Transform(Pad(x * chirp, 0, padded - n), false) * (Transform(filter, false) / padded);
  return Slice(Transform(product, true), -1, 0, n) * chirp;
}

// Unscaled, so that each direction is the other's adjoint.
Expr Transform(const Expr& x, bool inverse) {
  auto compute = [&]() -> Expr {
    if (x->device().is_host() && !HasOnlySmallFactors(x.size(-1))) return ByConvolution(x, inverse);
    const Expr rows = AsRows(x, x.dtype());
    TD_PROPAGATE(rows);
    if (x.size(-1) == 1) return Packed(rows);
    Expr output = Allocate(x.context(), x->device(), x.dtype(), x.shape());
    TD_PROPAGATE(output);
    Launcher launcher(output);
    launcher.Read(rows.tensor(), rows->layout());
    TD_RETURN_IF_ERROR(launcher.RunWithScratch(FourierKernel{inverse}));
    return output;
  };
  return WithDerivative({x}, compute, kNothing,
                        [=](const Saved& /*saved*/, const Expr& grad, int /*input*/) {
                          return Transform(grad, !inverse);
                        });
}

// Whether the input or the output is real, in which case the other is half of a Hermitian signal.
enum class Side { kNeither, kInput, kOutput };

template <bool kInverse, Side kReal>
Expr Along(const Expr& input, std::optional<int64_t> size, int64_t dim, MaybeNorm norm) {
  TD_PROPAGATE(input);
  if (input.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to transform");
  TD_ASSIGN(const int d, WrapDim(dim, input.rank()));
  if (norm && norm != "backward" && norm != "forward" && norm != "ortho")
    return Invalid("norm must be 'backward', 'forward' or 'ortho'");
  if (kReal == Side::kInput && IsComplex(input.dtype()))
    return Invalid("needs a real input, not ", input.dtype());
  const int64_t given = input.size(d),
                n = size.value_or(kReal == Side::kOutput ? 2 * (given - 1) : given),
                half = n / 2 + 1;
  if (n < 1 || n > kMaxLength) return Invalid("a transform takes from 1 to 2^28 points, not ", n);
  const DType dtype =
      ComplexOf(IsInexact(input.dtype()) ? input.dtype() : input.context().default_dtype);
  Expr x = Cast(MoveDim(input, d, -1), dtype);
  if (const int64_t wanted = kReal == Side::kOutput ? half : n; wanted != given)
    x = Pad(x, 0, wanted - given);
  if (kReal == Side::kOutput) x = Cat({x, Conj(Reversed(Slice(x, -1, 1, n - half), -1))}, -1);
  x = Transform(x, kInverse);
  if (kReal != Side::kNeither) x = kReal == Side::kInput ? Slice(x, -1, 0, half) : Real(x);
  const double scale = norm == "ortho" ? std::sqrt(n) : (norm == "forward") != kInverse ? n : 1;
  return Contiguous(MoveDim(scale == 1 ? x : x / scale, -1, d));
}

// The last of the dimensions is the one that is halved.
template <bool kInverse, Side kReal, int kDefaultCount = 0>
Expr Across(const Expr& input, const MaybeDims& sizes, const MaybeDims& given, MaybeNorm norm) {
  Dims dims(kDefaultCount > 0 ? kDefaultCount : sizes ? sizes->size() : input.rank());
  std::iota(dims.begin(), dims.end(), -std::ssize(dims));
  if (given) dims = *given;
  TD_RETURN_IF_ERROR(WrapDims(dims, input.rank()).status());
  if (sizes && sizes->size() != dims.size())
    return Invalid("sizes ", Show(*sizes), " and dimensions ", Show(dims), " differ in length");
  if (dims.empty())
    return kReal == Side::kNeither ? Cast(Clone(input), ComplexOf(input.dtype()))
                                   : Invalid("needs a dimension to transform");
  auto size = [&](size_t i) {
    return sizes && (*sizes)[i] != -1 ? std::optional((*sizes)[i]) : std::nullopt;
  };
  auto last = [&](const Expr& x) {
    return Along<kInverse, kReal>(x, size(dims.size() - 1), dims.back(), norm);
  };
  Expr x = kReal == Side::kOutput ? input : last(input);
  for (size_t i = 0; i + 1 < dims.size(); ++i)
    x = Along<kInverse, Side::kNeither>(x, size(i), dims[i], norm);
  return kReal == Side::kOutput ? last(x) : x;
}

template <bool kHalf>
Expr Frequencies(Context& context, int64_t n, Scalar spacing, MaybeDType dtype,
                 MaybeDevice device) {
  if (n < 0 || n > kMaxElements) return Invalid("n cannot be ", n);
  const DType result = dtype.value_or(context.default_dtype);
  if (!IsInexact(result)) return Invalid("needs a floating-point dtype, not ", result);
  const Expr k = Iota(Blank(context, {0}, result, device), kHalf ? n / 2 + 1 : n);
  return Cast(Cast(kHalf ? k : Where(k < (n + 1) / 2, k, k - n), DType::kFloat64) /
                  (n * spacing.As<double>()),
              result);
}

template <int kDirection>
Expr Shift(const Expr& input, const MaybeDims& dim) {
  TD_ASSIGN(const DimMask dims, Chosen(input, dim));
  Expr x = input.rank() == 0 ? Clone(input) : input;
  for (int d = 0; d < input.rank(); ++d) {
    if (dims & Bit(d)) x = Roll(x, kDirection * (input.size(d) / 2), d);
  }
  return x;
}

}  // namespace

void AddFftOps(OpList& ops) {
  using Side::kInput, Side::kNeither;
  // clang-format off
  ops.Add("fft_fft(input, n=None, dim=-1, norm=None)", &Along<false, kNeither>, "The discrete Fourier transform along a dimension.");
  ops.Add("fft_ifft(input, n=None, dim=-1, norm=None)", &Along<true, kNeither>, "The inverse of fft.");
  ops.Add("fft_rfft(input, n=None, dim=-1, norm=None)", &Along<false, kInput>, "The transform of a real signal, without the negative frequencies.");
  ops.Add("fft_irfft(input, n=None, dim=-1, norm=None)", &Along<true, Side::kOutput>, "The inverse of rfft.");
  ops.Add("fft_hfft(input, n=None, dim=-1, norm=None)", &Along<false, Side::kOutput>, "The real transform of a Hermitian signal, given its first half.");
  ops.Add("fft_ihfft(input, n=None, dim=-1, norm=None)", &Along<true, kInput>, "The inverse of hfft.");
  ops.Add("fft_fftn(input, s=None, dim=None, norm=None)", &Across<false, kNeither>, "fft along several dimensions, by default all.");
  ops.Add("fft_ifftn(input, s=None, dim=None, norm=None)", &Across<true, kNeither>, "The inverse of fftn.");
  ops.Add("fft_rfftn(input, s=None, dim=None, norm=None)", &Across<false, kInput>, "fftn of a real signal, halved along the last dimension.");
  ops.Add("fft_irfftn(input, s=None, dim=None, norm=None)", &Across<true, Side::kOutput>, "The inverse of rfftn.");
  ops.Add("fft_fft2(input, s=None, dim=None, norm=None)", &Across<false, kNeither, 2>, "fftn, by default along the last two dimensions.");
  ops.Add("fft_ifft2(input, s=None, dim=None, norm=None)", &Across<true, kNeither, 2>, "The inverse of fft2.");
  ops.Add("fft_rfft2(input, s=None, dim=None, norm=None)", &Across<false, kInput, 2>, "rfftn, by default along the last two dimensions.");
  ops.Add("fft_irfft2(input, s=None, dim=None, norm=None)", &Across<true, Side::kOutput, 2>, "The inverse of rfft2.");
  ops.Add("fft_fftfreq(n, d=1.0, *, dtype=None, device=None)", &Frequencies<false>, "The frequencies of fft, for samples d apart.").MakesLeaf();
  ops.Add("fft_rfftfreq(n, d=1.0, *, dtype=None, device=None)", &Frequencies<true>, "The frequencies of rfft.").MakesLeaf();
  ops.Add("fft_fftshift(input, dim=None)", &Shift<1>, "Moves the zero frequency to the middle.");
  ops.Add("fft_ifftshift(input, dim=None)", &Shift<-1>, "The inverse of fftshift.");
  // clang-format on
}

}  // namespace tensord
