#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/cpu/layer_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/layer_loops.cc"
#include "hwy/foreach_target.h"

#include "core/cpu/vector_math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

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

void SoftmaxRows(DType dtype, bool log, const void* in, void* out, int64_t rows, int64_t length) {
  for (int64_t at = 0; at < rows * length; at += length) {
    if (dtype == DType::kFloat32) {
      SoftmaxRow(log, static_cast<const float*>(in) + at, static_cast<float*>(out) + at, length);
    } else {
      SoftmaxRow(log, static_cast<const double*>(in) + at, static_cast<double*>(out) + at, length);
    }
  }
}

// The sum of `term` over vectors of the rows `x` and `y`.
HWY_INLINE float SumOver(const float* x, const float* y, int64_t length, auto term) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  auto at = [&](int64_t i) HWY_ATTR { return term(hn::LoadU(d, x + i), hn::LoadU(d, y + i)); };
  auto even = hn::Zero(d), odd = even;
  int64_t i = 0;
  for (; i + 2 * lanes <= length; i += 2 * lanes) {
    even = hn::Add(even, at(i));
    odd = hn::Add(odd, at(i + lanes));
  }
  for (; i < length; i += lanes) {
    const int64_t rest = std::min(lanes, length - i);
    const auto last = term(hn::LoadN(d, x + i, rest), hn::LoadN(d, y + i, rest));
    even = hn::Add(even, hn::IfThenElseZero(hn::FirstN(d, rest), last));
  }
  return hn::ReduceSum(d, hn::Add(even, odd));
}

float Sum(const float* x, int64_t length) {
  return SumOver(x, x, length, [](auto a, auto /*b*/) HWY_ATTR { return a; });
}

float Dot(const float* x, const float* y, int64_t length) {
  return SumOver(x, y, length, [](auto a, auto b) HWY_ATTR { return hn::Mul(a, b); });
}

void Scale(const float* x, float factor, float* y, int64_t length) {
#pragma GCC ivdep
  for (int64_t i = 0; i < length; ++i) y[i] = x[i] * factor;
}

float Extend(OnlineSoftmax& softmax, const float* x, float* y, int64_t length) {
  const float earlier = softmax.highest;
  softmax.highest = std::max(earlier, RowMax(x, length));
  const float factor = softmax.highest == earlier ? 1 : std::exp(earlier - softmax.highest);
  softmax.total = softmax.total * factor + RowExp(x, softmax.shift(), y, length);
  return factor;
}

void MaskOf(const uint8_t* HWY_RESTRICT sees, float* HWY_RESTRICT mask, int64_t length) {
  for (int64_t i = 0; i < length; ++i) mask[i] = sees[i] ? 0 : -INFINITY;
}

void AddMask(const float* HWY_RESTRICT mask, float* HWY_RESTRICT scores, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    const float sum = scores[i] + mask[i];
    scores[i] = mask[i] == -INFINITY ? -INFINITY : sum;
  }
}

void SoftmaxBackward(const float* HWY_RESTRICT output, float dot, float* HWY_RESTRICT grad,
                     int64_t length) {
  for (int64_t i = 0; i < length; ++i) grad[i] = output[i] * (grad[i] - dot);
}

// The variance is taken about the mean, while the row is still in the cache.
RowStatistics Normalize(const float* HWY_RESTRICT x, const float* HWY_RESTRICT weight,
                        const float* HWY_RESTRICT bias, bool centred, double eps,
                        float* HWY_RESTRICT y, int64_t length) {
  const float mean = centred ? Sum(x, length) / length : 0;
  for (int64_t i = 0; i < length; ++i) y[i] = x[i] - mean;
  const float rstd = 1 / std::sqrt(Dot(y, y, length) / length + eps);
  for (int64_t i = 0; i < length; ++i) y[i] = y[i] * rstd * weight[i] + bias[i];
  return {mean, rstd};
}

void NormalizeBackward(const float* HWY_RESTRICT grad, const float* HWY_RESTRICT x,
                       const float* HWY_RESTRICT weight, bool centred, RowStatistics statistics,
                       float* HWY_RESTRICT by_x, float* HWY_RESTRICT by_weight,
                       float* HWY_RESTRICT by_bias, int64_t length) {
  const float mean = statistics.mean, rstd = statistics.rstd;
  for (int64_t i = 0; i < length; ++i) {
    by_x[i] = grad[i] * weight[i];
    by_weight[i] += grad[i] * ((x[i] - mean) * rstd);
    by_bias[i] += grad[i];
  }
  const hn::ScalableTag<float> d;
  const auto means = hn::Set(d, mean), rstds = hn::Set(d, rstd);
  auto by_unit = [&](auto g, auto value) HWY_ATTR { return g * ((value - means) * rstds); };
  const float along = SumOver(by_x, x, length, by_unit) / length;
  const float level = centred ? Sum(by_x, length) / length : 0;
  for (int64_t i = 0; i < length; ++i)
    by_x[i] = (by_x[i] - level - (x[i] - mean) * rstd * along) * rstd;
}

const LayerLoops* LayerLoopsForTarget() {
  static constexpr LayerLoops kLoops = {.softmax = &SoftmaxRows,
                                        .max = &RowMax<float>,
                                        .dot = &Dot,
                                        .scale = &Scale,
                                        .exponentiate = &RowExp<float>,
                                        .extend = &Extend,
                                        .mask_of = &MaskOf,
                                        .add_mask = &AddMask,
                                        .softmax_backward = &SoftmaxBackward,
                                        .normalize = &Normalize,
                                        .normalize_backward = &NormalizeBackward};
  return &kLoops;
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(LayerLoopsForTarget);

const LayerLoops& FindLayerLoops() { return *HWY_DYNAMIC_DISPATCH(LayerLoopsForTarget)(); }

}  // namespace tensord::cpu
#endif  // HWY_ONCE
