// The product of a matrix with several vectors. They take turns on a block of the matrix that fits
// in the L1 cache, so only the first waits for memory.
#include <algorithm>
#include <array>
#include <cstdint>

#include "core/cpu/product_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/vector_loops.cc"
#include "hwy/foreach_target.h"

#include "core/cpu/widening-inl.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

constexpr int64_t kBlockBytes = 16 << 10;
// How many columns or rows a block has, where the matrix lies by those.
constexpr int kBlockColumns = 8, kBlockRows = 4;

template <int kColumns, typename Stored, typename T>
HWY_INLINE void AddColumns(const Stored* block, int64_t leading, int64_t rows, const T* in,
                           T* out) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  std::array<hn::Vec<decltype(kTag)>, kColumns> factors;
  for (int c = 0; c < kColumns; ++c) factors[c] = hn::Set(kTag, in[c]);
  auto sums = [&](int64_t i, auto load) HWY_ATTR {
    auto sum = factors[0] * load(block + i);
#pragma GCC unroll 8
    for (int c = 1; c < kColumns; ++c)
      sum = hn::MulAdd(factors[c], load(block + c * leading + i), sum);
    return sum + load(out + i);
  };
  int64_t i = 0;
  for (; i + kLanes <= rows; i += kLanes)
    hn::StoreU(sums(i, [&](const auto* x) HWY_ATTR { return LoadWide(kTag, x); }), kTag, out + i);
  if (const int64_t rest = rows - i; rest > 0) {
    hn::StoreN(sums(i, [&](const auto* x) HWY_ATTR { return LoadWideN(kTag, x, rest); }), kTag,
               out + i, rest);
  }
}

// The rows lie `spacing` rows apart, and so do their sums.
template <int kRows, typename Stored, typename T>
HWY_INLINE void AddRowSums(const Stored* block, int64_t leading, int64_t spacing, int64_t depth,
                           const T* in, T* out) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  using Sums = std::array<hn::Vec<decltype(kTag)>, kRows>;
  Sums even = {}, odd = {};
  const int64_t apart = spacing * leading;
  auto add = [&](Sums& sums, int64_t p, auto load) HWY_ATTR {
    const auto factors = load(in + p);
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r)
      sums[r] = hn::MulAdd(factors, load(block + r * apart + p), sums[r]);
  };
  auto load_whole = [&](const auto* x) HWY_ATTR { return LoadWide(kTag, x); };
  int64_t p = 0;
  for (; p + 2 * kLanes <= depth; p += 2 * kLanes) {
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r)
      hwy::Prefetch(reinterpret_cast<const std::byte*>(block + r * apart + p) + kPrefetchBytes);
    add(even, p, load_whole);
    add(odd, p + kLanes, load_whole);
  }
  for (; p < depth; p += kLanes)
    add(even, p, [&](const auto* x) HWY_ATTR { return LoadWideN(kTag, x, depth - p); });
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) out[r * spacing] += hn::ReduceSum(kTag, even[r] + odd[r]);
}

// Takes the columns from `first` on, `kColumns` at a time, and returns where it stopped.
template <int kColumns, typename Stored, typename T>
HWY_INLINE int64_t TakeColumns(const StoredMatrix& matrix, Extent extent, int64_t first,
                               absl::Span<const VectorPair> pairs) {
  constexpr int64_t kLength = kBlockBytes / sizeof(T) / kBlockColumns;
  for (; first + kColumns <= extent.depth; first += kColumns) {
    for (int64_t at = 0; at < extent.rows; at += kLength) {
      for (const auto& [in, out] : pairs) {
        AddColumns<kColumns>(matrix.LineAt<Stored>(first) + at, matrix.order.leading,
                             std::min(kLength, extent.rows - at), static_cast<const T*>(in) + first,
                             static_cast<T*>(out) + at);
      }
    }
  }
  return first;
}

// Likewise for rows. A core reads memory faster from a few distant places at once than from one.
template <int kRows, typename Stored, typename T>
HWY_INLINE int64_t TakeRows(const StoredMatrix& matrix, Extent extent, int64_t first,
                            absl::Span<const VectorPair> pairs) {
  constexpr int64_t kLength = kBlockBytes / sizeof(T) / kBlockRows;
  const int64_t spacing = (extent.rows - first) / kRows;
  for (int64_t row = first; row < first + spacing; ++row) {
    for (int64_t at = 0; at < extent.depth; at += kLength) {
      for (const auto& [in, out] : pairs) {
        AddRowSums<kRows>(matrix.LineAt<Stored>(row) + at, matrix.order.leading, spacing,
                          std::min(kLength, extent.depth - at), static_cast<const T*>(in) + at,
                          static_cast<T*>(out) + row);
      }
    }
  }
  return first + kRows * spacing;
}

template <typename Stored, typename T>
HWY_NOINLINE HWY_FLATTEN void MultiplyAs(const StoredMatrix& matrix, Extent extent,
                                         absl::Span<const VectorPair> pairs) {
  if (matrix.order.column_major) {
    const int64_t done = TakeColumns<kBlockColumns, Stored, T>(matrix, extent, 0, pairs);
    TakeColumns<1, Stored, T>(matrix, extent, done, pairs);
  } else {
    const int64_t done = TakeRows<kBlockRows, Stored, T>(matrix, extent, 0, pairs);
    TakeRows<1, Stored, T>(matrix, extent, done, pairs);
  }
}

void MultiplyVectorsForTarget(const StoredMatrix& matrix, Extent extent,
                              absl::Span<const VectorPair> pairs) {
  if (matrix.dtype == DType::kFloat64) return MultiplyAs<double, double>(matrix, extent, pairs);
  VisitWidenable(matrix.dtype, [&]<typename Stored>(Stored)
                                   HWY_ATTR { MultiplyAs<Stored, float>(matrix, extent, pairs); });
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(MultiplyVectorsForTarget);

void MultiplyVectors(const StoredMatrix& matrix, Extent extent,
                     absl::Span<const VectorPair> pairs) {
  HWY_DYNAMIC_DISPATCH(MultiplyVectorsForTarget)(matrix, extent, pairs);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
