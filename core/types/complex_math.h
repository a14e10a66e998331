// Complex numbers, under the same terms as scalar_math.h. The functions have the names of <math.h>,
// so one formula serves real and complex operands. Infinities, NaNs and the signs of zeros follow
// Annex G of the C standard.
#ifndef CORE_TYPES_COMPLEX_MATH_H_
#define CORE_TYPES_COMPLEX_MATH_H_

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

namespace tensord::complex_math {

template <typename T>
struct alignas(2 * sizeof(T)) Complex {
  T re, im;

  Complex() = default;
  constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <typename U>
  constexpr explicit Complex(Complex<U> other) : re(other.re), im(other.im) {}

  friend constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend constexpr bool operator!=(Complex a, Complex b) { return a.re != b.re || a.im != b.im; }
  friend Complex operator-(Complex z) { return {-z.re, -z.im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

  // Smith's method, which never squares the divisor.
  friend Complex operator/(Complex a, Complex b) {
    if (b.im == 0) return {a.re / b.re, a.im / b.re};
    if (::fabs(b.re) < ::fabs(b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    const T ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
  }
};

template <typename T>
constexpr T kHalfPi = 1.5707963267948966;
template <typename T>
constexpr T kLn2 = 0.6931471805599453;
// Beyond this, adding 1 to a square changes nothing.
constexpr float kFar = 1e9F;

template <typename T>
bool IsFinite(T x) {
  return x * 0 == 0;
}

template <typename T>
bool IsInfinite(T x) {
  return ::fabs(x) > 0 && !IsFinite(x);
}

template <typename T>
Complex<T> Conjugate(Complex<T> z) {
  return {z.re, -z.im};
}

// For an odd function f, f(iz) / i is Mirrored(f(Mirrored(z))).
template <typename T>
Complex<T> Mirrored(Complex<T> z) {
  return {z.im, z.re};
}

template <typename T>
T fabs(Complex<T> z) {
  return ::hypot(z.re, z.im);
}

template <typename T>
Complex<T> Sign(Complex<T> z) {
  return z == 0 ? 0 : z / fabs(z);
}

template <typename T>
Complex<T> sqrt(Complex<T> z) {
  if (IsInfinite(z.im)) return {::fabs(z.im), z.im};
  if (z == 0) return {0, z.im};
  // Scaling by an even power of two keeps the sum below from overflowing, and subnormals exact.
  const T root = fabs(z) > 1 ? 0.5 : 0x1p30, x = ::fabs(z.re) * root * root;
  const T larger = ::sqrt((x + ::hypot(x, z.im * root * root)) / 2) / root;
  const T smaller = ::fabs(z.im) / larger / 2;
  return z.re < 0 ? Complex<T>(smaller, ::copysign(larger, z.im))
                  : Complex<T>(larger, ::copysign(smaller, z.im));
}

template <typename T>
Complex<T> exp(Complex<T> z) {
  if (z.im == 0) return {::exp(z.re), z.im};
  if (IsInfinite(z.re) && !IsFinite(z.im)) return z.re < 0 ? 0 : Complex<T>(z.re, z.im * 0);
  // The modulus may overflow where the parts do not.
  const T rest = z.re > 80 ? ::exp(z.re / 2) : 1, first = z.re > 80 ? rest : ::exp(z.re);
  return {first * ::cos(z.im) * rest, first * ::sin(z.im) * rest};
}

template <typename T>
Complex<T> expm1(Complex<T> z) {
  if (!(::fabs(z.re) < 1)) return {exp(z).re - 1, exp(z).im};
  const T sine = ::sin(z.im / 2);
  return {::expm1(z.re) * ::cos(z.im) + (0 - 2 * sine * sine), ::exp(z.re) * ::sin(z.im)};
}

template <typename T>
Complex<T> log(Complex<T> z) {
  const T modulus = fabs(z), angle = ::atan2(z.im, z.re);
  if (modulus > kFar) return {::log(::hypot(z.re / 2, z.im / 2)) + kLn2<T>, angle};
  if (!(modulus > T{0.75} && modulus < T{1.5})) return {::log(modulus), angle};
  const T x = ::fmax(::fabs(z.re), ::fabs(z.im)), y = ::fmin(::fabs(z.re), ::fabs(z.im));
  return {::log1p((x - 1) * (x + 1) + y * y) / 2, angle};
}

template <typename T>
Complex<T> log1p(Complex<T> z) {
  if (!(fabs(z) < T{0.5})) return log(Complex<T>(1 + z.re, z.im));
  return {::log1p(z.re * (2 + z.re) + z.im * z.im) / 2, ::atan2(z.im, 1 + z.re)};
}

template <typename T>
Complex<T> log2(Complex<T> z) {
  return log(z) / kLn2<T>;
}

template <typename T>
Complex<T> log10(Complex<T> z) {
  return log(z) / static_cast<T>(2.302585092994046);
}

template <typename T>
Complex<T> pow(Complex<T> base, Complex<T> exponent) {
  if (exponent == 0) return 1;
  return base == 0 && exponent.re > 0 ? 0 : exp(exponent * log(base));
}

template <typename T>
Complex<T> sinh(Complex<T> z) {
  if (z.im == 0) return {::sinh(z.re), z.im};
  if ((z.re == 0 || IsInfinite(z.re)) && !IsFinite(z.im)) return {z.re, z.im * 0};
  return {::sinh(z.re) * ::cos(z.im), ::cosh(z.re) * ::sin(z.im)};
}

template <typename T>
Complex<T> cosh(Complex<T> z) {
  if (z.im == 0) return {::cosh(z.re), z.im * ::copysign(T{1}, z.re)};
  if (z.re == 0 && !IsFinite(z.im)) return {z.im * 0, 0};
  if (IsInfinite(z.re) && !IsFinite(z.im)) return {::fabs(z.re), z.im * 0};
  return {::cosh(z.re) * ::cos(z.im), ::sinh(z.re) * ::sin(z.im)};
}

// This and the inverse functions follow Kahan, "Branch cuts for complex elementary functions",
// 1987.
template <typename T>
Complex<T> tanh(Complex<T> z) {
  if (z.im == 0) return {::tanh(z.re), z.im};
  if (IsInfinite(z.re)) return {::copysign(T{1}, z.re), ::copysign(T{0}, z.im)};
  if (!IsFinite(z.im)) return {z.re == 0 ? z.re : z.im * 0, z.im * 0};
  if (::fabs(z.re) > 20)
    return {::copysign(T{1}, z.re), 4 * ::sin(z.im) * ::cos(z.im) * ::exp(-2 * ::fabs(z.re))};
  const T t = ::tan(z.im), s = ::sinh(z.re), secant2 = 1 + t * t;
  return Complex<T>(secant2 * ::sqrt(1 + s * s) * s, t) / (1 + secant2 * s * s);
}

template <typename T>
Complex<T> asin(Complex<T> z) {
  if (z.re == 0) return {z.re, ::asinh(z.im)};
  if (fabs(z) > kFar) return {::atan2(z.re, ::fabs(z.im)), ::copysign(log(z).re + kLn2<T>, z.im)};
  const Complex<T> a = sqrt(Complex<T>(1 - z.re, -z.im)), b = sqrt(Complex<T>(1 + z.re, z.im));
  return {::atan2(z.re, a.re * b.re - a.im * b.im), ::asinh(a.re * b.im - a.im * b.re)};
}

template <typename T>
Complex<T> acos(Complex<T> z) {
  if (z.re == 0) return {kHalfPi<T>, -::asinh(z.im)};
  if (fabs(z) > kFar) return {::atan2(::fabs(z.im), z.re), ::copysign(log(z).re + kLn2<T>, -z.im)};
  const Complex<T> a = sqrt(Complex<T>(1 - z.re, -z.im)), b = sqrt(Complex<T>(1 + z.re, z.im));
  return {2 * ::atan2(a.re, b.re), ::asinh(b.re * a.im - b.im * a.re)};
}

template <typename T>
Complex<T> acosh(Complex<T> z) {
  const Complex<T> w = acos(z);
  return {::fabs(w.im), ::copysign(w.re, z.im)};
}

template <typename T>
Complex<T> atanh(Complex<T> z) {
  if (z.re == 0) return {z.re, ::atan(z.im)};
  const T x = ::fabs(z.re), y = z.im, modulus = fabs(z);
  if (modulus > kFar) {
    const Complex<T> inverse = IsFinite(modulus) ? Complex<T>(x, ::fabs(y)) / modulus / modulus : 0;
    return {::copysign(inverse.re, z.re),
            ::fabs(y) >= 0 ? ::copysign(kHalfPi<T> - inverse.im, y) : y};
  }
  // At 1, the square of a tiny y would be lost.
  const T real = x == 1 ? (::log(4 + y * y) - 2 * ::log(::fabs(y))) / 4
                        : ::log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  return {::copysign(real, z.re), ::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

// clang-format off
template <typename T> Complex<T> sin(Complex<T> z) { return Mirrored(sinh(Mirrored(z))); }
template <typename T> Complex<T> cos(Complex<T> z) { return cosh(Complex<T>(-z.im, z.re)); }
template <typename T> Complex<T> tan(Complex<T> z) { return Mirrored(tanh(Mirrored(z))); }
template <typename T> Complex<T> atan(Complex<T> z) { return Mirrored(atanh(Mirrored(z))); }
template <typename T> Complex<T> asinh(Complex<T> z) { return Mirrored(asin(Mirrored(z))); }
// clang-format on

}  // namespace tensord::complex_math

#endif  // CORE_TYPES_COMPLEX_MATH_H_
