#include "core/ops/elementwise/transcendental.h"

#include <cmath>
#include <numbers>
#include <optional>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/families.h"

namespace tensord {
namespace {

using enum Domain;
using enum Opcode;
using P = const Point&;
using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2, std::numbers::pi;

Expr Sinh(const Expr& x);
Expr Cosh(const Expr& x);

Expr PolygammaOf(const Expr& x, const Expr& order);

// As a number of the gradient's kind.
Expr NumberFor(const Expr& grad, Complex<double> z) {
  return IsComplex(grad.dtype()) ? Scalar(z) : Scalar(z.re);
}

// The limits at a base of 0 are taken to be 0, where the formulas would give NaN.
Expr PowByBase(P p) {
  const Expr exponent = p.b();
  TD_PROPAGATE(exponent);
  if (!exponent->is_number())
    return Where(Equal(exponent, 0), 0, p.g * (exponent * Pow(p.a(), exponent - 1)));
  const auto power = exponent->number().As<Complex<double>>();
  return power == 0 ? Where(false, p.g, 0)
                    : p.g * (exponent * Pow(p.a(), NumberFor(p.g, power - 1)));
}

Expr PowByExponent(P p) {
  const Expr base = p.a();
  TD_PROPAGATE(base);
  const Expr rising = Real(p.b()) >= 0;
  if (!base->is_number()) return p.g * Where(Equal(base, 0) & rising, 0, p.y() * Log(base));
  const auto number = base->number().As<Complex<double>>();
  const Expr logarithm = NumberFor(p.g, IsComplex(p.g.dtype()) ? log(number) : std::log(number.re));
  return p.g * Where(rising & (number == 0), 0, p.y() * logarithm);
}

Expr Squared(const Expr& x) { return x * x; }

// 1 / (a^2 + b^2), or 0 at the origin.
Expr InverseNorm(P p) {
  const Expr norm = Squared(p.a()) + Squared(p.b()), origin = Equal(norm, 0);
  return Where(origin, 0, 1 / Where(origin, 1, norm));
}

// clang-format off
constexpr Rule kSqrtRule{kSqrt, kInexact,       {{{kOutput, [](P p) { return p.g / (2 * p.y()); }}}}};
constexpr Rule kExpRule{kExp, kInexact,         {{{kOutput, [](P p) { return p.g * p.y(); }}}}};
constexpr Rule kExpm1Rule{kExpm1, kInexact,     {{{kOutput, [](P p) { return p.g * (p.y() + 1); }}}}};
constexpr Rule kLogRule{kLog, kInexact,         {{{kFirst,  [](P p) { return p.g / p.a(); }}}}};
constexpr Rule kLog1pRule{kLog1p, kInexact,     {{{kFirst,  [](P p) { return p.g / (p.a() + 1); }}}}};
constexpr Rule kLog2Rule{kLog2, kInexact,       {{{kFirst,  [](P p) { return p.g / (p.a() * ln2); }}}}};
constexpr Rule kLog10Rule{kLog10, kInexact,     {{{kFirst,  [](P p) { return p.g / (p.a() * ln10); }}}}};
constexpr Rule kSinRule{kSin, kInexact,         {{{kFirst,  [](P p) { return p.g * Cos(p.a()); }}}}};
constexpr Rule kCosRule{kCos, kInexact,         {{{kFirst,  [](P p) { return p.g * -Sin(p.a()); }}}}};
constexpr Rule kTanRule{kTan, kInexact,         {{{kOutput, [](P p) { return p.g * (1 + Squared(p.y())); }}}}};
constexpr Rule kAsinRule{kAsin, kInexact,       {{{kFirst,  [](P p) { return p.g / Sqrt(1 - Squared(p.a())); }}}}};
constexpr Rule kAcosRule{kAcos, kInexact,       {{{kFirst,  [](P p) { return -p.g / Sqrt(1 - Squared(p.a())); }}}}};
constexpr Rule kAtanRule{kAtan, kInexact,       {{{kFirst,  [](P p) { return p.g / (1 + Squared(p.a())); }}}}};
constexpr Rule kSinhRule{kSinh, kInexact,       {{{kFirst,  [](P p) { return p.g * Cosh(p.a()); }}}}};
constexpr Rule kCoshRule{kCosh, kInexact,       {{{kFirst,  [](P p) { return p.g * Sinh(p.a()); }}}}};
constexpr Rule kTanhRule{kTanh, kInexact,       {{{kOutput, [](P p) { return p.g * (1 - Squared(p.y())); }}}}};
constexpr Rule kAsinhRule{kAsinh, kInexact,     {{{kFirst,  [](P p) { return p.g / Sqrt(1 + Squared(p.a())); }}}}};
constexpr Rule kAcoshRule{kAcosh, kInexact,     {{{kFirst,  [](P p) { return p.g / (Sqrt(p.a() - 1) * Sqrt(p.a() + 1)); }}}}};
constexpr Rule kAtanhRule{kAtanh, kInexact,     {{{kFirst,  [](P p) { return p.g / (1 - Squared(p.a())); }}}}};
constexpr Rule kSigmoidRule{kSigmoid, kInexact, {{{kOutput, [](P p) { return p.g * (1 - p.y()) * p.y(); }}}}};
constexpr Rule kErfRule{kErf, kInexact,         {{{kFirst,  [](P p) { return p.g * (2 * inv_sqrtpi * Exp(-Squared(p.a()))); }}}}};
constexpr Rule kErfcRule{kErfc, kInexact,       {{{kFirst,  [](P p) { return p.g * (-2 * inv_sqrtpi * Exp(-Squared(p.a()))); }}}}};
constexpr Rule kErfinvRule{kErfinv, kInexact,   {{{kOutput, [](P p) { return p.g * (Exp(Squared(p.y())) / (2 * inv_sqrtpi)); }}}}};
constexpr Rule kLgammaRule{kLgamma, kInexact,   {{{kFirst,  [](P p) { return p.g * PolygammaOf(p.a(), 0); }}}}};

constexpr Rule kPowRule{kPow, kOwn, {{{kBoth, PowByBase}, {kBoth | kOutput, PowByExponent}}}};
constexpr Rule kPolygammaRule{kPolygamma, kInexact, {{
    {kBoth, [](P p) { return p.g * PolygammaOf(p.a(), p.b()->number().As<double>() + 1); }}}}};
constexpr Rule kAtan2Rule{kAtan2, kInexact, {{
    {kBoth, [](P p) { return p.g * (p.b() * InverseNorm(p)); }},
    {kBoth, [](P p) { return p.g * (-p.a() * InverseNorm(p)); }}}}};
constexpr Rule kHypotRule{kHypot, kOwn, {{
    {kFirst | kOutput,  [](P p) { return p.g * (p.a() / p.y()); }},
    {kSecond | kOutput, [](P p) { return p.g * (p.b() / p.y()); }}}}};
constexpr Rule kLogAddExpRule{kLogAddExp, kOwn, {{
    {kBoth, [](P p) { return p.g * Sigmoid(p.a() - p.b()); }},
    {kBoth, [](P p) { return p.g * Sigmoid(p.b() - p.a()); }}}}};
// clang-format on

Expr Sinh(const Expr& x) { return Unary<kSinhRule>(x); }
Expr Cosh(const Expr& x) { return Unary<kCoshRule>(x); }

Expr PolygammaOf(const Expr& x, const Expr& order) { return Binary<kPolygammaRule>(x, order); }
Expr Digamma(const Expr& x) { return PolygammaOf(x, 0); }
Expr Rsqrt(const Expr& x) { return Pow(AsInexact(x), -0.5); }
Expr Square(const Expr& x) { return Pow(x, 2); }
Expr Exp2(const Expr& x) { return Pow(2.0, x); }
Expr Radians(const Expr& x) { return x * (pi / 180); }
Expr Degrees(const Expr& x) { return x * (180 / pi); }
Expr Ldexp(const Expr& x, const Expr& exponent) {
  return InFullPrecision({x, exponent}, [](Inputs wide) {
    return wide[0] * Exp2(Cast(wide[1], ResultType(wide[0].context(), {wide[0], 1.0})));
  });
}

Expr Polygamma(const Expr& x, int64_t order) {
  return order < 0 ? Invalid("the order must not be negative") : PolygammaOf(x, order);
}

Expr CheckedPow(const Expr& base, const Expr& exponent) {
  if (exponent->is_number() && exponent->number().As<double>() < 0 &&
      !IsInexact(ResultType(base.context(), {base, exponent}))) {
    return Invalid("integers cannot be raised to a negative integer power; convert them to floats");
  }
  return Pow(base, exponent);
}

Expr Logit(const Expr& input, std::optional<Scalar> eps) {
  if (IsComplex(input.dtype())) return Invalid("not defined for complex tensors");
  return InFullPrecision(AsInexact(input), [&](const Expr& x) {
    const double low = eps.value_or(0).As<double>();
    const Expr p = eps ? Where(x < low, low, Where(x > 1 - low, 1 - low, x)) : x;
    return Log(p / (1 - p));
  });
}

// Near 0 the quotient's derivatives would cancel, so the series takes over.
Expr Sinc(const Expr& input) {
  return InFullPrecision(AsInexact(input), [](const Expr& x) {
    const Expr angle = x * pi, near = Abs(angle) < 0.03, far = Where(near, 1, angle);
    const Expr t = Squared(Where(near, angle, 0));
    return Where(near, 1 - t / 6 * (1 - t / 20 * (1 - t / 42)), Sin(far) / far);
  });
}

Expr Xlogy(const Expr& factor, const Expr& argument) {
  if (IsComplex(factor.dtype())) return Invalid("not defined for complex tensors");
  return InFullPrecision({factor, argument}, [](Inputs wide) {
    const Expr &x = wide[0], &y = wide[1];
    return x * Log(Where(Equal(x, 0) & ((y <= 0) | IsInf(y)), 1,
                         Cast(y, ResultType(x.context(), {x, y, 1.0}))));
  });
}

}  // namespace

Expr Pow(const Expr& base, const Expr& exponent) { return Binary<kPowRule>(base, exponent); }
Expr Sqrt(const Expr& x) { return Unary<kSqrtRule>(x); }
Expr Expm1(const Expr& x) { return Unary<kExpm1Rule>(x); }
Expr Log1p(const Expr& x) { return Unary<kLog1pRule>(x); }
Expr Tanh(const Expr& x) { return Unary<kTanhRule>(x); }
Expr Sigmoid(const Expr& x) { return Unary<kSigmoidRule>(x); }
Expr Erf(const Expr& x) { return Unary<kErfRule>(x); }
Expr Exp(const Expr& x) { return Unary<kExpRule>(x); }
Expr Log(const Expr& x) { return Unary<kLogRule>(x); }
Expr Sin(const Expr& x) { return Unary<kSinRule>(x); }
Expr Cos(const Expr& x) { return Unary<kCosRule>(x); }
Expr Tan(const Expr& x) { return Unary<kTanRule>(x); }
Expr LogGamma(const Expr& x) { return Unary<kLgammaRule>(x); }
Expr LogAddExp(const Expr& a, const Expr& b) { return Binary<kLogAddExpRule>(a, b); }
Expr Atan2(const Expr& y, const Expr& x) { return Binary<kAtan2Rule>(y, x); }

Expr SafeSqrt(const Expr& x) {
  const Expr zero = Equal(x, 0);
  return Where(zero, 0, Sqrt(Where(zero, 1, x)));
}

void AddTranscendentalOps(OpList& ops) {
  // clang-format off
  ops.Add("pow(input: Operand, exponent: Operand)", &CheckedPow, "input to the power of exponent.").AndInPlace();
  ops.Add("square(input)", &Square, "The square.").AndInPlace();
  ops.Add("sqrt(input)", &Sqrt, "The square root.").AndInPlace();
  ops.Add("rsqrt(input)", &Rsqrt, "1 / sqrt(input).").AndInPlace();
  ops.Add("hypot(input, other)", &Binary<kHypotRule>, "sqrt(input^2 + other^2), without overflow.").AndInPlace();
  ops.Add("exp(input)", &Exp, "The exponential.").AndInPlace();
  ops.Add("exp2(input)", &Exp2, "2 to the power of input.").AndInPlace();
  ops.Add("expm1(input)", &Expm1, "exp(input) - 1, accurate near zero.").AndInPlace();
  ops.Add("ldexp(input, other)", &Ldexp, "input * 2^other.");
  ops.Add("log(input)", &Log, "The natural logarithm.").AndInPlace();
  ops.Add("log2(input)", &Unary<kLog2Rule>, "The logarithm to base 2.").AndInPlace();
  ops.Add("log10(input)", &Unary<kLog10Rule>, "The logarithm to base 10.").AndInPlace();
  ops.Add("log1p(input)", &Log1p, "log(1 + input), accurate near zero.").AndInPlace();
  ops.Add("logaddexp(input, other)", &Binary<kLogAddExpRule>, "log(exp(input) + exp(other)), without overflow.");
  ops.Add("xlogy(input, other)", &Xlogy, "input * log(other), or 0 where input is 0.").AndInPlace();
  ops.Add("sin(input)", &Sin, "The sine.").AndInPlace();
  ops.Add("cos(input)", &Cos, "The cosine.").AndInPlace();
  ops.Add("tan(input)", &Tan, "The tangent.").AndInPlace();
  ops.Add("asin(input)", &Unary<kAsinRule>, "The inverse sine.").AndInPlace();
  ops.Add("acos(input)", &Unary<kAcosRule>, "The inverse cosine.").AndInPlace();
  ops.Add("atan(input)", &Unary<kAtanRule>, "The inverse tangent.").AndInPlace();
  ops.Add("atan2(input, other)", &Atan2, "The angle of the point (other, input).").AndInPlace();
  ops.Add("sinh(input)", &Sinh, "The hyperbolic sine.").AndInPlace();
  ops.Add("cosh(input)", &Cosh, "The hyperbolic cosine.").AndInPlace();
  ops.Add("tanh(input)", &Tanh, "The hyperbolic tangent.").AndInPlace();
  ops.Add("asinh(input)", &Unary<kAsinhRule>, "The inverse hyperbolic sine.").AndInPlace();
  ops.Add("acosh(input)", &Unary<kAcoshRule>, "The inverse hyperbolic cosine.").AndInPlace();
  ops.Add("atanh(input)", &Unary<kAtanhRule>, "The inverse hyperbolic tangent.").AndInPlace();
  ops.Add("sinc(input)", &Sinc, "sin(pi * input) / (pi * input).").AndInPlace();
  ops.Add("deg2rad(input)", &Radians, "Degrees as radians.").AndInPlace();
  ops.Add("rad2deg(input)", &Degrees, "Radians as degrees.").AndInPlace();
  ops.Add("sigmoid(input)", &Sigmoid, "1 / (1 + exp(-input)).").AndInPlace();
  ops.Add("logit(input, eps=None)", &Logit, "The inverse of sigmoid, of the input kept eps away from 0 and 1.").AndInPlace();
  ops.Add("erf(input)", &Erf, "The error function.").AndInPlace();
  ops.Add("erfc(input)", &Unary<kErfcRule>, "1 - erf(input), accurate in the tail.").AndInPlace();
  ops.Add("erfinv(input)", &Unary<kErfinvRule>, "The inverse error function.").AndInPlace();
  ops.Add("lgamma(input)", &Unary<kLgammaRule>, "The logarithm of the gamma function's magnitude.").AndInPlace();
  ops.Add("digamma(input)", &Digamma, "The derivative of lgamma.").AndInPlace();
  ops.Add("polygamma(input, n)", &Polygamma, "The nth derivative of digamma.").AndInPlace();
  // clang-format on
}

}  // namespace tensord
