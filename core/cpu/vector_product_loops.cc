// The float32 product of a vector and a matrix whose rows lie along the output, for AVX2 and
// AVX-512. It goes at the speed at which the matrix is read, as long as the sums stay in the L1
// cache.
#include <algorithm>
#include <array>
#include <cstdint>

#include "core/cpu/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/vector_product_loops.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_AVX2

namespace hn = hwy::HWY_NAMESPACE;

// The matrix is cut into bands, and a row of each is read at once. A stretch of each of those and
// of the sums takes one of the eight ways of the L1 cache.
constexpr int64_t kBands = 6, kMaxStretch = 1024;
// The rest of a row is read before many more, as the processor has begun to fetch it.
constexpr int64_t kRowsPerPass = 4;

// Adds columns of `rows`, times their factors, to `sums`. Goes on from `j` in steps of `kVectors`
// vectors, and returns where it stopped.
template <int kVectors, int kLanes, size_t kHeight>
HWY_INLINE int64_t AddColumns(std::array<float, kHeight> factors, Factors rows,
                              float* HWY_RESTRICT sums, int64_t j, int64_t end) {
  constexpr hn::CappedTag<float, kLanes> kTag;
  constexpr int64_t kStep = int64_t{kVectors} * kLanes;
  for (; j + kStep <= end; j += kStep) {
    std::array<hn::Vec<decltype(kTag)>, kVectors> parts;
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) parts[v] = hn::LoadU(kTag, sums + j + v * kLanes);
#pragma GCC unroll 6
    for (size_t i = 0; i < kHeight; ++i) {
      const float* const row = rows.data + i * rows.row_stride + j;
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v)
        parts[v] =
            hn::MulAdd(hn::Set(kTag, factors[i]), hn::LoadU(kTag, row + v * kLanes), parts[v]);
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) hn::StoreU(parts[v], kTag, sums + j + v * kLanes);
  }
  return j;
}

// Takes the first row of each of `kHeight` bands. Wider vectors than these would be slower.
template <size_t kHeight>
HWY_INLINE void AddRows(Factors a, Factors b, int64_t band, float* sums, int64_t j, int64_t end) {
  std::array<float, kHeight> factors;
  for (size_t i = 0; i < kHeight; ++i) factors[i] = a.data[i * band * a.col_stride];
  b.row_stride *= band;
  j = AddColumns<4, 8>(factors, b, sums, j, end);
  j = AddColumns<1, 8>(factors, b, sums, j, end);
  AddColumns<1, 1>(factors, b, sums, j, end);
}

void MultiplyVector(Factors a, Factors b, Sums c, int64_t n, int64_t k) {
  if (!c.accumulate) std::fill_n(c.data, n, 0.0F);
  const int64_t band = k / kBands;
  const int64_t stretch = hwy::RoundUpTo(hwy::DivCeil(n, hwy::DivCeil(n, kMaxStretch)), 32);
  for (int64_t top = 0; top < band; top += kRowsPerPass) {
    for (int64_t j = 0; j < n; j += stretch) {
      for (int64_t p = top; p < std::min(band, top + kRowsPerPass); ++p)
        AddRows<kBands>(a.From(0, p), b.From(p, 0), band, c.data, j, std::min(n, j + stretch));
    }
  }
  for (int64_t p = band * kBands; p < k; ++p)
    AddRows<1>(a.From(0, p), b.From(p, 0), 1, c.data, 0, n);
}

VectorProduct FindVectorProductForTarget() { return &MultiplyVector; }

#else

VectorProduct FindVectorProductForTarget() { return nullptr; }

#endif

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindVectorProductForTarget);

VectorProduct FindVectorProduct() { return HWY_DYNAMIC_DISPATCH(FindVectorProductForTarget)(); }

}  // namespace tensord::cpu
#endif  // HWY_ONCE
