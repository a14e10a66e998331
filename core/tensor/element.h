// The C++ types that store elements, and conversions between them.
#ifndef CORE_TENSOR_ELEMENT_H_
#define CORE_TENSOR_ELEMENT_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/tensor/dtype.h"
#include "core/tensor/scalar_math.h"

namespace tensord {

// The 16-bit floats are only stored. Arithmetic on them is done in float.
struct Float16 {
  _Float16 value;

  static Float16 From(float x) { return {static_cast<_Float16>(x)}; }
  float Widened() const { return value; }
};

struct BFloat16 {
  uint16_t bits;

  static BFloat16 From(float x) { return {scalar::RoundedToBFloat16(std::bit_cast<uint32_t>(x))}; }
  float Widened() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Calls `visitor` with a zero of the type for `dtype`, which is one that kernels compute in. A bool
// is a uint8_t, for which every bit pattern is a value.
template <typename Visitor>
decltype(auto) VisitType(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kFloat32) return visitor(float{});
  if (dtype == DType::kFloat64) return visitor(double{});
  if (dtype == DType::kInt64) return visitor(int64_t{});
  return visitor(uint8_t{});
}

// Likewise, for any supported dtype.
template <typename Visitor>
decltype(auto) VisitStoredType(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kFloat16) return visitor(Float16{});
  if (dtype == DType::kBFloat16) return visitor(BFloat16{});
  return VisitType(dtype, visitor);
}

template <typename To, typename From>
constexpr To Convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return Convert<To>(value.Widened());
  } else if constexpr (std::is_class_v<To>) {
    return To::From(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, uint8_t> || std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return scalar::Truncated(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tensord

#endif  // CORE_TENSOR_ELEMENT_H_
