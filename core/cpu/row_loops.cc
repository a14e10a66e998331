// The loops that look along a row: folds, broadcasts and copies.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>

#include "core/cpu/combine.h"
#include "core/cpu/loops.h"
#include "core/types/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/row_loops.cc"
#include "hwy/foreach_target.h"

#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <Opcode kCombine, class V>
HWY_INLINE V Combine(V a, V b) {
  if constexpr (kCombine == Opcode::kAdd) {
    return std::is_same_v<hn::TFromV<V>, uint8_t> ? hn::Or(a, b) : hn::Add(a, b);
  } else if constexpr (kCombine == Opcode::kMul) {
    return hn::Mul(a, b);
  } else {
    const auto wins = kCombine == Opcode::kMaximum ? hn::Gt(a, b) : hn::Lt(a, b);
    return hn::IfThenElse(hn::Or(wins, hn::Ne(a, a)), a, b);
  }
}

// Folds `kRuns` runs side by side. Each keeps 128 bytes of running results whatever the target, so
// that all targets round alike.
template <Opcode kCombine, int kRuns, typename T>
HWY_INLINE void FoldRuns(const T* x, int64_t length, int64_t spacing, T* out) {
  const hn::CappedTag<T, 32 / sizeof(T)> d;  // Zen 4 reads several streams faster than with 64.
  constexpr int kLanes = hn::MaxLanes(d), kWays = 128 / sizeof(T), kVectors = kWays / kLanes;
  const int64_t bulk = length / kWays * kWays;
  hn::Vec<decltype(d)> running[kRuns * kVectors];
  auto load = [&](int v, int64_t i) HWY_ATTR {
    return hn::LoadU(d, x + v / kVectors * spacing * length + i + v % kVectors * kLanes);
  };
  if (bulk > 0) {
#pragma GCC unroll 32
    for (int v = 0; v < kRuns * kVectors; ++v) running[v] = load(v, 0);
    for (int64_t i = kWays; i < bulk; i += kWays) {
#pragma GCC unroll 32
      for (int v = 0; v < kRuns * kVectors; ++v)
        running[v] = Combine<kCombine>(running[v], load(v, i));
    }
  }
  HWY_ALIGN T ways[kRuns * kWays];
#pragma GCC unroll 32
  for (int v = 0; v < kRuns * kVectors; ++v) {
    if (bulk > 0) hn::Store(running[v], d, ways + v * kLanes);
  }
  for (int run = 0; run < kRuns; ++run) {
    const T* first = x + run * spacing * length;
    T* own = ways + run * kWays;
#pragma GCC unroll 8
    for (int half = kWays / 2; half > 0 && bulk > 0; half /= 2) {
      for (int w = 0; w < half; ++w) own[w] = Combined<kCombine>(own[w], own[w + half]);
    }
    T result = bulk > 0 ? own[0] : first[0];
    for (int64_t i = std::max<int64_t>(bulk, 1); i < length; ++i)
      result = Combined<kCombine>(result, first[i]);
    out[run * spacing] = result;
  }
}

// A core reads memory about 40% faster from four distant places at once than from one.
template <Opcode kCombine, typename T>
HWY_FLATTEN void FoldLoop(const void* in, int64_t runs, int64_t length, void* out) {
  const T* x = static_cast<const T*>(in);
  T* y = static_cast<T*>(out);
  const int64_t quarter = runs / 4;
  for (int64_t r = 0; r < quarter; ++r)
    FoldRuns<kCombine, 4>(x + r * length, length, quarter, y + r);
  for (int64_t r = 4 * quarter; r < runs; ++r)
    FoldRuns<kCombine, 1>(x + r * length, length, 0, y + r);
}

// Pairwise, down to a few elements.
template <Opcode kCombine, typename T>
Complex<T> FoldComplex(const Complex<T>* x, int64_t length) {
  const auto combine = &Combined<kCombine, Complex<T>>;
  if (length <= 16) return std::accumulate(x + 1, x + length, x[0], combine);
  const int64_t half = length / 2;
  return combine(FoldComplex<kCombine>(x, half), FoldComplex<kCombine>(x + half, length - half));
}

template <Opcode kCombine, typename T>
void ComplexFoldLoop(const void* in, int64_t runs, int64_t length, void* out) {
  for (int64_t r = 0; r < runs; ++r) {
    static_cast<Complex<T>*>(out)[r] =
        FoldComplex<kCombine>(static_cast<const Complex<T>*>(in) + r * length, length);
  }
}

template <typename T>
Fold FindComplexFold(Opcode combine) {
  return combine == Opcode::kAdd ? &ComplexFoldLoop<Opcode::kAdd, T>
                                 : &ComplexFoldLoop<Opcode::kMul, T>;
}

Fold FindFoldForTarget(Opcode combine, DType dtype) {
  if (dtype == DType::kComplex64) return FindComplexFold<float>(combine);
  if (dtype == DType::kComplex128) return FindComplexFold<double>(combine);
  return VisitRealType(dtype, [&]<typename T>(T) -> Fold {
    if (combine == Opcode::kAdd) return &FoldLoop<Opcode::kAdd, T>;
    if (combine == Opcode::kMul) return &FoldLoop<Opcode::kMul, T>;
    return combine == Opcode::kMaximum ? &FoldLoop<Opcode::kMaximum, T>
                                       : &FoldLoop<Opcode::kMinimum, T>;
  });
}

template <typename T>
void Fill(const T* column, int64_t stride, T* out, int64_t rows, int64_t length) {
  for (int64_t r = 0; r < rows; ++r, out += length) {
    const T value = column[r * stride];
    for (int64_t i = 0; i < length; ++i) out[i] = value;
  }
}

void FillRowsForTarget(DType dtype, const void* column, int64_t stride, void* out, int64_t rows,
                       int64_t length) {
  VisitBits(dtype, [&]<typename T>(T) {
    Fill(static_cast<const T*>(column), stride, static_cast<T*>(out), rows, length);
  });
}

// Only whole cache lines are streamed.
void StreamBytesForTarget(const void* in, void* out, int64_t bytes) {
  constexpr hn::ScalableTag<uint8_t> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  const auto* from = static_cast<const uint8_t*>(in);
  auto* to = static_cast<uint8_t*>(out);
  const int64_t begin = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % kLineBytes);
  const int64_t end = bytes - (bytes - begin) % kLineBytes;
  std::memcpy(to, from, begin);
  for (int64_t i = begin; i < end; i += kLanes) hn::Stream(hn::LoadU(kTag, from + i), kTag, to + i);
  std::memcpy(to + end, from + end, bytes - end);
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindFoldForTarget);
HWY_EXPORT(FillRowsForTarget);
HWY_EXPORT(StreamBytesForTarget);

Fold FindFold(Opcode combine, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindFoldForTarget)(combine, dtype);
}

void FillRows(DType dtype, const void* column, int64_t stride, void* out, int64_t rows,
              int64_t length) {
  HWY_DYNAMIC_DISPATCH(FillRowsForTarget)(dtype, column, stride, out, rows, length);
}

void StreamBytes(const void* in, void* out, int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(StreamBytesForTarget)(in, out, bytes);
}

void EndStreaming() { hwy::FlushStream(); }

}  // namespace tensord::cpu
#endif  // HWY_ONCE
