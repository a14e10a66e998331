// The product of a quantized matrix with a few vectors. A group's products are added up first, and
// then multiplied by its scale.
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/cpu/product_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/quantized_loops.cc"
#include "hwy/foreach_target.h"

#include "core/cpu/widening-inl.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_AVX2

constexpr int kStreams = 4;  // Rows are taken from this many distant places at once.
constexpr int64_t kMinGroup = StoredMatrix::kMinGroup;
using RowScales = std::array<float, kMaxWidenedLength / kMinGroup>;

// Weights of 8 bits.
struct Bytes {
  using Stored = int8_t;

  void Prepare(const float* vector, int64_t /*depth*/, DType /*dtype*/) { x = vector; }

  template <int kRows>
  HWY_INLINE std::array<float, kRows> RowSums(const int8_t* row, int64_t apart, int64_t depth,
                                              const RowScales* scales, int log_group) const {
    constexpr hn::ScalableTag<float> kTag;
    constexpr int64_t kLanes = hn::MaxLanes(kTag);
    std::array<hn::Vec<decltype(kTag)>, kRows> sums = {};
    for (int64_t p = 0; p < depth; p += kMinGroup) {
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const int8_t* weights = row + r * apart + p;
        hwy::Prefetch(weights + kPrefetchBytes);
        auto part = hn::Mul(LoadWide(kTag, weights), hn::LoadU(kTag, x + p));
#pragma GCC unroll 4
        for (int64_t i = kLanes; i < kMinGroup; i += kLanes)
          part = hn::MulAdd(LoadWide(kTag, weights + i), hn::LoadU(kTag, x + p + i), part);
        sums[r] = hn::MulAdd(part, hn::Set(kTag, scales[r][p >> log_group]), sums[r]);
      }
    }
    std::array<float, kRows> totals;
    for (int r = 0; r < kRows; ++r) totals[r] = hn::ReduceSum(kTag, sums[r]);
    return totals;
  }

  const float* x;
};

// Weights of 4 bits. Turning each into a float would take longer than reading it, so the vector
// becomes int16 instead: each eight of its elements count in a unit of 2^-15 of their largest. That
// is far finer than a 16-bit result is rounded. For a float32 vector, a second pass takes the rest.
//
// A step loads 64 weights, four to an int16, and the vector is rearranged to meet them there.
struct Nibbles {
  using Stored = uint8_t;
  static constexpr int kLanes = 8, kPlaces = 4, kStep = 2 * kPlaces * kLanes;
  static constexpr hn::FixedTag<float, kLanes> kTag{};
  static constexpr hn::FixedTag<int32_t, kLanes> kWords{};

  struct alignas(32) Step {
    int16_t factors[kPlaces][2 * kLanes];
    int32_t offset[kLanes];  // Takes away the 8 that was added to each weight.
    float unit[kLanes];
  };

  // Puts eight elements in a lane, and returns what rounding has left of them.
  static HWY_INLINE hn::Vec<decltype(kTag)> Encode(hn::Vec<decltype(kTag)> x, Step& step,
                                                   int lane) {
    const auto exponents = hn::And(hn::BitCast(kWords, x), hn::Set(kWords, 0x7F800000));
    const auto power = std::bit_cast<float>(hn::ReduceMax(kWords, exponents));
    // Zeros need no unit, and one that is not finite makes the sum NaN.
    const float unit = power < 0x1p-100F ? 0 : std::isinf(power) ? NAN : power * 0x1p-14F;
    const auto whole = hn::Min(hn::NearestInt(hn::Mul(x, hn::Set(kTag, unit > 0 ? 1 / unit : 0))),
                               hn::Set(kWords, INT16_MAX));
    alignas(32) std::array<int32_t, kLanes> counts;
    hn::Store(whole, kWords, counts.data());
    for (int i = 0; i < kLanes; ++i)
      step.factors[i % kPlaces][2 * lane + i / kPlaces] = static_cast<int16_t>(counts[i]);
    step.offset[lane] = -8 * hn::ReduceSum(kWords, whole);
    step.unit[lane] = unit;
    return hn::NegMulAdd(hn::ConvertTo(kTag, whole), hn::Set(kTag, unit), x);
  }

  void Prepare(const float* vector, int64_t depth, DType dtype) {
    passes = dtype == DType::kFloat32 ? 2 : 1;
    for (int pass = 0; pass < passes && depth % kStep != 0; ++pass) steps[pass][depth / kStep] = {};
    for (int64_t p = 0; p < depth; p += kLanes) {
      auto rest = hn::LoadU(kTag, vector + p);
      for (int pass = 0; pass < passes; ++pass)
        rest = Encode(rest, steps[pass][p / kStep], p % kStep / kLanes);
    }
  }

  // The whole sum of each lane's eight products.
  static HWY_INLINE hn::Vec<decltype(kWords)> Dot(auto bytes, const Step& step) {
    constexpr hn::FixedTag<uint16_t, 2 * kLanes> kFields;
    constexpr hn::RebindToSigned<decltype(kFields)> kShorts;
    const auto weights = hn::BitCast(kFields, bytes), low = hn::Set(kFields, 15);
    auto term = [&](auto field, int place) HWY_ATTR {
      return hn::WidenMulPairwiseAdd(kWords, hn::BitCast(kShorts, field),
                                     hn::Load(kShorts, step.factors[place]));
    };
    return (hn::Load(kWords, step.offset) + term(weights & low, 0) +
            term(hn::ShiftRight<4>(weights) & low, 1)) +
           (term(hn::ShiftRight<8>(weights) & low, 2) + term(hn::ShiftRight<12>(weights), 3));
  }

  template <int kRows>
  HWY_INLINE std::array<float, kRows> RowSums(const uint8_t* row, int64_t apart, int64_t depth,
                                              const RowScales* scales, int log_group) const {
    std::array<hn::Vec<decltype(kTag)>, kRows> sums = {};
    // The lower lanes are in the group of weight `p`, and the upper in that of `last`.
    auto add = [&](const Step& step, int64_t p, int64_t last,
                   auto load) __attribute__((always_inline)) HWY_ATTR {
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const uint8_t* weights = row + r * apart + p / 2;
        hwy::Prefetch(weights + kPrefetchBytes);
        const auto scale = hn::ConcatUpperLower(kTag, hn::Set(kTag, scales[r][last >> log_group]),
                                                hn::Set(kTag, scales[r][p >> log_group]));
        sums[r] = hn::MulAdd(hn::ConvertTo(kTag, Dot(load(weights), step)),
                             scale * hn::Load(kTag, step.unit), sums[r]);
      }
    };
    constexpr hn::FixedTag<uint8_t, kStep / 2> kBytes;
    auto load_whole = [&](const uint8_t* at) HWY_ATTR { return hn::LoadU(kBytes, at); };
    auto load_half = [&](const uint8_t* at) HWY_ATTR {
      return hn::ZeroExtendVector(kBytes, hn::LoadU(hn::Half<decltype(kBytes)>(), at));
    };
    for (int pass = 0; pass < passes; ++pass) {
      const Step* step = steps[pass];
      int64_t p = 0;
      for (; p + kStep <= depth; p += kStep) add(*step++, p, p + kMinGroup, load_whole);
      if (p < depth) add(*step, p, p, load_half);
    }
    std::array<float, kRows> totals;
    for (int r = 0; r < kRows; ++r) totals[r] = hn::ReduceSum(kTag, sums[r]);
    return totals;
  }

  int passes;
  Step steps[2][kMaxWidenedLength / kStep];
};

// Takes the rows from `first` on, `kRows` at a time, and returns where it stopped.
template <int kRows, typename Format>
HWY_INLINE int64_t TakeRows(const StoredMatrix& matrix, Extent extent, int64_t first,
                            const Format* vectors, absl::Span<const VectorPair> pairs) {
  const int64_t spacing = (extent.rows - first) / kRows;
  RowScales scales[kRows];
  for (int64_t row = first; row < first + spacing; ++row) {
    for (int r = 0; r < kRows; ++r)
      WidenScales(matrix, row + r * spacing, extent.depth, scales[r].data());
    for (size_t v = 0; v < pairs.size(); ++v) {
      const std::array<float, kRows> sums = vectors[v].template RowSums<kRows>(
          matrix.LineAt<typename Format::Stored>(row), spacing * matrix.order.leading, extent.depth,
          scales, matrix.scales.log_group);
      for (int r = 0; r < kRows; ++r)
        static_cast<float*>(pairs[v].out)[row + r * spacing] += sums[r];
    }
  }
  return first + kRows * spacing;
}

template <typename Format>
HWY_NOINLINE HWY_FLATTEN void MultiplyAs(const StoredMatrix& matrix, Extent extent, DType dtype,
                                         absl::Span<const VectorPair> pairs) {
  Format vectors[kMaxNarrowVectors];
  for (size_t v = 0; v < pairs.size(); ++v)
    vectors[v].Prepare(static_cast<const float*>(pairs[v].in), extent.depth, dtype);
  TakeRows<1>(matrix, extent, TakeRows<kStreams>(matrix, extent, 0, vectors, pairs), vectors,
              pairs);
}

void MultiplyQuantizedForTarget(const StoredMatrix& matrix, Extent extent, DType dtype,
                                absl::Span<const VectorPair> pairs) {
  matrix.dtype == DType::kInt8 ? MultiplyAs<Bytes>(matrix, extent, dtype, pairs)
                               : MultiplyAs<Nibbles>(matrix, extent, dtype, pairs);
}

#else

void MultiplyQuantizedForTarget(const StoredMatrix& /*matrix*/, Extent /*extent*/, DType /*dtype*/,
                                absl::Span<const VectorPair> /*pairs*/) {
  HWY_ABORT("no plan is offered for a quantized product below AVX2");
}

#endif

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(MultiplyQuantizedForTarget);

void MultiplyQuantized(const StoredMatrix& matrix, Extent extent, DType dtype,
                       absl::Span<const VectorPair> pairs) {
  HWY_DYNAMIC_DISPATCH(MultiplyQuantizedForTarget)(matrix, extent, dtype, pairs);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
