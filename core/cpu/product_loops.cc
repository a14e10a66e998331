// The float32 product for AVX2 and AVX-512. At the sizes that networks have, BLAS spends up to a
// fifth of its time on clearing the output and rearranging the operands. This clears nothing, and
// rearranges less. A narrow operand is widened on the way, a few lines at a time.
#include <algorithm>
#include <array>
#include <cstdint>

#include "core/cpu/product_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/product_loops.cc"
#include "hwy/foreach_target.h"

#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_AVX2

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kWideTag;
constexpr int64_t kWideLanes = hn::MaxLanes(kWideTag);
// The operands are packed eight elements at a time.
constexpr int64_t kLanes = 8;
constexpr hn::FixedTag<float, kLanes> kTag;
using Vector = hn::Vec<decltype(kTag)>;

// The sums for this many rows and vectors take three quarters of the registers.
constexpr int64_t kRows = kProductRows, kVectors = HWY_REGISTERS / 8;
constexpr int64_t kCols = kVectors * kWideLanes;
// A strip of the left operand this deep stays in the L1 cache, and a block of the right in the L2,
// which is twice as large on most processors with AVX-512.
constexpr int64_t kDepth = 32 * kWideLanes;
// A transposed left operand is copied this many strips at a time, to use whole cache lines.
constexpr int64_t kStrips = 8, kStripRoom = kRows * kDepth + 2 * kLanes;
constexpr int64_t kLineFloats = kLineBytes / sizeof(float), kStepsPerPrefetch = 32;
// Rows that lie a multiple of this apart would evict each other from the L1 cache, so they are
// copied. With AVX-512 a strip is read a quarter as often, and the copy costs more than it saves.
constexpr int64_t kClashingStride = 512;
// With AVX2 and every side this long, the blocks of BLAS suit the caches better.
constexpr int64_t kMinBlasSide = 1536;

// A float32 operand. One of its strides is 1.
struct Factors {
  const float* data;
  int64_t row_stride, col_stride;

  Factors From(int64_t row, int64_t col) const {
    return {data + row * row_stride + col * col_stride, row_stride, col_stride};
  }
};

// With no data, if the matrix has to be widened first.
Factors InPlace(const StoredMatrix& x) {
  if (x.dtype != DType::kFloat32) return {};
  return x.order.column_major ? Factors{x.LineAt<float>(0), 1, x.order.leading}
                              : Factors{x.LineAt<float>(0), x.order.leading, 1};
}

// The rows of each operand to prefetch while a panel is multiplied. They are as wide as the panel.
struct Upcoming {
  struct Rows {
    const float* data;
    int64_t stride;
  } a, b;
};

// Multiplies a strip of `kHeight` rows by `kWidth` vectors of a panel. Only `cols` columns count.
template <int kHeight, int kWidth>
HWY_INLINE void MultiplyPanel(Factors a, const float* HWY_RESTRICT panel, int64_t depth, Sums c,
                              int64_t cols, Upcoming next) {
  hn::Vec<decltype(kWideTag)> sums[kHeight][kWidth] = {}, row[kWidth];
  auto advance = [&](int64_t steps) __attribute__((always_inline)) HWY_ATTR {
#pragma GCC unroll 4
    for (int64_t p = 0; p < steps; ++p, a.data += a.col_stride, panel += kCols) {
#pragma GCC unroll 4
      for (int v = 0; v < kWidth; ++v) row[v] = hn::Load(kWideTag, panel + v * kWideLanes);
#pragma GCC unroll 6
      for (int i = 0; i < kHeight; ++i) {
        const auto factor = hn::Set(kWideTag, a.data[i * a.row_stride]);
#pragma GCC unroll 4
        for (int v = 0; v < kWidth; ++v) sums[i][v] = hn::MulAdd(factor, row[v], sums[i][v]);
      }
    }
  };
  // Asking for more than a few lines at a time would stall the arithmetic.
#pragma GCC unroll 1
  for (int i = 0; i < kHeight; ++i) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < kWidth * kWideLanes; j += kLineFloats) {
      hwy::Prefetch(c.From(i, j).data);
      hwy::Prefetch(next.a.data + i * next.a.stride + j);
      __builtin_prefetch(next.b.data + i * next.b.stride + j, 0, 2);
    }
    if (depth < kStepsPerPrefetch) continue;
    advance(kStepsPerPrefetch);
    depth -= kStepsPerPrefetch;
  }
  advance(depth);
#pragma GCC unroll 6
  for (int i = 0; i < kHeight; ++i) {
#pragma GCC unroll 4
    for (int v = 0; v < kWidth; ++v) {
      float* const part = c.From(i, v * kWideLanes).data;
      const int64_t count = cols - v * kWideLanes;
      auto sum = sums[i][v];
      if (HWY_LIKELY(count >= kWideLanes)) {
        if (c.accumulate) sum = hn::Add(sum, hn::LoadU(kWideTag, part));
        hn::StoreU(sum, kWideTag, part);
      } else {
        if (c.accumulate) sum = hn::Add(sum, hn::LoadN(kWideTag, part, count));
        hn::StoreN(sum, kWideTag, part, count);
      }
    }
  }
}

// Takes no more vectors than `cols` needs.
template <int kHeight, int kWidth = kVectors>
HWY_INLINE void MultiplyColumns(Factors a, const float* panel, int64_t depth, Sums c, int64_t cols,
                                Upcoming next) {
  if constexpr (kWidth > 1) {
    if (HWY_UNLIKELY(cols <= (kWidth - 1) * kWideLanes))
      return MultiplyColumns<kHeight, kWidth - 1>(a, panel, depth, c, cols, next);
  }
  MultiplyPanel<kHeight, kWidth>(a, panel, depth, c, cols, next);
}

// The panels are taken in one call, because passing the operands to a function would wait for the
// previous panel's stores.
template <int kHeight>
void MultiplyStrip(Factors a, const float* panels, int64_t depth, Sums c, int64_t n,
                   Upcoming next) {
  for (int64_t j = 0; j < n; j += kCols, next.a.data += kCols, next.b.data += kCols)
    MultiplyColumns<kHeight>(a, panels + j * kDepth, depth, c.From(0, j), n - j, next);
}

constexpr std::array kStripLoops = {&MultiplyStrip<1>, &MultiplyStrip<2>, &MultiplyStrip<3>,
                                    &MultiplyStrip<4>, &MultiplyStrip<5>, &MultiplyStrip<6>};

// Zeros stand in for what lies beyond `count`.
HWY_INLINE Vector LoadUpTo(const float* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::LoadU(kTag, from);
  return count > 0 ? hn::LoadN(kTag, from, count) : hn::Zero(kTag);
}

// Transposes each quarter within its 128 bits, and then swaps two of the quarters.
HWY_INLINE void Transpose(std::array<Vector, kLanes>& square) {
  std::array<Vector, kLanes> pairs;
  for (int round = 0; round < 2; ++round) {
    for (int half : {0, 4}) {
      for (int i = 0; i < 2; ++i) {
        pairs[half + 2 * i] = hn::InterleaveLower(kTag, square[half + i], square[half + i + 2]);
        pairs[half + 2 * i + 1] = hn::InterleaveUpper(kTag, square[half + i], square[half + i + 2]);
      }
    }
    square = pairs;
  }
  for (int i = 0; i < 4; ++i) {
    square[i] = hn::ConcatLowerLower(kTag, pairs[4 + i], pairs[i]);
    square[4 + i] = hn::ConcatUpperUpper(kTag, pairs[4 + i], pairs[i]);
  }
}

// Each panel is kDepth rows of kCols adjacent elements.
HWY_FLATTEN void PackPanels(Factors b, int64_t depth, int64_t cols, float* HWY_RESTRICT panels) {
  const int64_t width = hwy::RoundUpTo(cols, kWideLanes);
  auto place = [&](int64_t p, int64_t j) {
    return panels + (j / kCols * kDepth + p) * kCols + j % kCols;
  };
  if (b.col_stride == 1) {
    for (int64_t top = 0; top < depth; top += kLanes) {
      for (int64_t j = 0; j < width; j += kLanes) {
        for (int64_t p = top; p < std::min(depth, top + kLanes); ++p) {
          if (j % kLineFloats == 0) hwy::Prefetch(b.From(p + 2 * kLanes, j).data);
          hn::Store(LoadUpTo(b.From(p, j).data, cols - j), kTag, place(p, j));
        }
      }
    }
    return;
  }
  for (int64_t j = 0; j < width; j += kLanes) {
    for (int64_t p = 0; p < depth; p += kLanes) {
      std::array<Vector, kLanes> square;
      for (int i = 0; i < kLanes; ++i)
        square[i] = LoadUpTo(b.From(p, j + i).data, j + i < cols ? depth - p : 0);
      Transpose(square);
      for (int i = 0; i < kLanes; ++i) hn::Store(square[i], kTag, place(p + i, j));
    }
  }
}

void WidenPanels(const StoredMatrix& b, int64_t depth, int64_t cols, float* panels) {
  HWY_ALIGN float lines[kWideLanes * kDepth];
  static_assert(kDepth >= kProductCols);
  if (b.order.column_major) {
    for (int64_t j = 0; j < cols; j += kWideLanes) {
      const int64_t count = std::min(kWideLanes, cols - j);
      WidenLines(b.From(0, j), count, depth, lines, kDepth);
      PackPanels({lines, 1, kDepth}, depth, count, panels + j / kCols * kDepth * kCols + j % kCols);
    }
    return;
  }
  for (int64_t p = 0; p < depth; p += kWideLanes) {
    const int64_t count = std::min(kWideLanes, depth - p);
    WidenLines(b.From(p, 0), count, cols, lines, kDepth);
    PackPanels({lines, kDepth, 1}, count, cols, panels + p * kCols);
  }
}

// Each strip is `depth` columns of kRows adjacent elements. A store runs over into the next column.
void PackStrips(Factors a, int64_t rows, int64_t depth, float* HWY_RESTRICT strips) {
  for (int64_t p = 0; p < depth; ++p) {
    for (int64_t i = 0; i < rows; i += kLineFloats) hwy::Prefetch(a.From(i, p + kLanes).data);
    for (int64_t s = 0; s < kStrips; ++s) {
      hn::StoreU(LoadUpTo(a.From(s * kRows, p).data, rows - s * kRows), kTag,
                 strips + s * kStripRoom + p * kRows);
    }
  }
}

// The last strips bring the right operand's next block into the L2 cache.
void MultiplyBlock(const StoredMatrix& stored, const float* panels, Sums c, int64_t m, int64_t n,
                   int64_t depth, Factors next_block) {
  HWY_ALIGN float strips[kStrips * kStripRoom];
  const Factors a = InPlace(stored);
  const bool by_rows = !stored.order.column_major, is_narrow = a.data == nullptr;
  for (int64_t i = 0; i < m; i += kRows) {
    const int64_t height = std::min(kRows, m - i), turn = i / kRows % kStrips;
    const int64_t copied = std::min(kStrips * kRows, m - i);
    Factors strip = a.From(i, 0);
    if (!by_rows && is_narrow) {
      if (turn == 0) WidenLines(stored.From(i, 0), depth, copied, strips, kStrips * kRows);
      strip = {strips + turn * kRows, 1, kStrips * kRows};
    } else if (!by_rows) {
      if (turn == 0) PackStrips(strip, copied, depth, strips);
      strip = {strips + turn * kStripRoom, 1, kRows};
    } else if (is_narrow) {
      WidenLines(stored.From(i, 0), height, depth, strips, kDepth);
      strip = {strips, kDepth, 1};
    } else if (HWY_TARGET == HWY_AVX2 && a.row_stride % kClashingStride == 0) {
      for (int64_t r = 0; r < height; ++r)
        std::copy_n(strip.From(r, 0).data, depth, strips + r * kDepth);
      strip = {strips, kDepth, 1};
    }
    const int64_t below = m - i - height;
    Upcoming next = {{panels, 0}, {panels, 0}};  // Those are in the cache anyway.
    if (by_rows && !is_narrow) next.a = {a.From(i + kRows, 0).data, a.row_stride};
    if (below < depth && next_block.col_stride == 1)
      next.b = {next_block.From(below, 0).data, next_block.row_stride};
    kStripLoops[height - 1](strip, panels, depth, c.From(i, 0), n, next);
  }
}

void Multiply(const StoredMatrix& a, const StoredMatrix& b, Sums c, int64_t m, int64_t n,
              int64_t k) {
  HWY_ALIGN float panels[kProductCols * kDepth];
  const int64_t step = hwy::RoundUpTo(hwy::DivCeil(k, hwy::DivCeil(k, kDepth)), kLanes);
  const Factors wide = InPlace(b);
  for (int64_t p = 0; p < k; p += step, c.accumulate = true) {
    const int64_t depth = std::min(step, k - p);
    if (wide.data != nullptr) {
      PackPanels(wide.From(p, 0), depth, n, panels);
    } else {
      WidenPanels(b.From(p, 0), depth, n, panels);
    }
    MultiplyBlock(a.From(0, p), panels, c, m, n, depth,
                  p + step < k ? wide.From(p + step, 0) : Factors{});
  }
}

std::optional<Product> FindProductForTarget(int64_t shortest_side) {
  if (HWY_TARGET != HWY_AVX2) return Product{&Multiply, kCols};
  if (shortest_side < kMinBlasSide) return Product{&Multiply, kProductCols};
  return std::nullopt;
}

#else

std::optional<Product> FindProductForTarget(int64_t /*shortest_side*/) { return std::nullopt; }

#endif

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindProductForTarget);

std::optional<Product> FindProduct(int64_t shortest_side) {
  return HWY_DYNAMIC_DISPATCH(FindProductForTarget)(shortest_side);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
