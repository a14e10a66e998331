// The meaning of the opcodes that C++'s operators do not give. None of these traps or overflows.
//
// The CPU's loops include this file, and its text goes into every CUDA kernel. NVRTC has no
// standard library, so it may use only the fixed-width integers and the functions of <math.h>.
#ifndef CORE_TYPES_SCALAR_MATH_H_
#define CORE_TYPES_SCALAR_MATH_H_

#ifndef __CUDACC_RTC__
#include <math.h>
#include <stdint.h>
#endif

namespace tensord::scalar {

template <typename T>
constexpr bool kIsWhole = static_cast<T>(0.5) == 0;

// Integers wrap around, and the sum of bools is their `or`.
template <typename T>
T Plus(T a, T b) {
  return a + b;
}
inline int64_t Plus(int64_t a, int64_t b) { return static_cast<uint64_t>(a) + b; }
inline uint8_t Plus(uint8_t a, uint8_t b) { return a | b; }

template <typename T>
T Minus(T a, T b) {
  return a - b;
}
inline int64_t Minus(int64_t a, int64_t b) { return static_cast<uint64_t>(a) - b; }

template <typename T>
T Times(T a, T b) {
  return a * b;
}
inline int64_t Times(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * b; }

template <typename T>
T Negated(T a) {
  return -a;
}
inline int64_t Negated(int64_t a) { return -static_cast<uint64_t>(a); }

template <typename T>
auto Magnitude(T a) {
  return fabs(a);
}
inline uint64_t Magnitude(uint64_t a) { return a; }
inline int64_t Magnitude(int64_t a) { return a < 0 ? Negated(a) : a; }

template <typename T>
bool IsNegative(T a) {
  return a < T{0};
}

template <typename T>
T Sign(T a) {
  return (T{0} < a) - IsNegative(a);
}

template <typename T>
T Inverted(T a) {
  return ~a;
}
inline uint8_t Inverted(uint8_t a) { return a ^ 1; }

// A count outside [0, 64) shifts all bits out.
template <typename T>
T ShiftedLeft(T a, T count) {
  return static_cast<uint64_t>(count) < 64 ? static_cast<uint64_t>(a) << count : 0;
}

template <typename T>
T ShiftedRight(T a, T count) {
  return static_cast<uint64_t>(count) < 64 ? a >> count : a >> 63 >> 1;
}

// As in PyTorch on x86, a float goes through int32 or int64, and one that those cannot hold becomes
// their lowest value.
template <typename To, typename T>
constexpr To Truncated(T a) {
  if constexpr (sizeof(To) < 4 || (sizeof(To) == 4 && static_cast<To>(-1) < To{1})) {
    return static_cast<To>(a > T{-0x1p31} && a < T{0x1p31} ? static_cast<int32_t>(a)
                                                           : -0x7FFFFFFF - 1);
  } else {
    if (static_cast<To>(-1) > To{0} && a >= T{0x1p63} && a < T{0x1p64})
      return static_cast<uint64_t>(a);
    return static_cast<To>(a > T{-0x1p63} && a < T{0x1p63} ? static_cast<int64_t>(a)
                                                           : -0x7FFFFFFFFFFFFFFF - 1);
  }
}

// To the nearest bfloat16, and ties to even. Both the argument and the result are bit patterns.
constexpr uint16_t RoundedToBFloat16(uint32_t bits) {
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// The 8-bit floats, with this many bits of mantissa. With 2 (e5m2), one is the upper half of a
// float16. With 3 (e4m3fn) there is no infinity, and whatever is too large becomes 448.
template <int kMantissa>
struct Float8Format {
  static constexpr uint32_t kBias = (1 << (6 - kMantissa)) - 1, kShift = 23 - kMantissa;
  static constexpr uint32_t kHighest = kMantissa == 2 ? 0x7C : 0x7E, kNan = 0x7F;

  // From the bits of a float32, to the nearest, and ties to even.
  static constexpr uint8_t Rounded(uint32_t bits) {
    const uint32_t sign = bits >> 24 & 0x80, size = bits & 0x7FFFFFFF, least = 128 - kBias;
    if (size > 0x7F800000) return sign | kNan;
    const bool is_normal = size >> 23 >= least;
    const uint32_t digits = is_normal ? size - ((least - 1) << 23) : (size & 0x7FFFFF) | 0x800000;
    const uint32_t wanted = is_normal ? kShift : kShift + least - (size >> 23);
    const uint32_t shift = wanted < 31 ? wanted : 31;
    const uint32_t code = (digits + (1U << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
    return sign | (code < kHighest ? code : kHighest);
  }

  // The bits of a float16, which times kHalfScale has the same value.
  static constexpr float kHalfScale = kMantissa == 2 ? 1 : 256;
  static constexpr uint16_t AsHalf(uint8_t bits) {
    const uint32_t code = bits & 0x7F;
    return (bits & 0x80) << 8 | (code == kNan ? 0x7E00 : code << (10 - kMantissa));
  }
};

template <typename T>
bool IsNan(T a) {
  return a != a;  // NOLINT(misc-redundant-expression)
}

template <typename T>
T Larger(T a, T b) {
  return ((a > b) | IsNan(a)) ? a : b;
}

template <typename T>
T Smaller(T a, T b) {
  return ((a < b) | IsNan(a)) ? a : b;
}

// A CPU traps on INT64_MIN / -1, as it does on a divisor of 0, which the caller reports.
template <typename T>
T Quotient(T a, T b) {
  return a / b;
}
inline int64_t Quotient(int64_t a, int64_t b) { return b == 0 || b == -1 ? Negated(a) : a / b; }
inline uint64_t Quotient(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }

template <typename T>
T Fmod(T a, T b) {
  return fmod(a, b);
}
inline int64_t Fmod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
inline uint64_t Fmod(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }

template <typename T>
T Remainder(T a, T b) {
  const T rest = Fmod(a, b);
  if constexpr (!kIsWhole<T>) {
    if (rest == 0) return copysign(T{0}, b);
  }
  return rest != 0 && IsNegative(rest) != IsNegative(b) ? rest + b : rest;
}

template <typename T>
T FloorQuotient(T a, T b) {
  const T rest = Fmod(a, b);
  const bool rounded_up = rest != 0 && IsNegative(rest) != IsNegative(b);
  if constexpr (kIsWhole<T>) {
    return Quotient(a, b) - rounded_up;
  } else {
    if (b == 0) return a / b;
    // floor(a / b) would be one too high whenever a / b rounds up to a whole number.
    const T nearly_whole = (a - rest) / b - rounded_up;
    if (nearly_whole == 0) return copysign(T{0}, a / b);
    const T whole = floor(nearly_whole);
    return nearly_whole - whole > T{0.5} ? whole + 1 : whole;
  }
}

template <typename T>
T Power(T base, T exponent) {
  return pow(base, exponent);
}

inline uint64_t Power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

inline int64_t Power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  return Power(static_cast<uint64_t>(base), static_cast<uint64_t>(exponent));
}

template <typename T>
T Gcd(T a, T b) {
  while (b != 0) {
    const T rest = Fmod(a, b);
    a = b;
    b = rest;
  }
  return Magnitude(a);
}

// log(exp(a) + exp(b)). Equal infinities have no difference to take.
template <typename T>
T LogOfSum(T a, T b) {
  return a == b ? a + static_cast<T>(0.6931471805599453) : Larger(a, b) + log1p(exp(-fabs(a - b)));
}

// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011). One counter,
// whose upper half is zero, gives two elements of the stream.
inline int64_t RandomBits(uint64_t index, uint64_t seed) {
  uint32_t c0 = index >> 1, c1 = index >> 33, c2 = 0, c3 = 0, k0 = seed, k1 = seed >> 32;
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * c0, second = uint64_t{0xCD9E8D57} * c2;
    c0 = (second >> 32) ^ c1 ^ k0;
    c1 = second;
    c2 = (first >> 32) ^ c3 ^ k1;
    c3 = first;
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  return index & 1 ? c2 | uint64_t{c3} << 32 : c0 | uint64_t{c1} << 32;
}

}  // namespace tensord::scalar

#endif  // CORE_TYPES_SCALAR_MATH_H_
