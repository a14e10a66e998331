// The loops that look along a row: folds and softmax.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/cpu/loops.h"
#include "core/cpu/scalar_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/row_loops.cc"
#include "hwy/foreach_target.h"

#include "core/cpu/vector_math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

// Keeps 128 bytes of running results whatever the target, so that all targets round alike. The
// compiler holds them in vector registers.
template <typename T, T (*Combine)(T, T)>
HWY_FLATTEN void FoldLoop(const void* in, int64_t count, void* out) {
  constexpr int kWays = 128 / sizeof(T);
  const T* x = static_cast<const T*>(in);
  T result = x[0];
  int64_t i = 1;
  if (count >= kWays) {
    T ways[kWays];
    std::copy_n(x, kWays, ways);
    for (i = kWays; i + kWays <= count; i += kWays) {
#pragma GCC unroll 1
      for (int w = 0; w < kWays; ++w) ways[w] = Combine(ways[w], x[i + w]);
    }
#pragma GCC unroll 8
    for (int half = kWays / 2; half > 0; half /= 2) {
      for (int w = 0; w < half; ++w) ways[w] = Combine(ways[w], ways[w + half]);
    }
    result = ways[0];
  }
  for (; i < count; ++i) result = Combine(result, x[i]);
  *static_cast<T*>(out) = result;
}

Fold FindFoldForTarget(Opcode combine, DType dtype) {
  return VisitType(dtype, [&]<typename T>(T) -> Fold {
    if (combine == Opcode::kAdd) return &FoldLoop<T, Plus<T>>;
    if (combine == Opcode::kMul) return &FoldLoop<T, Times<T>>;
    return combine == Opcode::kMaximum ? &FoldLoop<T, Larger<T>> : &FoldLoop<T, Smaller<T>>;
  });
}

// A NaN may be overlooked here, as it reaches the result through the exponentials.
template <typename T>
T RowMax(const T* x, int64_t length) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  auto even = hn::Set(d, -std::numeric_limits<T>::infinity()), odd = even;
  int64_t i = 0;
  for (; i + 2 * lanes <= length; i += 2 * lanes) {
    even = hn::Max(even, hn::LoadU(d, x + i));
    odd = hn::Max(odd, hn::LoadU(d, x + i + lanes));
  }
  for (; i < length; i += lanes) even = hn::Max(even, hn::LoadNOr(even, d, x + i, length - i));
  return hn::ReduceMax(d, hn::Max(even, odd));
}

// Writes exp(x - shift) and returns the sum, which passes to double often enough to stay accurate.
template <typename T>
HWY_FLATTEN double RowExp(const T* x, T shift, T* y, int64_t length) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const auto shifts = hn::Set(d, shift);
  double total = 0;
  for (int64_t i = 0; i < length;) {
    const int64_t end = std::min(length, i + 64 * lanes);
    auto sum = hn::Zero(d);
    for (; i + lanes <= end; i += lanes) {
      const auto e = Evaluate<Exp>(d, hn::Sub(hn::LoadU(d, x + i), shifts));
      hn::StoreU(e, d, y + i);
      sum = hn::Add(sum, e);
    }
    if (i < end) {
      const auto e = Evaluate<Exp>(d, hn::Sub(hn::LoadNOr(shifts, d, x + i, end - i), shifts));
      hn::StoreN(e, d, y + i, end - i);
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(d, end - i), e));
      i = end;
    }
    total += hn::ReduceSum(d, sum);
  }
  return total;
}

template <typename T>
void SoftmaxRow(bool log, const T* HWY_RESTRICT x, T* HWY_RESTRICT y, int64_t length) {
  const T max = RowMax(x, length);
  const double total = RowExp(x, max, y, length);
  if (log) {
    const T log_total = std::log(total);
    for (int64_t i = 0; i < length; ++i) y[i] = x[i] - max - log_total;
  } else {
    const T scale = 1 / total;
    for (int64_t i = 0; i < length; ++i) y[i] *= scale;
  }
}

void SoftmaxRowsForTarget(DType dtype, bool log, const void* in, void* out, int64_t rows,
                          int64_t length) {
  for (int64_t at = 0; at < rows * length; at += length) {
    if (dtype == DType::kFloat32) {
      SoftmaxRow(log, static_cast<const float*>(in) + at, static_cast<float*>(out) + at, length);
    } else {
      SoftmaxRow(log, static_cast<const double*>(in) + at, static_cast<double*>(out) + at, length);
    }
  }
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindFoldForTarget);
HWY_EXPORT(SoftmaxRowsForTarget);

Fold FindFold(Opcode combine, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindFoldForTarget)(combine, dtype);
}

void SoftmaxRows(DType dtype, bool log, const void* in, void* out, int64_t rows, int64_t length) {
  HWY_DYNAMIC_DISPATCH(SoftmaxRowsForTarget)(dtype, log, in, out, rows, length);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
