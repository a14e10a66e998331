// The product of a matrix with several vectors. They take turns on a block of the matrix that fits
// in the L1 cache, so only the first waits for memory.
#include <algorithm>
#include <array>
#include <cstdint>

#include "core/cpu/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/vector_loops.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kBlockBytes = 16 << 10;
// How many columns or rows a block has, where the matrix lies by those.
constexpr int kBlockColumns = 8, kBlockRows = 4;

template <int kColumns, typename T>
HWY_INLINE void AddColumns(const T* block, int64_t leading, int64_t rows, const T* in, T* out) {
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
    hn::StoreU(sums(i, [&](const T* x) HWY_ATTR { return hn::LoadU(kTag, x); }), kTag, out + i);
  if (const int64_t rest = rows - i; rest > 0) {
    hn::StoreN(sums(i, [&](const T* x) HWY_ATTR { return hn::LoadN(kTag, x, rest); }), kTag,
               out + i, rest);
  }
}

template <int kRows, typename T>
HWY_INLINE void AddRowSums(const T* block, int64_t leading, int64_t depth, const T* in, T* out) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  using Sums = std::array<hn::Vec<decltype(kTag)>, kRows>;
  Sums even = {}, odd = {};
  auto add = [&](Sums& sums, int64_t p, auto load) HWY_ATTR {
    const auto factors = load(in + p);
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r)
      sums[r] = hn::MulAdd(factors, load(block + r * leading + p), sums[r]);
  };
  auto load_whole = [&](const T* x) HWY_ATTR { return hn::LoadU(kTag, x); };
  int64_t p = 0;
  for (; p + 2 * kLanes <= depth; p += 2 * kLanes) {
    add(even, p, load_whole);
    add(odd, p + kLanes, load_whole);
  }
  for (; p < depth; p += kLanes)
    add(even, p, [&](const T* x) HWY_ATTR { return hn::LoadN(kTag, x, depth - p); });
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) out[r] += hn::ReduceSum(kTag, even[r] + odd[r]);
}

// Takes the next `kLines` rows or columns, from `first` on, and returns where they end.
template <bool kByColumns, int kLines, typename T>
HWY_INLINE int64_t TakeLines(const MatrixLines& matrix, int64_t first,
                             absl::Span<const VectorPair> pairs) {
  constexpr int64_t kLength = kBlockBytes / sizeof(T) / (kByColumns ? kBlockColumns : kBlockRows);
  for (; first + kLines <= matrix.count; first += kLines) {
    for (int64_t at = 0; at < matrix.length; at += kLength) {
      const T* block = static_cast<const T*>(matrix.data) + first * matrix.leading + at;
      const int64_t length = std::min(kLength, matrix.length - at);
      for (const VectorPair& pair : pairs) {
        const T* in = static_cast<const T*>(pair.in);
        T* out = static_cast<T*>(pair.out);
        if constexpr (kByColumns) {
          AddColumns<kLines>(block, matrix.leading, length, in + first, out + at);
        } else {
          AddRowSums<kLines>(block, matrix.leading, length, in + at, out + first);
        }
      }
    }
  }
  return first;
}

template <bool kByColumns, typename T>
HWY_FLATTEN void MultiplyVectors(const MatrixLines& matrix, absl::Span<const VectorPair> pairs) {
  constexpr int kLines = kByColumns ? kBlockColumns : kBlockRows;
  TakeLines<kByColumns, 1, T>(matrix, TakeLines<kByColumns, kLines, T>(matrix, 0, pairs), pairs);
}

VectorLoop FindVectorLoopForTarget(DType dtype, bool by_columns) {
  if (dtype == DType::kFloat32)
    return by_columns ? &MultiplyVectors<true, float> : &MultiplyVectors<false, float>;
  return by_columns ? &MultiplyVectors<true, double> : &MultiplyVectors<false, double>;
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindVectorLoopForTarget);

VectorLoop FindVectorLoop(DType dtype, bool by_columns) {
  return HWY_DYNAMIC_DISPATCH(FindVectorLoopForTarget)(dtype, by_columns);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
