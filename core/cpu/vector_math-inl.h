// Elementary functions on vectors, right for every input. Highway compiles this once per target.
#if defined(CORE_CPU_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CORE_CPU_VECTOR_MATH_INL_H_
#undef CORE_CPU_VECTOR_MATH_INL_H_
#else
#define CORE_CPU_VECTOR_MATH_INL_H_
#endif

#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <ranges>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's approximations hold within a range. Each struct gives that range, which excludes NaN,
// and the C library's function for the lanes outside it.

// The approximations miss the exact values at zero, and its sign.
auto KeepingZero(auto d, auto x, auto y) { return hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, y); }

struct Exp {
  static auto Fast(auto d, auto x) { return hn::Exp(d, x); }
  template <class D>
  static auto Holds(D d, hn::Vec<D> x) {
    return hn::Le(x, hn::Set(d, sizeof(hn::TFromD<D>) == 4 ? 88 : 706));
  }
  static auto Exact(auto x) { return std::exp(x); }
};

struct Expm1 : Exp {
  static auto Fast(auto d, auto x) { return KeepingZero(d, x, hn::Expm1(d, x)); }
  static auto Exact(auto x) { return std::expm1(x); }
};

struct Sigmoid {
  static auto Fast(auto d, auto x) {
    return hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), hn::Exp(d, hn::Neg(x))));
  }
  static auto Holds(auto d, auto x) { return Exp::Holds(d, hn::Neg(x)); }
  static auto Exact(auto x) { return 1 / (1 + std::exp(-x)); }
};

struct Log {
  static auto Fast(auto d, auto x) { return hn::Log(d, x); }
  static auto Holds(auto d, auto x) { return hn::And(hn::Gt(x, hn::Zero(d)), hn::IsFinite(x)); }
  static auto Exact(auto x) { return std::log(x); }
};

struct Log1p {
  static auto Fast(auto d, auto x) { return hn::Log1p(d, x); }
  static auto Holds(auto d, auto x) { return hn::And(hn::Ge(x, hn::Zero(d)), hn::IsFinite(x)); }
  static auto Exact(auto x) { return std::log1p(x); }
};

struct Sin {
  static auto Fast(auto d, auto x) { return KeepingZero(d, x, hn::Sin(d, x)); }
  static auto Holds(auto d, auto x) { return hn::Le(hn::Abs(x), hn::Set(d, 39000)); }
  static auto Exact(auto x) { return std::sin(x); }
};

struct Cos : Sin {
  static auto Fast(auto d, auto x) {
    return hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, 1e-8)), hn::Set(d, 1), hn::Cos(d, x));
  }
  static auto Exact(auto x) { return std::cos(x); }
};

template <class D>
hn::Vec<D> Horner(D d, hn::Vec<D> t, std::initializer_list<float> highest_first) {
  hn::Vec<D> sum = hn::Set(d, *highest_first.begin());
  for (const float coefficient : highest_first | std::views::drop(1))
    sum = hn::MulAdd(sum, t, hn::Set(d, coefficient));
  return sum;
}

struct Tanh {
  static auto Fast(auto d, auto x) { return hn::Tanh(d, x); }
  static auto Holds(auto /*d*/, auto x) { return hn::Eq(x, x); }
  static auto Exact(auto x) { return std::tanh(x); }
};

// Within 3 ulp. It is h / (h + 1), for h = expm1(2 |x|) / 2. As the result is 1 beyond 10, that
// needs none of the care for huge arguments that a general expm1 takes.
struct Tanh32 : Tanh {
  template <class D>
  static auto Fast(D d, hn::Vec<D> x) {
    constexpr float kStep = std::numbers::ln2_v<float> / 2;
    const auto size = hn::Min(hn::Abs(x), hn::Set(d, 10)), half = hn::Set(d, 0.5F);
    // |x| = n kStep + r. Adding this rounds n, and leaves the exponent of 2^n in the last bits.
    const auto rounder = hn::Set(d, 0x1p23F + 127);
    const auto rounded = hn::MulAdd(size, hn::Set(d, 1 / kStep), rounder);
    const auto power =
        hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
    const auto r = hn::NegMulAdd(hn::Sub(rounded, rounder), hn::Set(d, kStep), size);
    // A weighted minimax fit of (expm1(2 r) / 2 - r) / r^2.
    const auto fit =
        Horner(d, r, {0.0444240533F, 0.13386476F, 0.333337605F, 0.666661739F, 0.99999994F});
    const auto h =
        hn::MulAdd(power, hn::MulAdd(hn::Mul(r, r), fit, r), hn::MulSub(power, half, half));
    return hn::CopySignToAbs(hn::Div(h, hn::Add(h, hn::Set(d, 1))), x);
  }
};

// For float32, within 1.5 ulp. Both polynomials are weighted minimax fits.
struct Erf : Tanh {
  static auto Fast(auto d, auto x) {
    const auto one = hn::Set(d, 1), size = hn::Abs(x);
    // Of erf(x) / x - 1 in x^2 up to 1, and of log(erfc(x)) in x - 1 from there to 4.
    const auto near = Horner(d, hn::Mul(x, x),
                             {7.85377852e-5F, -8.01017275e-4F, 5.18832589e-3F, -0.026853811F,
                              0.112835854F, -0.37612626F, 0.128379166F});
    const auto far = Horner(d, hn::Sub(hn::Min(size, hn::Set(d, 4)), one),
                            {-1.80496663e-5F, 2.68143922e-4F, -1.96585618e-3F, 0.0100007886F,
                             -0.041542083F, -0.843111455F, -2.63896728F, -1.84960556F});
    return hn::IfThenElse(hn::Lt(size, one), hn::MulAdd(x, near, x),
                          hn::CopySign(hn::Sub(one, hn::Exp(d, far)), x));
  }
  static auto Exact(auto x) { return std::erf(x); }
};

template <class F, class D>
HWY_NOINLINE hn::Vec<D> MendLanes(D d, hn::Vec<D> x, hn::Vec<D> y) {
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::Store(x, d, lanes);
  for (auto& lane : lanes) lane = F::Exact(lane);
  return hn::IfThenElse(F::Holds(d, x), y, hn::Load(d, lanes));
}

template <class F, class D>
HWY_INLINE HWY_FLATTEN hn::Vec<D> Evaluate(D d, hn::Vec<D> x) {
  const hn::Vec<D> y = F::Fast(d, x);
  return HWY_LIKELY(hn::AllTrue(d, F::Holds(d, x))) ? y : MendLanes<F>(d, x, y);
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // CORE_CPU_VECTOR_MATH_INL_H_
