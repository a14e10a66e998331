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

inline double NotANumber() { return sqrt(-1.0); }
inline double Infinity() { return -log(0.0); }

inline double HurwitzZeta(double s, double x) {
  if (s == 1 || (s > 1 && x <= 0 && x == floor(x))) return Infinity();
  if (!(s > 1) || (x <= 0 && s != floor(s))) return NotANumber();
  if (x > 0) return Zeta(s, x);
  const double fraction = x - floor(x), parity = fmod(s, 2.0) == 0 ? 1 : -1;
  return Zeta(s, fraction) + parity * (Zeta(s, 1 - fraction) - Zeta(s, 1 - x));
}

// exp(x^2) erfc(x). Where those two leave the range of a double, the asymptotic series is exact.
inline double ScaledErfc(double x) {
  if (!(x > 25)) return exp(x * x) * erfc(x);
  double sum = 1, term = 1;
  for (int k = 1; k < 9; ++k) sum += term *= (0.5 - k) / (x * x);
  return sum / (x * sqrt(kPi));
}

// In the tails, Newton's method on the logarithm of the distribution function.
inline double NormalQuantile(double p) {
  const double tail = p < 0.5 ? p : 1 - p;
  if (!(tail > 0 && tail < 0.01)) return sqrt(2.0) * InverseErf(2 * p - 1);
  double x = sqrt(-log(tail));
  for (int round = 0; round < 6; ++round) {
    const double scaled = ScaledErfc(x);
    x += (log(scaled / 2) - x * x - log(tail)) * scaled * sqrt(kPi) / 2;
  }
  return copysign(sqrt(2.0) * x, p - 0.5);
}

// The lower function by its series below the mode, and the upper one by its continued fraction
// above. Both take about 9 sqrt(a) steps, so a large shape takes the first term of Temme's
// expansion.
inline double IncompleteGamma(double a, double x, bool upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == Infinity()))) return NotANumber();
  if (a == 0 || x == Infinity()) return upper ? 0 : 1;
  if (x == 0 || a == Infinity()) return upper ? 1 : 0;
  if (a > 1e5) {
    const double shift = (x - a) / a, eta = copysign(sqrt(2 * (shift - log1p(shift))), shift);
    const double slope = fabs(shift) < 1e-4 ? eta / 12 - 1.0 / 3 : 1 / shift - 1 / eta;
    const double rest = exp(-a * eta * eta / 2) / sqrt(2 * kPi * a) * slope, z = eta * sqrt(a / 2);
    return upper ? erfc(z) / 2 + rest : erfc(-z) / 2 - rest;
  }
  constexpr int kMaxSteps = 4000;
  const double front = exp(a * log(x) - x - LogGamma(a));
  if (x < a + 1) {
    double sum = 1 / a, term = sum;
    for (int k = 1; k < kMaxSteps && term > sum * 1e-17; ++k) sum += term *= x / (a + k);
    return upper ? 1 - front * sum : front * sum;
  }
  // Lentz's method.
  double b = x + 1 - a, c = 1e300, d = 1 / b, fraction = d;
  for (int k = 1; k < kMaxSteps && fabs(c * d - 1) > 3e-16; ++k) {
    b += 2;
    d = 1 / (b + k * (a - k) * d);
    c = b + k * (a - k) / c;
    fraction *= c * d;
  }
  return upper ? front * fraction : 1 - front * fraction;
}

}  // namespace tensord::scalar

#endif  // CORE_TYPES_SPECIAL_MATH_H_
