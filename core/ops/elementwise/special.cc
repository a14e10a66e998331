// The special functions of statistics and physics.
#include <numbers>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"

namespace tensord {
namespace {

using enum Domain;
using enum Opcode;
using P = const Point&;
using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

Expr Zeta(const Expr& s, const Expr& x);
Expr Bessel(Opcode kind, const Expr& x, int order);

Expr NoDerivative(P /*point*/) {
  return absl::UnimplementedError("the derivative by this argument is not implemented");
}

// The derivative of each kind of Bessel function is a mean of its two neighbours.
template <Opcode kKind>
Expr BesselSlope(P p) {
  const int order = p.b()->number().As<int>();
  const Expr above = Bessel(kKind, p.a(), order + 1);
  if (kKind == kBesselJ || kKind == kBesselY)
    return p.g * (order == 0 ? -above : (Bessel(kKind, p.a(), order - 1) - above) / 2);
  const Expr mean = order == 0 ? above : (Bessel(kKind, p.a(), order - 1) + above) / 2;
  if (kKind == kBesselK) return p.g * (p.y() - mean);
  return p.g * (mean - Where(p.a() > 0, p.y(), Where(p.a() < 0, -p.y(), 0)));
}

Expr GammaDensity(P p) { return Exp((p.a() - 1) * Log(p.b()) - p.b() - LogGamma(p.a())); }

// clang-format off
constexpr Rule kErfcxRule{kErfcx, kInexact, {{{kFirst | kOutput, [](P p) { return p.g * (2 * (p.a() * p.y() - inv_sqrtpi)); }}}}};
constexpr Rule kNdtriRule{kNdtri, kInexact, {{{kOutput, [](P p) { return p.g * (Exp(p.y() * p.y() / 2) * (sqrt2 / inv_sqrtpi)); }}}}};
constexpr Rule kAiryRule{kAiry, kInexact, {{{kNothing, NoDerivative}}}};
constexpr Rule kZetaRule{kZeta, kInexact, {{{kNothing, NoDerivative}, {kBoth, [](P p) { return p.g * (-p.a() * Zeta(p.a() + 1, p.b())); }}}}};
constexpr Rule kGammaLowerRule{kGammaLower, kInexact, {{{kNothing, NoDerivative}, {kBoth, [](P p) { return p.g * GammaDensity(p); }}}}};
constexpr Rule kGammaUpperRule{kGammaUpper, kInexact, {{{kNothing, NoDerivative}, {kBoth, [](P p) { return p.g * -GammaDensity(p); }}}}};
constexpr Rule kBesselJRule{kBesselJ, kInexact, {{{kBoth | kOutput, BesselSlope<kBesselJ>}}}};
constexpr Rule kBesselYRule{kBesselY, kInexact, {{{kBoth | kOutput, BesselSlope<kBesselY>}}}};
constexpr Rule kBesselIRule{kBesselI, kInexact, {{{kBoth | kOutput, BesselSlope<kBesselI>}}}};
constexpr Rule kBesselKRule{kBesselK, kInexact, {{{kBoth | kOutput, BesselSlope<kBesselK>}}}};
// clang-format on

Expr Zeta(const Expr& s, const Expr& x) { return Binary<kZetaRule>(s, x); }

Expr Bessel(Opcode kind, const Expr& x, int order) {
  const Rule& rule = kind == kBesselJ   ? kBesselJRule
                     : kind == kBesselY ? kBesselYRule
                     : kind == kBesselI ? kBesselIRule
                                        : kBesselKRule;
  return Pointwise(rule, {x, order});
}

template <Opcode kKind, int kOrder>
Expr BesselOp(const Expr& x) {
  return Bessel(kKind, x, kOrder);
}

// Undoes the scaling of I or K. The factor comes in two halves, as it overflows before the result.
template <Opcode kKind, int kOrder>
Expr Unscaled(const Expr& input) {
  return InFullPrecision(AsInexact(input), [](const Expr& x) {
    const Expr half = Exp(kKind == kBesselI ? Abs(x) / 2 : x / -2);
    return Bessel(kKind, x, kOrder) * half * half;
  });
}

// Each branch is given a harmless argument where the other applies.
Expr LogNormalCdf(const Expr& input) {
  return InFullPrecision(AsInexact(input), [](const Expr& x) {
    const Expr is_low = x < -1, low = Where(is_low, x, -1) / -sqrt2,
               high = Where(is_low, 0, x) / sqrt2;
    const Expr above = Unary<kErfcxRule>(high) * Exp(-high * high) / 2;
    return Where(is_low, Log(Unary<kErfcxRule>(low) / 2) - low * low, Log1p(-above));
  });
}

}  // namespace

void AddSpecialOps(OpList& ops) {
  // clang-format off
  ops.Add("special_erfcx(input)", &Unary<kErfcxRule>, "exp(input ** 2) * erfc(input), without overflow.");
  ops.Add("special_ndtri(input)", &Unary<kNdtriRule>, "The quantile function of the standard normal distribution.");
  ops.Add("special_log_ndtr(input)", &LogNormalCdf, "The logarithm of the standard normal distribution function.");
  ops.Add("special_airy_ai(input)", &Unary<kAiryRule>, "The Airy function Ai. It has no gradient.");
  ops.Add("special_zeta(input: Operand, other: Operand)", &Zeta, "The Hurwitz zeta function. Only other has a gradient.");
  ops.Add("special_gammainc(input, other)", &Binary<kGammaLowerRule>, "The regularized lower incomplete gamma function. Only other has a gradient.");
  ops.Add("special_gammaincc(input, other)", &Binary<kGammaUpperRule>, "The regularized upper incomplete gamma function. Only other has a gradient.");
  ops.Add("special_bessel_j0(input)", &BesselOp<kBesselJ, 0>, "The Bessel function of the first kind, of order 0.");
  ops.Add("special_bessel_j1(input)", &BesselOp<kBesselJ, 1>, "The Bessel function of the first kind, of order 1.");
  ops.Add("special_bessel_y0(input)", &BesselOp<kBesselY, 0>, "The Bessel function of the second kind, of order 0.");
  ops.Add("special_bessel_y1(input)", &BesselOp<kBesselY, 1>, "The Bessel function of the second kind, of order 1.");
  ops.Add("special_i0(input)", &Unscaled<kBesselI, 0>, "The modified Bessel function of the first kind, of order 0.");
  ops.Add("special_i1(input)", &Unscaled<kBesselI, 1>, "The modified Bessel function of the first kind, of order 1.");
  ops.Add("special_i0e(input)", &BesselOp<kBesselI, 0>, "exp(-abs(input)) * i0(input), without overflow.");
  ops.Add("special_i1e(input)", &BesselOp<kBesselI, 1>, "exp(-abs(input)) * i1(input), without overflow.");
  ops.Add("special_modified_bessel_k0(input)", &Unscaled<kBesselK, 0>, "The modified Bessel function of the second kind, of order 0.");
  ops.Add("special_modified_bessel_k1(input)", &Unscaled<kBesselK, 1>, "The modified Bessel function of the second kind, of order 1.");
  ops.Add("special_scaled_modified_bessel_k0(input)", &BesselOp<kBesselK, 0>, "exp(input) * modified_bessel_k0(input), without underflow.");
  ops.Add("special_scaled_modified_bessel_k1(input)", &BesselOp<kBesselK, 1>, "exp(input) * modified_bessel_k1(input), without underflow.");
  // clang-format on
}

}  // namespace tensord
