// Turns one uniform sample into one of another distribution, under the same terms as
// special_math.h.
#ifndef CORE_TYPES_SAMPLING_MATH_H_
#define CORE_TYPES_SAMPLING_MATH_H_

#ifndef __CUDACC_RTC__
#include "core/types/special_math.h"
#endif

namespace tensord::scalar {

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

// In the same way as PoissonSample.
inline double BinomialSample(double trials, double chance, double uniform) {
  if (!(trials > 0 && chance > 0)) return trials * chance == 0 ? 0 : NotANumber();
  if (chance >= 1) return trials;
  const double mean = trials * chance, variance = mean * (1 - chance), odds = chance / (1 - chance);
  if (!(variance <= 0x1p20)) {
    const double z = NormalQuantile(uniform + 0x1p-54);
    return rint(mean + sqrt(variance) * z + (1 - 2 * chance) * (z * z - 1) / 6);
  }
  // The weights are relative to that of the mode, as differences of log-gammas would cancel.
  const double mode = fmin(floor(mean + chance), trials);
  double total = 1;
  for (int pass = 0; pass < 2; ++pass) {
    double left = uniform * total - 1, up = 1, down = 1;
    for (int step = 1; step < 1 << 14 && up + down > 1e-18 && (pass == 0 || left >= 0); ++step) {
      up *= odds * fmax(trials - mode - step + 1, 0.0) / (mode + step);
      down *= fmax(mode - step + 1, 0.0) / (odds * (trials - mode + step));
      total += up + down;
      left -= up + down;
      if (pass == 1 && left < 0) return left + down < 0 ? mode + step : mode - step;
    }
  }
  return mode;
}

// Marsaglia and Tsang's method, which rejects one try in twenty at most. Its draws come from
// SplitMix64, with `uniform` as the seed.
inline double GammaSample(double shape, double uniform) {
  if (!(shape > 0)) return shape == 0 ? 0 : NotANumber();
  auto state = static_cast<uint64_t>(uniform * 0x1p53);
  auto draw = [&] {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (static_cast<double>((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
  };
  const double boost = shape < 1 ? pow(draw(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (int tries = 0; tries < 32; ++tries) {
    const double radius = sqrt(-2 * log(draw())), z = radius * cos(2 * kPi * draw());
    const double root = 1 + z / sqrt(9 * d), v = root * root * root;
    if (v > 0 && log(draw()) < z * z / 2 + d * (1 - v + log(v))) return boost * d * v;
  }
  return boost * d;
}

}  // namespace tensord::scalar

#endif  // CORE_TYPES_SAMPLING_MATH_H_
