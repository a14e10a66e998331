#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/cpu/loops.h"
#include "core/types/bessel_math.h"
#include "core/types/element.h"
#include "core/types/sampling_math.h"
#include "core/types/scalar_math.h"
#include "core/types/special_math.h"

namespace tensord::cpu {
namespace {

using namespace scalar;
using enum Opcode;

template <typename T, typename F>
Loop Each(F /*function*/) {
  return [](const void* a, const void* b, const void* c, void* out, int64_t count) {
    const T *x = static_cast<const T*>(a), *y = static_cast<const T*>(b);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<F, T>) {
        static_cast<std::invoke_result_t<F, T>*>(out)[i] = F{}(x[i]);
      } else if constexpr (std::is_invocable_v<F, T, T>) {
        static_cast<T*>(out)[i] = F{}(x[i], y[i]);
      } else {
        static_cast<T*>(out)[i] = F{}(x[i], y[i], static_cast<const T*>(c)[i]);
      }
    }
    return true;
  };
}

template <typename T, T (*divide)(T, T)>
bool DivisionLoop(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
  bool by_zero = false;
  for (int64_t i = 0; i < count; ++i) {
    // A client may write shared memory meanwhile, so the divisor is read exactly once.
    const T divisor = static_cast<const volatile T*>(b)[i];
    by_zero |= std::is_integral_v<T> && divisor == 0;
    static_cast<T*>(out)[i] = divide(static_cast<const T*>(a)[i], divisor);
  }
  return !by_zero;
}

bool RequireLoop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  std::memmove(out, a, count);
  return std::memchr(out, 0, count) == nullptr;
}

template <typename T>
Loop FindInexactLoop(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case kLog2:  return Each<T>([](T a) { return log2(a); });
    case kLog10: return Each<T>([](T a) { return log10(a); });
    case kTan:   return Each<T>([](T a) { return tan(a); });
    case kAsin:  return Each<T>([](T a) { return asin(a); });
    case kAcos:  return Each<T>([](T a) { return acos(a); });
    case kAtan:  return Each<T>([](T a) { return atan(a); });
    case kSinh:  return Each<T>([](T a) { return sinh(a); });
    case kCosh:  return Each<T>([](T a) { return cosh(a); });
    case kAsinh: return Each<T>([](T a) { return asinh(a); });
    case kAcosh: return Each<T>([](T a) { return acosh(a); });
    case kAtanh: return Each<T>([](T a) { return atanh(a); });
    case kPow:   return Each<T>([](T a, T b) { return pow(a, b); });
    default:     return nullptr;
  }
  // clang-format on
}

template <typename T>
Loop FindComplexLoop(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case kAbs:     return Each<T>([](T a) { return fabs(a); });
    case kSign:    return Each<T>([](T a) { return complex_math::Sign(a); });
    case kConj:    return Each<T>([](T a) { return Conjugate(a); });
    case kSqrt:    return Each<T>([](T a) { return sqrt(a); });
    case kExp:     return Each<T>([](T a) { return exp(a); });
    case kExpm1:   return Each<T>([](T a) { return expm1(a); });
    case kLog:     return Each<T>([](T a) { return log(a); });
    case kLog1p:   return Each<T>([](T a) { return log1p(a); });
    case kSin:     return Each<T>([](T a) { return sin(a); });
    case kCos:     return Each<T>([](T a) { return cos(a); });
    case kTanh:    return Each<T>([](T a) { return tanh(a); });
    case kSigmoid: return Each<T>([](T a) { return 1 / (1 + exp(-a)); });
    case kDiv:     return Each<T>([](T a, T b) { return a / b; });
    default:       return FindInexactLoop<T>(opcode);
  }
  // clang-format on
}

template <typename T>
Loop FindFloatLoop(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case kErf:       return Each<T>([](T a) { return erf(a); });
    case kErfc:      return Each<T>([](T a) { return erfc(a); });
    case kErfinv:    return Each<T>([](T a) -> T { return InverseErf(a); });
    case kLgamma:    return Each<T>([](T a) -> T { return LogGamma(a); });
    case kErfcx:     return Each<T>([](T a) -> T { return ScaledErfc(a); });
    case kNdtri:     return Each<T>([](T a) -> T { return NormalQuantile(a); });
    case kAiry:      return Each<T>([](T a) -> T { return Airy(a); });
    case kAtan2:     return Each<T>([](T a, T b) { return atan2(a, b); });
    case kHypot:     return Each<T>([](T a, T b) { return hypot(a, b); });
    case kNextAfter: return Each<T>([](T a, T b) { return nextafter(a, b); });
    case kLogAddExp: return Each<T>([](T a, T b) { return LogOfSum(a, b); });
    case kPolygamma: return Each<T>([](T a, T b) { return Polygamma(a, b); });
    case kZeta:      return Each<T>([](T a, T b) { return HurwitzZeta(a, b); });
    case kGammaLower: return Each<T>([](T a, T b) { return IncompleteGamma(a, b, false); });
    case kGammaUpper: return Each<T>([](T a, T b) { return IncompleteGamma(a, b, true); });
    case kBesselJ:   return Each<T>([](T a, T b) { return BesselJ(a, b); });
    case kBesselY:   return Each<T>([](T a, T b) { return BesselY(a, b); });
    case kBesselI:   return Each<T>([](T a, T b) { return ScaledBesselI(a, b); });
    case kBesselK:   return Each<T>([](T a, T b) { return ScaledBesselK(a, b); });
    case kGammaSample: return Each<T>([](T a, T b) { return GammaSample(a, b); });
    case kBinomial:  return Each<T>([](T a, T b, T c) { return BinomialSample(a, b, c); });
    case kPoisson:   return Each<T>([](T a, T b) { return PoissonSample(a, b); });
    default:         return FindInexactLoop<T>(opcode);
  }
  // clang-format on
}

template <typename T>
Loop FindNumericLoop(Opcode opcode) {
  if (opcode == kFloorDiv) return &DivisionLoop<T, FloorQuotient>;
  if (opcode == kRemainder) return &DivisionLoop<T, Remainder>;
  if (opcode == kFmod) return &DivisionLoop<T, Fmod>;
  if constexpr (std::is_integral_v<T>) {
    if (opcode == kPow) return Each<T>([](T a, T b) { return Power(a, b); });
    if (opcode == kGcd) return Each<T>([](T a, T b) { return Gcd(a, b); });
    return &DivisionLoop<T, Quotient>;
  } else {
    return FindFloatLoop<T>(opcode);
  }
}

}  // namespace

Loop FindScalarLoop(Opcode opcode, DType operand) {
  return VisitType(operand, [&]<typename T>(T) -> Loop {
    if constexpr (std::is_same_v<T, uint8_t>) {
      return &RequireLoop;
    } else if constexpr (kIsComplex<T>) {
      return FindComplexLoop<T>(opcode);
    } else {
      return FindNumericLoop<T>(opcode);
    }
  });
}

}  // namespace tensord::cpu
