// The meaning of the opcodes that C++'s operators do not give. None of these traps or overflows.
#ifndef CORE_CPU_SCALAR_MATH_H_
#define CORE_CPU_SCALAR_MATH_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace tensord::cpu {

// The type in which sums and products of T wrap around.
template <typename T>
using Wrapping = std::conditional_t<std::is_same_v<T, int64_t>, uint64_t, T>;

template <typename T>
T Plus(T a, T b) {
  if constexpr (std::is_same_v<T, uint8_t>) return a | b;
  return static_cast<Wrapping<T>>(a) + b;
}

template <typename T>
T Minus(T a, T b) {
  return static_cast<Wrapping<T>>(a) - b;
}

template <typename T>
T Times(T a, T b) {
  return static_cast<Wrapping<T>>(a) * b;
}

template <typename T>
T Negated(T a) {
  return -static_cast<Wrapping<T>>(a);
}

template <typename T>
bool IsNan(T a) {
  return a != a;  // NOLINT(misc-redundant-expression)
}

template <typename T>
T Larger(T a, T b) {
  return (a > b) | IsNan(a) ? a : b;
}

template <typename T>
T Smaller(T a, T b) {
  return (a < b) | IsNan(a) ? a : b;
}

// The processor traps on INT64_MIN / -1, as it does on a divisor of 0, which the caller reports.
template <typename T>
T Quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0 || b == -1) return Negated(a);
  }
  return a / b;
}

template <typename T>
T Fmod(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T Remainder(T a, T b) {
  const T rest = Fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T>
T FloorQuotient(T a, T b) {
  const T rest = Fmod(a, b);
  const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
  if constexpr (std::is_integral_v<T>) {
    return Quotient(a, b) - rounded_up;
  } else {
    if (b == 0) return a / b;
    // floor(a / b) would be one too high whenever a / b rounds up to a whole number.
    const T nearly_whole = (a - rest) / b - rounded_up;
    if (nearly_whole == 0) return std::copysign(T{0}, a / b);
    const T whole = std::floor(nearly_whole);
    return nearly_whole - whole > T{0.5} ? whole + 1 : whole;
  }
}

template <typename T>
T Power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    T result = 1;
    for (uint64_t bits = exponent; bits != 0; bits >>= 1, base = Times(base, base)) {
      if (bits & 1) result = Times(result, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011), with the
// upper half of the counter at zero.
inline std::array<uint64_t, 2> Philox(uint64_t counter, uint64_t key) {
  uint32_t c0 = counter, c1 = counter >> 32, c2 = 0, c3 = 0, k0 = key, k1 = key >> 32;
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * c0, second = uint64_t{0xCD9E8D57} * c2;
    c0 = (second >> 32) ^ c1 ^ k0;
    c1 = second;
    c2 = (first >> 32) ^ c3 ^ k1;
    c3 = first;
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  return {c0 | uint64_t{c1} << 32, c2 | uint64_t{c3} << 32};
}

inline int64_t RandomBits(uint64_t index, uint64_t seed) {
  const auto [even, odd] = Philox(index >> 1, seed);
  return static_cast<int64_t>(index & 1 ? odd : even);
}

}  // namespace tensord::cpu

#endif  // CORE_CPU_SCALAR_MATH_H_
