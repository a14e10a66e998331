// Loads that widen what they read. Highway compiles this once per target.
#if defined(CORE_CPU_WIDENING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CORE_CPU_WIDENING_INL_H_
#undef CORE_CPU_WIDENING_INL_H_
#else
#define CORE_CPU_WIDENING_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "core/cpu/stored_matrix.h"
#include "core/types/element.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// How far ahead of its loads a loop that streams through a matrix asks for it.
constexpr int64_t kPrefetchBytes = 512;

// Calls `visitor` with a zero of the type for a dtype that WidensToFloat32.
template <typename Visitor>
HWY_INLINE void VisitWidenable(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kBFloat16) return visitor(BFloat16{});
  if (dtype == DType::kFloat32) return visitor(float{});
  if (dtype == DType::kFloat16) return visitor(Float16{});
  if (dtype == DType::kInt8) return visitor(int8_t{});
  if (dtype == DType::kFloat8E4M3) return visitor(Float8E4M3{});
  return visitor(Float8E5M2{});
}

template <class D, typename Stored>
HWY_INLINE hn::Vec<D> LoadWide(D d, const Stored* from) {
  const hn::Rebind<int16_t, D> shorts;
  const hn::Rebind<hwy::float16_t, D> halves;
  auto load = [&]<typename Lane>(Lane) HWY_ATTR {
    return hn::LoadU(hn::Rebind<Lane, D>(), reinterpret_cast<const Lane*>(from));
  };
  if constexpr (std::is_floating_point_v<Stored>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return hn::PromoteTo(d, load(hwy::bfloat16_t{}));
  } else if constexpr (std::is_same_v<Stored, int8_t>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), load(int8_t{})));
  } else if constexpr (std::is_same_v<Stored, Float16>) {
    return hn::PromoteTo(d, load(hwy::float16_t{}));
  } else if constexpr (std::is_same_v<Stored, Float8E5M2>) {
    const auto bits = hn::ShiftLeft<8>(hn::PromoteTo(shorts, load(int8_t{})));
    return hn::PromoteTo(d, hn::BitCast(halves, bits));
  } else {
    // As Float8Format::AsHalf does. Only the code for NaN carries into the top of the exponent.
    const auto moved = hn::ShiftLeft<7>(hn::PromoteTo(shorts, load(int8_t{})));
    const auto top = hn::Set(shorts, 0x4000);
    const auto carry = hn::And(hn::Xor(hn::Add(moved, hn::Set(shorts, 0x80)), moved), top);
    const auto bits = hn::Or(hn::AndNot(top, moved), carry);
    return hn::Mul(hn::PromoteTo(d, hn::BitCast(halves, bits)),
                   hn::Set(d, Stored::Format::kHalfScale));
  }
}

// Reads no more than `count` elements. Zeros stand in for the rest.
template <class D, typename Stored>
HWY_INLINE hn::Vec<D> LoadWideN(D d, const Stored* from, int64_t count) {
  if constexpr (std::is_floating_point_v<Stored>) {
    return hn::LoadN(d, from, count);
  } else {
    std::array<Stored, hn::MaxLanes(D())> padded = {};
    std::copy_n(from, std::min<int64_t>(count, padded.size()), padded.begin());
    return LoadWide(d, padded.data());
  }
}

template <typename Stored>
HWY_INLINE void Widen(const Stored* from, int64_t count, float* HWY_RESTRICT to) {
  constexpr hn::ScalableTag<float> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  if (count < kLanes) return hn::StoreN(LoadWideN(kTag, from, count), kTag, to, count);
  for (int64_t i = 0; i < count - kLanes; i += kLanes)
    hn::StoreU(LoadWide(kTag, from + i), kTag, to + i);
  hn::StoreU(LoadWide(kTag, from + count - kLanes), kTag, to + count - kLanes);
}

// The scales of the groups that the first `length` weights of a quantized line belong to.
HWY_INLINE void WidenScales(const StoredMatrix& matrix, int64_t line, int64_t length, float* to) {
  const auto& [data, dtype, leading, log_group] = matrix.scales;
  const int64_t first = matrix.place >> log_group, last = (matrix.place + length - 1) >> log_group;
  const int64_t offset = (matrix.line + line) * leading + first, count = last - first + 1;
  if (dtype == DType::kBFloat16) {
    Widen(reinterpret_cast<const BFloat16*>(data) + offset, count, to);
  } else if (dtype == DType::kFloat16) {
    Widen(reinterpret_cast<const Float16*>(data) + offset, count, to);
  } else {
    Widen(reinterpret_cast<const float*>(data) + offset, count, to);
  }
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // CORE_CPU_WIDENING_INL_H_
