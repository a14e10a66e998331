// The C++ types that store elements, and conversions between them.
#ifndef CORE_TYPES_ELEMENT_H_
#define CORE_TYPES_ELEMENT_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/types/complex_math.h"
#include "core/types/dtype.h"
#include "core/types/scalar_math.h"

namespace tensord {

using complex_math::Complex;

// The floats of 8 and 16 bits are only stored. Arithmetic on them is done in float.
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

template <int kMantissa>
struct Float8 {
  using Format = scalar::Float8Format<kMantissa>;

  uint8_t bits;

  static Float8 From(float x) { return {Format::Rounded(std::bit_cast<uint32_t>(x))}; }
  float Widened() const {
    return std::bit_cast<Float16>(Format::AsHalf(bits)).Widened() * Format::kHalfScale;
  }
};
using Float8E4M3 = Float8<3>;
using Float8E5M2 = Float8<2>;

// A uint8_t stands for a bool, so that every bit pattern is a value. That leaves this for uint8.
enum class UInt8 : uint8_t {};

template <typename T>
constexpr bool kIsComplex = false;
template <typename T>
constexpr bool kIsComplex<Complex<T>> = true;

// Calls `visitor` with a zero of the type for `dtype`, which is real and one that kernels compute
// in.
template <typename Visitor>
decltype(auto) VisitRealType(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kFloat32) return visitor(float{});
  if (dtype == DType::kFloat64) return visitor(double{});
  if (dtype == DType::kInt64) return visitor(int64_t{});
  if (dtype == DType::kUInt64) return visitor(uint64_t{});
  return visitor(uint8_t{});
}

// Likewise, with the complex dtypes.
template <typename Visitor>
decltype(auto) VisitType(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kComplex64) return visitor(Complex<float>{});
  if (dtype == DType::kComplex128) return visitor(Complex<double>{});
  return VisitRealType(dtype, visitor);
}

// Likewise, for any dtype.
template <typename Visitor>
decltype(auto) VisitStoredType(DType dtype, Visitor&& visitor) {
  if (dtype == Widened(dtype)) return VisitType(dtype, visitor);
  if (dtype == DType::kFloat16) return visitor(Float16{});
  if (dtype == DType::kBFloat16) return visitor(BFloat16{});
  if (dtype == DType::kFloat8E4M3) return visitor(Float8E4M3{});
  if (dtype == DType::kFloat8E5M2) return visitor(Float8E5M2{});
  if (dtype == DType::kInt8) return visitor(int8_t{});
  if (dtype == DType::kInt16) return visitor(int16_t{});
  if (dtype == DType::kInt32) return visitor(int32_t{});
  if (dtype == DType::kUInt8) return visitor(UInt8{});
  if (dtype == DType::kUInt16) return visitor(uint16_t{});
  return visitor(uint32_t{});
}

// Likewise, with some type of the same size, for code that only moves elements.
template <typename Visitor>
decltype(auto) VisitBits(DType dtype, Visitor&& visitor) {
  if (SizeOf(dtype) == 4) return visitor(uint32_t{});
  if (SizeOf(dtype) == 8) return visitor(uint64_t{});
  if (SizeOf(dtype) == 2) return visitor(uint16_t{});
  if (SizeOf(dtype) == 1) return visitor(uint8_t{});
  return visitor(Complex<double>{});
}

// Integers wrap around, and a complex number gives its real part.
template <typename To, typename From>
constexpr To Convert(From value) {
  if constexpr (std::is_same_v<From, uint8_t>) {
    return Convert<To>(value != 0);
  } else if constexpr (std::is_same_v<From, UInt8>) {
    return Convert<To>(static_cast<int32_t>(value));
  } else if constexpr (std::is_class_v<From> && !kIsComplex<From>) {
    return Convert<To>(value.Widened());
  } else if constexpr (std::is_same_v<To, uint8_t> || std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (kIsComplex<To>) {
    return To(value);
  } else if constexpr (kIsComplex<From>) {
    return Convert<To>(value.re);
  } else if constexpr (std::is_class_v<To>) {
    return To::From(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To>) {
    return scalar::Truncated<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tensord

#endif  // CORE_TYPES_ELEMENT_H_
