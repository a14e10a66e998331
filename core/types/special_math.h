// Special functions that <math.h> lacks, under the same terms as scalar_math.h. They work in
// double, and each of their loops is bounded whatever the argument.
#ifndef CORE_TYPES_SPECIAL_MATH_H_
#define CORE_TYPES_SPECIAL_MATH_H_

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

namespace tensord::scalar {

constexpr double kPi = 3.141592653589793;

inline double LogGamma(double x) {
#ifdef __CUDACC_RTC__
  return lgamma(x);
#else
  int sign = 0;  // lgamma would write this to a global.
  return lgamma_r(x, &sign);
#endif
}

// Halley's method, from Winitzki's approximation.
inline double InverseErf(double y) {
  const double size = fabs(y), tail = log1p(-size) + log1p(size);
  if (!(size < 1)) return y * -tail;
  const double shift = 2 / (kPi * 0.147) + tail / 2;
  double x = size < 0.01 ? size : sqrt(sqrt(shift * shift - tail / 0.147) - shift);
  for (int round = 0; round < 4; ++round) {
    const double error = size < 0.5 ? erf(x) - size : (1 - size) - erfc(x);
    const double step = error * exp(x * x) * sqrt(kPi) / 2;
    x -= step / (1 + x * step);
  }
  return copysign(x, y);
}

// The sum of (x + k)^-s over all k >= 0, for x > 0, by the Euler-Maclaurin formula. For s = 1,
// where that diverges, the finite part: minus the digamma function.
inline double Zeta(double s, double x) {
  double sum = 0;
  for (int k = 0; k < 16; ++k, ++x) sum += pow(x, -s);
  const double power = pow(x, -s);
  sum += (s == 1 ? -log(x) : pow(x, 1 - s) / (s - 1)) + power / 2;
  const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730};
  double term = s / 2 * power / x;
  for (int j = 1; j <= 6; ++j) {
    sum += bernoulli[j - 1] * term;
    term *= (s + 2 * j - 1) * (s + 2 * j) / ((2 * j + 1) * (2 * j + 2) * x * x);
  }
  return sum;
}

inline double Polygamma(double x, double n) {
  const double s = n + 1, parity = fmod(s, 2.0) == 0 ? 1 : -1, fraction = x - floor(x);
  if (n == 0 && x == 0) return -1 / x;
  if (n == 0 && x < 0 && fraction == 0) return sqrt(x);  // NaN, as the two limits differ.
  // Below zero, the terms up to the pole are a difference of two sums that run the other way.
  const double sum =
      x > 0 ? Zeta(s, x) : Zeta(s, fraction) + parity * (Zeta(s, 1 - fraction) - Zeta(s, 1 - x));
  return parity * exp(LogGamma(s)) * sum;
}

// Spends `uniform` on the probabilities, outward from the mode. Above a rate of 2^20 that takes too
// long, and the Cornish-Fisher expansion is off by less than one part in a million.
inline double PoissonSample(double rate, double uniform) {
  if (!(rate > 0)) return 0;
  if (rate > 0x1p20) {
    const double z = sqrt(2.0) * InverseErf(2 * uniform - 1 + 0x1p-53);
    return rint(rate + sqrt(rate) * z + (z * z - 1) / 6);
  }
  const double mode = floor(rate), peak = exp(mode * log(rate) - rate - LogGamma(mode + 1));
  uniform -= peak;
  for (double step = 1, up = peak, down = peak; uniform >= 0 && up + down > 1e-18; ++step) {
    uniform -= up *= rate / (mode + step);
    if (uniform < 0) return mode + step;
    uniform -= down *= (mode - step + 1) / rate;
    if (uniform < 0) return mode - step;
  }
  return mode;
}

}  // namespace tensord::scalar

#endif  // CORE_TYPES_SPECIAL_MATH_H_
