// The product of a quantized matrix with a few vectors. Only the weights are quantized: the vectors
// stay float32. A group's products are added up first, and then multiplied by its scale.
#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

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

  void Prepare(const float* vector, int64_t /*depth*/) { x = vector; }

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

// Weights of 4 bits. A step loads 64 of them, eight to a lane. Unpacking them in order would take
// more instructions than multiplying them, so the vector is rearranged to suit the weights instead:
// each is masked where it is, and meets an element that has been divided by its place value.
struct Nibbles {
  using Stored = uint8_t;
  static constexpr int kLanes = 8, kPlaces = 8, kStep = kLanes * kPlaces;

  struct alignas(32) Step {
    float factors[kPlaces][kLanes];
    float offset[kLanes];  // Takes away the 8 that was added to each weight.
  };

  void Prepare(const float* vector, int64_t depth) {
    static constexpr std::array kInverse = {1.0F,     0x1p-4F,  0x1p-8F,  0x1p-12F,
                                            0x1p-16F, 0x1p-20F, 0x1p-24F, 1.0F};
    if (depth % kStep != 0) steps[depth / kStep] = {};
    for (int64_t word = 0; word < depth / kPlaces; ++word, vector += kPlaces) {
      Step& step = steps[word / kLanes];
      float sum = 0;
      for (int place = 0; place < kPlaces; ++place) {
        step.factors[place][word % kLanes] = vector[place] * kInverse[place];
        sum += vector[place];
      }
      step.offset[word % kLanes] = -8 * sum;
    }
  }

  template <int kRows>
  HWY_INLINE std::array<float, kRows> RowSums(const uint8_t* row, int64_t apart, int64_t depth,
                                              const RowScales* scales, int log_group) const {
    constexpr hn::FixedTag<float, kLanes> kTag;
    constexpr hn::FixedTag<uint32_t, kLanes> kWords;
    std::array<hn::Vec<decltype(kTag)>, kRows> sums = {};
    auto add = [&](int64_t p, int64_t last, auto load) __attribute__((always_inline)) HWY_ATTR {
      const Step& step = steps[p / kStep];
      std::array<hn::Vec<decltype(kWords)>, kRows> words;
      std::array<hn::Vec<decltype(kTag)>, kRows> parts;
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        hwy::Prefetch(row + r * apart + p / 2 + kPrefetchBytes);
        words[r] = hn::BitCast(kWords, load(row + r * apart + p / 2));
        parts[r] = hn::Load(kTag, step.offset);
      }
#pragma GCC unroll 8
      for (int place = 0; place < kPlaces; ++place) {
#pragma GCC unroll 4
        for (int r = 0; r < kRows; ++r) {
          // The top one would be a sign where it is.
          const auto field = place + 1 < kPlaces
                                 ? hn::And(words[r], hn::Set(kWords, 15U << 4 * place))
                                 : hn::ShiftRight<28>(words[r]);
          const auto whole = hn::BitCast(hn::RebindToSigned<decltype(kWords)>(), field);
          parts[r] =
              hn::MulAdd(hn::ConvertTo(kTag, whole), hn::Load(kTag, step.factors[place]), parts[r]);
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const auto scale = hn::ConcatUpperLower(kTag, hn::Set(kTag, scales[r][last >> log_group]),
                                                hn::Set(kTag, scales[r][p >> log_group]));
        sums[r] = hn::MulAdd(parts[r], scale, sums[r]);
      }
    };
    constexpr hn::FixedTag<uint8_t, kStep / 2> kBytes;
    int64_t p = 0;
    for (; p + kStep <= depth; p += kStep)
      add(p, p + kMinGroup, [&](const uint8_t* at) HWY_ATTR { return hn::LoadU(kBytes, at); });
    if (p < depth) {
      add(p, p, [&](const uint8_t* at) HWY_ATTR {
        return hn::ZeroExtendVector(kBytes, hn::LoadU(hn::Half<decltype(kBytes)>(), at));
      });
    }
    std::array<float, kRows> totals;
    for (int r = 0; r < kRows; ++r) totals[r] = hn::ReduceSum(kTag, sums[r]);
    return totals;
  }

  Step steps[kMaxWidenedLength / kStep];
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
HWY_NOINLINE HWY_FLATTEN void MultiplyAs(const StoredMatrix& matrix, Extent extent,
                                         absl::Span<const VectorPair> pairs) {
  Format vectors[kMaxNarrowVectors];
  for (size_t v = 0; v < pairs.size(); ++v)
    vectors[v].Prepare(static_cast<const float*>(pairs[v].in), extent.depth);
  TakeRows<1>(matrix, extent, TakeRows<kStreams>(matrix, extent, 0, vectors, pairs), vectors,
              pairs);
}

void MultiplyQuantizedForTarget(const StoredMatrix& matrix, Extent extent,
                                absl::Span<const VectorPair> pairs) {
  matrix.dtype == DType::kInt8 ? MultiplyAs<Bytes>(matrix, extent, pairs)
                               : MultiplyAs<Nibbles>(matrix, extent, pairs);
}

#else

void MultiplyQuantizedForTarget(const StoredMatrix& /*matrix*/, Extent /*extent*/,
                                absl::Span<const VectorPair> /*pairs*/) {
  HWY_ABORT("no plan is offered for a quantized product below AVX2");
}

#endif

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(MultiplyQuantizedForTarget);

void MultiplyQuantized(const StoredMatrix& matrix, Extent extent,
                       absl::Span<const VectorPair> pairs) {
  HWY_DYNAMIC_DISPATCH(MultiplyQuantizedForTarget)(matrix, extent, pairs);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
