#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/cpu/loops.h"
#include "core/types/scalar_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/elementwise_loops.cc"
#include "hwy/foreach_target.h"

#include "core/cpu/vector_math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

using namespace scalar;

// Plain arithmetic is written per element, and the compiler vectorizes it for this target.
template <typename T, typename F>
HWY_FLATTEN bool ElementLoop(const void* a, const void* b, const void* /*c*/, void* out,
                             int64_t count) {
  const T* x = static_cast<const T*>(a);
  const T* y = static_cast<const T*>(b);
  auto at = [&](int64_t i) {
    if constexpr (std::is_invocable_v<F, T>) {
      return F{}(x[i]);
    } else {
      return F{}(x[i], y[i]);
    }
  };
  using Result =
      std::conditional_t<std::is_same_v<decltype(at(0)), bool>, uint8_t, decltype(at(0))>;
#pragma GCC ivdep
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) static_cast<Result*>(out)[i] = at(i);
  return true;
}

template <typename T>
bool WhereLoop(const void* a, const void* b, const void* c, void* out, int64_t count) {
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    const T yes = static_cast<const T*>(b)[i], no = static_cast<const T*>(c)[i];
    static_cast<T*>(out)[i] = static_cast<const uint8_t*>(a)[i] ? yes : no;
  }
  return true;
}

template <typename T, typename F>
HWY_FLATTEN bool VectorLoop(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                            int64_t count) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const T* x = static_cast<const T*>(a);
  T* y = static_cast<T*>(out);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(Evaluate<F>(d, hn::LoadU(d, x + i)), d, y + i);
  if (i < count) {
    hn::StoreN(Evaluate<F>(d, hn::LoadNOr(hn::Set(d, 1), d, x + i, count - i)), d, y + i,
               count - i);
  }
  return true;
}

template <typename T, typename F>
Loop Each(F /*function*/) {
  return &ElementLoop<T, F>;
}

// GCC converts these one at a time.
template <typename From, typename To>
bool HalfLoop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<From, decltype(wide)> from;
  const hn::Rebind<To, decltype(wide)> to;
  auto convert = [&](auto x) HWY_ATTR {
    if constexpr (sizeof(To) == 2) {
      return hn::DemoteTo(to, x);
    } else {
      return hn::PromoteTo(to, x);
    }
  };
  const From* x = static_cast<const From*>(a);
  To* y = static_cast<To*>(out);
  int64_t i = 0;
  for (const int64_t lanes = hn::Lanes(wide); i + lanes <= count; i += lanes)
    hn::StoreU(convert(hn::LoadU(from, x + i)), to, y + i);
  hn::StoreN(convert(hn::LoadN(from, x + i, count - i)), to, y + i, count - i);
  return true;
}

template <typename T>
Loop FindFloatLoop(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case Opcode::kFloor:    return Each<T>([](T a) { return std::floor(a); });
    case Opcode::kCeil:     return Each<T>([](T a) { return std::ceil(a); });
    case Opcode::kRound:    return Each<T>([](T a) { return std::nearbyint(a); });
    case Opcode::kTrunc:    return Each<T>([](T a) { return std::trunc(a); });
    case Opcode::kSqrt:     return Each<T>([](T a) { return std::sqrt(a); });
    case Opcode::kDiv:      return Each<T>([](T a, T b) { return a / b; });
    case Opcode::kCopysign: return Each<T>([](T a, T b) { return std::copysign(a, b); });
    case Opcode::kExp:      return &VectorLoop<T, Exp>;
    case Opcode::kExpm1:    return &VectorLoop<T, Expm1>;
    case Opcode::kLog:      return &VectorLoop<T, Log>;
    case Opcode::kLog1p:    return &VectorLoop<T, Log1p>;
    case Opcode::kSin:      return &VectorLoop<T, Sin>;
    case Opcode::kCos:      return &VectorLoop<T, Cos>;
    case Opcode::kTanh:     return sizeof(T) == 4 ? &VectorLoop<float, Tanh32> : &VectorLoop<double, Tanh>;
    case Opcode::kSigmoid:  return &VectorLoop<T, Sigmoid>;
    case Opcode::kErf:      return sizeof(T) == 4 ? &VectorLoop<float, Erf> : nullptr;
    default:                return nullptr;
  }
  // clang-format on
}

template <typename T>
Loop FindBitwiseLoop(Opcode opcode) {
  if constexpr (std::is_same_v<T, int64_t>) {
    if (opcode == Opcode::kPhilox) return Each<T>([](T a, T b) { return RandomBits(a, b); });
  }
  // clang-format off
  switch (opcode) {
    case Opcode::kNot:        return Each<T>([](T a) { return Inverted(a); });
    case Opcode::kAnd:        return Each<T>([](T a, T b) -> T { return a & b; });
    case Opcode::kOr:         return Each<T>([](T a, T b) -> T { return a | b; });
    case Opcode::kXor:        return Each<T>([](T a, T b) -> T { return a ^ b; });
    case Opcode::kShiftLeft:  return Each<T>([](T a, T b) -> T { return ShiftedLeft<uint64_t>(a, b); });
    case Opcode::kShiftRight: return Each<T>([](T a, T b) -> T { return ShiftedRight<decltype(a + 0L)>(a, b); });
    default:                  return nullptr;
  }
  // clang-format on
}

template <typename T>
Loop FindRealLoop(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case Opcode::kAbs:       return Each<T>([](T a) -> T { return Magnitude(a); });
    case Opcode::kSign:      return Each<T>([](T a) { return Sign(a); });
    case Opcode::kMaximum:   return Each<T>([](T a, T b) { return Larger(a, b); });
    case Opcode::kMinimum:   return Each<T>([](T a, T b) { return Smaller(a, b); });
    case Opcode::kLess:      return Each<T>([](T a, T b) { return a < b; });
    case Opcode::kLessEqual: return Each<T>([](T a, T b) { return a <= b; });
    default:                 break;
  }
  // clang-format on
  if constexpr (std::is_integral_v<T>) {
    return FindBitwiseLoop<T>(opcode);
  } else {
    return FindFloatLoop<T>(opcode);
  }
}

template <typename T>
Loop FindTypedLoop(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case Opcode::kNeg:      return Each<T>([](T a) { return Negated(a); });
    case Opcode::kAdd:      return Each<T>([](T a, T b) { return Plus(a, b); });
    case Opcode::kSub:      return Each<T>([](T a, T b) { return Minus(a, b); });
    case Opcode::kMul:      return Each<T>([](T a, T b) { return Times(a, b); });
    case Opcode::kEqual:    return Each<T>([](T a, T b) { return a == b; });
    case Opcode::kNotEqual: return Each<T>([](T a, T b) { return a != b; });
    case Opcode::kWhere:    return &WhereLoop<T>;
    default:                break;
  }
  // clang-format on
  if constexpr (kIsComplex<T>) {
    return nullptr;
  } else {
    return FindRealLoop<T>(opcode);
  }
}

Loop FindCastLoop(DType from, DType to) {
#if HWY_TARGET != HWY_SSE2  // Highway's stand-in for the instruction does not round to nearest.
  if (from == DType::kFloat32 && to == DType::kFloat16) return &HalfLoop<float, hwy::float16_t>;
  if (from == DType::kFloat16 && to == DType::kFloat32) return &HalfLoop<hwy::float16_t, float>;
#endif
  return VisitStoredType(from, [&]<typename From>(From) {
    return VisitStoredType(
        to, []<typename To>(To) { return Each<From>([](From a) { return Convert<To>(a); }); });
  });
}

Loop FindLoopForTarget(Opcode opcode, DType operand, DType result) {
  if (opcode == Opcode::kCast) return FindCastLoop(operand, result);
  const Loop loop = VisitType(operand, [&]<typename T>(T) { return FindTypedLoop<T>(opcode); });
  return loop != nullptr ? loop : FindScalarLoop(opcode, operand);
}

int64_t CurrentTarget() { return HWY_TARGET; }

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindLoopForTarget);
HWY_EXPORT(CurrentTarget);

Loop FindLoop(Opcode opcode, DType operand, DType result) {
  return HWY_DYNAMIC_DISPATCH(FindLoopForTarget)(opcode, operand, result);
}

std::string_view SimdTarget() {
  const int64_t target = HWY_DYNAMIC_DISPATCH(CurrentTarget)();
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
