// Turns a block of a stored matrix into float32.
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/cpu/product_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/widening_loops.cc"
#include "hwy/foreach_target.h"

#include "core/cpu/widening-inl.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

// Blocks are taken one after another, so this asks for a line of the next.
template <typename Stored>
HWY_INLINE void PrefetchLine(const Stored* line, int64_t length) {
  for (int64_t i = 0; i < length; i += kLineBytes / sizeof(Stored)) hwy::Prefetch(line + i);
}

template <typename Stored>
void Dequantize(const StoredMatrix& matrix, int64_t count, int64_t length, float* out,
                int64_t out_stride) {
  constexpr hn::CappedTag<float, 8> kTag;
  constexpr hn::RebindToSigned<decltype(kTag)> kWords;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  constexpr bool kIsPacked = std::is_same_v<Stored, uint8_t>;
  const int log_group = matrix.scales.log_group;
  const int64_t lead = matrix.place & ((int64_t{1} << log_group) - 1);
  const auto shifts = hn::ShiftLeft<2>(hn::Iota(kWords, 0));
  for (int64_t i = 0; i < count; ++i, out += out_stride) {
    float scales[kMaxWidenedLength / StoredMatrix::kMinGroup + 1];
    WidenScales(matrix, i, length, scales);
    const Stored* line = matrix.LineAt<Stored>(i);
    PrefetchLine(matrix.LineAt<Stored>(i + count), kIsPacked ? length / 2 : length);
    for (int64_t p = 0; p < length; p += kLanes) {
      hn::Vec<decltype(kTag)> levels;
      if constexpr (kIsPacked) {
        int32_t word = 0;
        std::memcpy(&word, line + p / 2, kLanes / 2);
        const auto fields = hn::And(hn::Shr(hn::Set(kWords, word), shifts), hn::Set(kWords, 15));
        levels = hn::ConvertTo(kTag, hn::Sub(fields, hn::Set(kWords, 8)));
      } else {
        levels = LoadWide(kTag, line + p);
      }
      hn::StoreU(hn::Mul(levels, hn::Set(kTag, scales[(lead + p) >> log_group])), kTag, out + p);
    }
  }
}

HWY_FLATTEN void WidenLinesForTarget(const StoredMatrix& matrix, int64_t count, int64_t length,
                                     float* out, int64_t out_stride) {
  if (matrix.is_quantized()) {
    return matrix.dtype == DType::kInt8
               ? Dequantize<int8_t>(matrix, count, length, out, out_stride)
               : Dequantize<uint8_t>(matrix, count, length, out, out_stride);
  }
  VisitWidenable(matrix.dtype, [&]<typename Stored>(Stored) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      PrefetchLine(matrix.LineAt<Stored>(i + count), length);
      Widen(matrix.LineAt<Stored>(i), length, out + i * out_stride);
    }
  });
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(WidenLinesForTarget);

void WidenLines(const StoredMatrix& matrix, int64_t count, int64_t length, float* out,
                int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(WidenLinesForTarget)(matrix, count, length, out, out_stride);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
