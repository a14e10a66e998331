#include "core/ops/elementwise.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <string_view>

#include "core/ops/assign.h"
#include "core/ops/families.h"
#include "core/ops/pointwise.h"

namespace tensord {
namespace {

using enum Domain;
using enum Opcode;
using P = const Point&;

template <const Rule& rule>
Expr Unary(const Expr& x) {
  return Pointwise(rule, {x});
}

template <const Rule& rule>
Expr Binary(const Expr& a, const Expr& b) {
  return Pointwise(rule, {a, b});
}

Expr Sin(const Expr& x);
Expr Cos(const Expr& x);
Expr Pow(const Expr& base, const Expr& exponent);

// Ops whose derivative is zero, or that have none.
constexpr Rule kSignRule{kSign, kAny};
constexpr Rule kFloorRule{kFloor, kNumeric};
constexpr Rule kCeilRule{kCeil, kNumeric};
constexpr Rule kRoundRule{kRound, kNumeric};
constexpr Rule kTruncRule{kTrunc, kNumeric};
constexpr Rule kFloorDivRule{kFloorDiv, kNumeric};
constexpr Rule kIntegerDivRule{kDiv, kNumeric};
constexpr Rule kEqualRule{kEqual, kAny};
constexpr Rule kNotEqualRule{kNotEqual, kAny};
constexpr Rule kLessRule{kLess, kAny};
constexpr Rule kLessEqualRule{kLessEqual, kAny};
constexpr Rule kNotRule{kNot, kIntegral};
constexpr Rule kAndRule{kAnd, kIntegral};
constexpr Rule kOrRule{kOr, kIntegral};
constexpr Rule kXorRule{kXor, kIntegral};

// A tie shares the gradient equally.
Expr ToWinner(const Expr& g, const Expr& loses, const Expr& ties) {
  return Where(loses, 0, Where(ties, g / 2, g));
}

// The limits at a base of 0 are taken to be 0, where the formulas would give NaN.
Expr PowByBase(P p) {
  const Expr exponent = p.b();
  TD_CHECK(exponent);
  if (!exponent->is_number())
    return Where(Equal(exponent, 0), 0, p.g * (exponent * Pow(p.a(), exponent - 1)));
  const double power = exponent->number().As<double>();
  return power == 0 ? Where(false, p.g, 0) : p.g * (power * Pow(p.a(), power - 1));
}

Expr PowByExponent(P p) {
  const Expr base = p.a();
  TD_CHECK(base);
  const Expr log = base->is_number() ? Expr(std::log(base->number().As<double>())) : Log(base);
  const Expr at_zero = base->is_number() ? Expr(base->number().As<double>() == 0) : Equal(base, 0);
  return p.g * Where(at_zero & (p.b() >= 0), 0, p.y() * log);
}

constexpr Derivative kSame{kNothing, [](P p) { return p.g; }};
constexpr Derivative kOpposite{kNothing, [](P p) { return -p.g; }};
constexpr Needs kBoth = kFirst | kSecond;

// clang-format off
constexpr Rule kNegRule{kNeg, kNumeric, {kOpposite}};
constexpr Rule kAbsRule{kAbs, kNumeric,      {{{kFirst,  [](P p) { return p.g * Unary<kSignRule>(p.a()); }}}}};
constexpr Rule kSqrtRule{kSqrt, kReal,       {{{kOutput, [](P p) { return p.g / (2 * p.y()); }}}}};
constexpr Rule kExpRule{kExp, kReal,         {{{kOutput, [](P p) { return p.g * p.y(); }}}}};
constexpr Rule kExpm1Rule{kExpm1, kReal,     {{{kOutput, [](P p) { return p.g * (p.y() + 1); }}}}};
constexpr Rule kLogRule{kLog, kReal,         {{{kFirst,  [](P p) { return p.g / p.a(); }}}}};
constexpr Rule kLog1pRule{kLog1p, kReal,     {{{kFirst,  [](P p) { return p.g / (p.a() + 1); }}}}};
constexpr Rule kSinRule{kSin, kReal,         {{{kFirst,  [](P p) { return p.g * Cos(p.a()); }}}}};
constexpr Rule kCosRule{kCos, kReal,         {{{kFirst,  [](P p) { return p.g * -Sin(p.a()); }}}}};
constexpr Rule kTanRule{kTan, kReal,         {{{kOutput, [](P p) { return p.g * (1 + p.y() * p.y()); }}}}};
constexpr Rule kTanhRule{kTanh, kReal,       {{{kOutput, [](P p) { return p.g * (1 - p.y() * p.y()); }}}}};
constexpr Rule kSigmoidRule{kSigmoid, kReal, {{{kOutput, [](P p) { return p.g * (1 - p.y()) * p.y(); }}}}};
constexpr Rule kErfRule{kErf, kReal, {{
    {kFirst, [](P p) { return p.g * (2 * std::numbers::inv_sqrtpi * Exp(-(p.a() * p.a()))); }}}}};
constexpr Rule kReluRule{kMaximum, kNumeric, {{{kOutput, [](P p) { return Where(p.y() <= 0, 0, p.g); }}}}};

constexpr Rule kAddRule{kAdd, kAny, {kSame, kSame}};
constexpr Rule kSubRule{kSub, kNumeric, {kSame, kOpposite}};
constexpr Rule kMulRule{kMul, kAny, {{
    {kSecond, [](P p) { return p.g * p.b(); }},
    {kFirst,  [](P p) { return p.g * p.a(); }}}}};
constexpr Rule kDivRule{kDiv, kReal, {{
    {kSecond, [](P p) { return p.g / p.b(); }},
    {kBoth,   [](P p) { return -p.g * (p.a() / p.b() / p.b()); }}}}};
constexpr Rule kRemainderRule{kRemainder, kNumeric, {{
    kSame, {kBoth, [](P p) { return -p.g * Binary<kFloorDivRule>(p.a(), p.b()); }}}}};
constexpr Rule kFmodRule{kFmod, kNumeric, {{
    kSame, {kBoth, [](P p) { return -p.g * Unary<kTruncRule>(p.a() / p.b()); }}}}};
constexpr Rule kPowRule{kPow, kNumeric, {{{kBoth, PowByBase}, {kBoth | kOutput, PowByExponent}}}};
constexpr Rule kMaximumRule{kMaximum, kAny, {{
    {kBoth, [](P p) { return ToWinner(p.g, p.a() < p.b(), Equal(p.a(), p.b())); }},
    {kBoth, [](P p) { return ToWinner(p.g, p.b() < p.a(), Equal(p.a(), p.b())); }}}}};
constexpr Rule kMinimumRule{kMinimum, kAny, {{
    {kBoth, [](P p) { return ToWinner(p.g, p.a() > p.b(), Equal(p.a(), p.b())); }},
    {kBoth, [](P p) { return ToWinner(p.g, p.b() > p.a(), Equal(p.a(), p.b())); }}}}};
// Unlike those two, clamp gives a tie to its input.
constexpr Rule kClampMinRule{kMaximum, kAny, {{
    {kBoth, [](P p) { return Where(p.a() >= p.b(), p.g, 0); }},
    {kBoth, [](P p) { return Where(p.a() < p.b(), p.g, 0); }}}}};
constexpr Rule kClampMaxRule{kMinimum, kAny, {{
    {kBoth, [](P p) { return Where(p.a() <= p.b(), p.g, 0); }},
    {kBoth, [](P p) { return Where(p.a() > p.b(), p.g, 0); }}}}};
constexpr Rule kWhereRule{kWhere, kAny, {{
    {},
    {kFirst, [](P p) { return Where(p.saved.input(0), p.g, 0); }},
    {kFirst, [](P p) { return Where(p.saved.input(0), 0, p.g); }}}}};
// clang-format on

Expr Sin(const Expr& x) { return Unary<kSinRule>(x); }
Expr Cos(const Expr& x) { return Unary<kCosRule>(x); }
Expr Reciprocal(const Expr& x) { return 1 / x; }
Expr Rsqrt(const Expr& x) {
  return Pow(IsFloat(x.dtype()) ? x : Cast(x, x.context().default_dtype), -0.5);
}
Expr Square(const Expr& x) { return Pow(x, 2); }
Expr Relu(const Expr& x) { return Pointwise(kReluRule, {x, false}); }

Expr Pow(const Expr& base, const Expr& exponent) { return Binary<kPowRule>(base, exponent); }

Expr CheckedPow(const Expr& base, const Expr& exponent) {
  if (exponent->is_number() && exponent->number().As<double>() < 0 &&
      !IsFloat(ResultType(base.context(), {base, exponent}))) {
    return Invalid("integers cannot be raised to a negative integer power; convert them to floats");
  }
  return Pow(base, exponent);
}

template <const Rule& rule>
Expr Rounded(const Expr& x) {
  return KindOf(x.dtype()) == Kind::kInteger ? Clone(x) : Unary<rule>(x);
}

// `x` times `factor`, in the dtype of the whole op, which the factor may not raise.
Expr Scaled(const Expr& x, Scalar factor, Inputs operands) {
  const DType dtype = ResultType(x.context(), operands);
  if (factor.kind() == Kind::kFloat && !IsFloat(dtype)) {
    return Invalid("a float cannot scale a result of dtype ", dtype);
  }
  if (x->is_number() && IsFloat(dtype)) return x->number().As<double>() * factor.As<double>();
  return Cast(x, dtype) * (dtype == DType::kBool ? Scalar(factor.As<double>() != 0) : factor);
}

Expr Add(const Expr& a, const Expr& b, std::optional<Scalar> alpha) {
  return alpha ? a + Scaled(b, *alpha, {a, b}) : a + b;
}

Expr Sub(const Expr& a, const Expr& b, std::optional<Scalar> alpha) {
  if (a.dtype() == DType::kBool || b.dtype() == DType::kBool) {
    return Invalid("not defined for bool operands; use ~ or logical_not to invert a mask");
  }
  return alpha ? a - Scaled(b, *alpha, {a, b}) : a - b;
}

Expr Div(const Expr& a, const Expr& b, std::optional<std::string_view> rounding) {
  if (!rounding) return a / b;
  if (*rounding == "floor") return Binary<kFloorDivRule>(a, b);
  if (*rounding != "trunc") {
    return Invalid("rounding_mode must be None, 'trunc' or 'floor', not '", rounding->substr(0, 80),
                   "'");
  }
  return IsFloat(ResultType(a.context(), {a, b})) ? Unary<kTruncRule>(a / b)
                                                  : Binary<kIntegerDivRule>(a, b);
}

Expr AddProduct(const Expr& x, const Expr& a, const Expr& b, Scalar value) {
  return x + Scaled(a, value, {x, a, b}) * b;
}

Expr AddQuotient(const Expr& x, const Expr& a, const Expr& b, Scalar value) {
  if (!IsFloat(a.dtype()) && !IsFloat(b.dtype()))
    return Invalid("tensor1 or tensor2 must be floating-point");
  return x + Scaled(a, value, {x, a, b}) / b;
}

Expr Clamp(const Expr& x, const std::optional<Expr>& min, const std::optional<Expr>& max) {
  if (!min && !max) return Invalid("at least one of min and max must be given");
  const Expr raised = min ? Binary<kClampMinRule>(x, *min) : x;
  return max ? Binary<kClampMaxRule>(raised, *max) : raised;
}

Expr MaskedFill(const Expr& x, const Expr& mask, const Expr& value) {
  if (value.rank() > 0)
    return Invalid("the value must be a number or a 0-d tensor, not ", Show(value.shape()));
  return Where(mask, Cast(value, x.dtype()), x);
}

Expr IsFinite(const Expr& x) {
  return IsFloat(x.dtype()) ? Unary<kAbsRule>(Detached(x)) < std::numeric_limits<double>::infinity()
                            : Equal(x, x);
}

Expr LogicalNot(const Expr& x) { return Equal(x, false); }

template <const Rule& rule>
Expr Logical(const Expr& a, const Expr& b) {
  return Binary<rule>(Cast(a, DType::kBool), Cast(b, DType::kBool));
}

}  // namespace

Expr operator-(const Expr& x) { return Unary<kNegRule>(x); }
Expr operator+(const Expr& a, const Expr& b) { return Binary<kAddRule>(a, b); }
Expr operator-(const Expr& a, const Expr& b) { return Binary<kSubRule>(a, b); }
Expr operator*(const Expr& a, const Expr& b) { return Binary<kMulRule>(a, b); }
Expr operator/(const Expr& a, const Expr& b) { return Binary<kDivRule>(a, b); }
Expr Equal(const Expr& a, const Expr& b) { return Binary<kEqualRule>(a, b); }
Expr NotEqual(const Expr& a, const Expr& b) { return Binary<kNotEqualRule>(a, b); }
Expr operator<(const Expr& a, const Expr& b) { return Binary<kLessRule>(a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return Binary<kLessEqualRule>(a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator&(const Expr& a, const Expr& b) { return Binary<kAndRule>(a, b); }
Expr operator|(const Expr& a, const Expr& b) { return Binary<kOrRule>(a, b); }
Expr Maximum(const Expr& a, const Expr& b) { return Binary<kMaximumRule>(a, b); }
Expr Minimum(const Expr& a, const Expr& b) { return Binary<kMinimumRule>(a, b); }
Expr Exp(const Expr& x) { return Unary<kExpRule>(x); }
Expr Log(const Expr& x) { return Unary<kLogRule>(x); }
Expr Sqrt(const Expr& x) { return Unary<kSqrtRule>(x); }
Expr IsNan(const Expr& x) { return NotEqual(x, x); }

Expr IsInf(const Expr& x) {
  TD_CHECK(x);
  if (!IsFloat(x.dtype())) return IsNan(x);
  return Equal(Unary<kAbsRule>(Detached(x)), std::numeric_limits<double>::infinity());
}

Expr Where(const Expr& condition, const Expr& yes, const Expr& no) {
  TD_CHECK(condition);
  if (condition.dtype() != DType::kBool)
    return Invalid("the mask must be bool, not ", condition.dtype());
  return Pointwise(kWhereRule, {condition, yes, no});
}

void AddElementwiseOps(OpList& ops) {
  // clang-format off
  ops.Add("neg(input)", &Unary<kNegRule>, "The negative of each element.").AndInPlace();
  ops.Add("abs(input)", &Unary<kAbsRule>, "The absolute value.").AndInPlace();
  ops.Add("sign(input)", &Unary<kSignRule>, "-1, 0 or 1, by the sign of each element.").AndInPlace();
  ops.Add("floor(input)", &Rounded<kFloorRule>, "Rounds down.").AndInPlace();
  ops.Add("ceil(input)", &Rounded<kCeilRule>, "Rounds up.").AndInPlace();
  ops.Add("round(input)", &Rounded<kRoundRule>, "Rounds to the nearest whole number, and halves to even.").AndInPlace();
  ops.Add("trunc(input)", &Rounded<kTruncRule>, "Rounds toward zero.").AndInPlace();
  ops.Add("reciprocal(input)", &Reciprocal, "1 / input.").AndInPlace();
  ops.Add("square(input)", &Square, "The square.").AndInPlace();
  ops.Add("sqrt(input)", &Sqrt, "The square root.").AndInPlace();
  ops.Add("rsqrt(input)", &Rsqrt, "1 / sqrt(input).").AndInPlace();
  ops.Add("exp(input)", &Exp, "The exponential.").AndInPlace();
  ops.Add("expm1(input)", &Unary<kExpm1Rule>, "exp(input) - 1, accurate near zero.").AndInPlace();
  ops.Add("log(input)", &Log, "The natural logarithm.").AndInPlace();
  ops.Add("log1p(input)", &Unary<kLog1pRule>, "log(1 + input), accurate near zero.").AndInPlace();
  ops.Add("sin(input)", &Sin, "The sine.").AndInPlace();
  ops.Add("cos(input)", &Cos, "The cosine.").AndInPlace();
  ops.Add("tan(input)", &Unary<kTanRule>, "The tangent.").AndInPlace();
  ops.Add("tanh(input)", &Unary<kTanhRule>, "The hyperbolic tangent.").AndInPlace();
  ops.Add("sigmoid(input)", &Unary<kSigmoidRule>, "1 / (1 + exp(-input)).").AndInPlace();
  ops.Add("erf(input)", &Unary<kErfRule>, "The error function.").AndInPlace();
  ops.Add("relu(input)", &Relu, "The larger of each element and zero.").AndInPlace();

  ops.Add("add(input: Operand, other: Operand, *, alpha=None)", &Add, "input + alpha * other.").AndInPlace();
  ops.Add("sub(input: Operand, other: Operand, *, alpha=None)", &Sub, "input - alpha * other.").AndInPlace();
  ops.Add("mul(input: Operand, other: Operand)", &Binary<kMulRule>, "The elementwise product.").AndInPlace();
  ops.Add("div(input: Operand, other: Operand, *, rounding_mode=None)", &Div, "The quotient, exact or rounded by 'trunc' or 'floor'.").AndInPlace();
  ops.Add("floor_divide(input: Operand, other: Operand)", &Binary<kFloorDivRule>, "The quotient, rounded down.").AndInPlace();
  ops.Add("remainder(input: Operand, other: Operand)", &Binary<kRemainderRule>, "The remainder with the sign of the divisor.").AndInPlace();
  ops.Add("fmod(input: Operand, other: Operand)", &Binary<kFmodRule>, "The remainder with the sign of the dividend.").AndInPlace();
  ops.Add("pow(input: Operand, exponent: Operand)", &CheckedPow, "input to the power of exponent.").AndInPlace();
  ops.Add("maximum(input, other)", &Maximum, "The larger of each pair, or NaN if either is.");
  ops.Add("minimum(input, other)", &Minimum, "The smaller of each pair, or NaN if either is.");
  ops.Add("addcmul(input, tensor1, tensor2, *, value=1)", &AddProduct, "input + value * tensor1 * tensor2.").AndInPlace();
  ops.Add("addcdiv(input, tensor1, tensor2, *, value=1)", &AddQuotient, "input + value * tensor1 / tensor2.").AndInPlace();
  ops.Add("clamp(input, min: Operand=None, max: Operand=None)", &Clamp, "Limits each element to a range.").AndInPlace();
  ops.Add("where(condition, input: Operand, other: Operand)", &Where, "input where the condition holds, and other elsewhere.");
  ops.Add("masked_fill(input, mask, value: Operand)", &MaskedFill, "Puts a value where the mask is true.").AndInPlace();

  ops.Add("eq(input, other: Operand)", &Equal, "input == other.");
  ops.Add("ne(input, other: Operand)", &NotEqual, "input != other.");
  ops.Add("lt(input, other: Operand)", &operator<, "input < other.");
  ops.Add("le(input, other: Operand)", &operator<=, "input <= other.");
  ops.Add("gt(input, other: Operand)", &operator>, "input > other.");
  ops.Add("ge(input, other: Operand)", &operator>=, "input >= other.");
  ops.Add("isnan(input)", &IsNan, "Whether each element is NaN.");
  ops.Add("isinf(input)", &IsInf, "Whether each element is infinite.");
  ops.Add("isfinite(input)", &IsFinite, "Whether each element is neither infinite nor NaN.");
  ops.Add("logical_not(input)", &LogicalNot, "Whether each element is zero.");
  ops.Add("logical_and(input, other)", &Logical<kAndRule>, "Whether both are nonzero.");
  ops.Add("logical_or(input, other)", &Logical<kOrRule>, "Whether either is nonzero.");
  ops.Add("logical_xor(input, other)", &Logical<kXorRule>, "Whether exactly one is nonzero.");
  ops.Add("bitwise_not(input)", &Unary<kNotRule>, "Inverts each bit.").AndInPlace();
  ops.Add("bitwise_and(input: Operand, other: Operand)", &Binary<kAndRule>, "The bits set in both.").AndInPlace();
  ops.Add("bitwise_or(input: Operand, other: Operand)", &Binary<kOrRule>, "The bits set in either.").AndInPlace();
  ops.Add("bitwise_xor(input: Operand, other: Operand)", &Binary<kXorRule>, "The bits set in exactly one.").AndInPlace();
  // clang-format on
}

}  // namespace tensord
