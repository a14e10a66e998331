// Bessel and Airy functions, under the same terms as special_math.h.
#ifndef CORE_TYPES_BESSEL_MATH_H_
#define CORE_TYPES_BESSEL_MATH_H_

#ifndef __CUDACC_RTC__
#include "core/types/special_math.h"
#endif

namespace tensord::scalar {

inline double BesselJ(double x, double order) { return jn(static_cast<int>(order), x); }
inline double BesselY(double x, double order) { return yn(static_cast<int>(order), x); }

// Hankel's series for a large argument, summed up to its least term. A `sign` of 1 gives that of K,
// and -1 that of I.
inline double HankelSeries(double x, double order, double sign) {
  double sum = 1, term = 1;
  for (int k = 1; k < 40; ++k)
    sum += term *= sign * (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
  return sum;
}

inline double ScaledBesselI(double x, double order) {
  const double size = fabs(x), sign = x < 0 && fmod(order, 2.0) != 0 ? -1 : 1;
  if (!(size < 20)) return sign * HankelSeries(size, order, -1) / sqrt(2 * kPi * size);
  double term = pow(size / 2, order) * exp(-size - LogGamma(order + 1)), sum = term;
  for (int k = 1; k < 50; ++k) sum += term *= size * size / (4 * k * (k + order));
  return sign * sum;
}

// The integral of exp(-x (cosh t - 1)) cosh(order t), on which the trapezoidal rule converges
// exponentially.
inline double ScaledBesselK(double x, double order) {
  if (!(x > 0)) return x == 0 ? Infinity() : NotANumber();
  if (x >= 20) return HankelSeries(x, order, 1) * sqrt(kPi / (2 * x));
  constexpr double kStep = 0.125;
  double sum = 0.5, term = 1;
  for (int k = 1; k < 6000 && term > sum * 1e-18; ++k) {
    const double t = k * kStep, half = sinh(t / 2);
    sum += term = exp(-2 * x * half * half) * cosh(order * t);
  }
  return sum * kStep;
}

inline double Airy(double x) {
  const double size = fabs(x), zeta = 2 * size * sqrt(size) / 3;
  if (size == Infinity()) return NotANumber();  // As in PyTorch.
  if (x > 1) return sqrt(x / 3) / kPi * exp(-zeta) * ScaledBesselK(zeta, 1.0 / 3);
  if (x < -7) {
    double sum = 0, term = 1;
    for (int k = 0; k < 24; ++k) {
      sum += term * cos(zeta - kPi / 4 - k * kPi / 2);
      term *= (6 * k + 1) * (6 * k + 5) / (72 * (k + 1) * zeta);
    }
    return sum / sqrt(kPi * sqrt(size));
  }
  // The two power series that solve y'' = x y, from the value and the slope at 0.
  double even = 0.3550280538878172, odd = -0.2588194037928068 * x, sum = even + odd;
  for (int k = 3; k < 120; k += 3) {
    even *= x * x * x / (k * (k - 1));
    odd *= x * x * x / (k * (k + 1));
    sum += even + odd;
  }
  return sum;
}

}  // namespace tensord::scalar

#endif  // CORE_TYPES_BESSEL_MATH_H_
