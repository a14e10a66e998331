#include "core/ops/elementwise/elementwise.h"

#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum Domain;
using enum Opcode;
using P = const Point&;

// Ops whose derivative is zero, or that have none.
constexpr Rule kSignRule{kSign, kOwn};
constexpr Rule kFloorRule{kFloor, kOwn};
constexpr Rule kCeilRule{kCeil, kOwn};
constexpr Rule kRoundRule{kRound, kOwn};
constexpr Rule kTruncRule{kTrunc, kOwn};
constexpr Rule kFloorDivRule{kFloorDiv, kOwn};
constexpr Rule kIntegerDivRule{kDiv, kOwn};
constexpr Rule kEqualRule{kEqual, kOwn};
constexpr Rule kNotEqualRule{kNotEqual, kOwn};
constexpr Rule kLessRule{kLess, kOwn};
constexpr Rule kLessEqualRule{kLessEqual, kOwn};
constexpr Rule kNotRule{kNot, kOwn};
constexpr Rule kAndRule{kAnd, kOwn};
constexpr Rule kOrRule{kOr, kOwn};
constexpr Rule kXorRule{kXor, kOwn};
constexpr Rule kShiftLeftRule{kShiftLeft, kOwn};
constexpr Rule kShiftRightRule{kShiftRight, kOwn};
constexpr Rule kGcdRule{kGcd, kOwn};

// A tie shares the gradient equally.
Expr ToWinner(const Expr& g, const Expr& loses, const Expr& ties) {
  return Where(loses, 0, Where(ties, g / 2, g));
}

constexpr Derivative kSame{kNothing, [](P p) { return p.g; }};
constexpr Derivative kOpposite{kNothing, [](P p) { return -p.g; }};

// clang-format off
constexpr Rule kNegRule{kNeg, kOwn, {kOpposite}};
constexpr Rule kAbsRule{kAbs, kOwn,      {{{kFirst,  [](P p) { return p.g * Sgn(p.saved.input(0)); }}}}};
constexpr Rule kReluRule{kMaximum, kOwn, {{{kOutput, [](P p) { return Where(p.y() <= 0, 0, p.g); }}}}};

constexpr Rule kAddRule{kAdd, kOwn, {kSame, kSame}};
constexpr Rule kSubRule{kSub, kOwn, {kSame, kOpposite}};
constexpr Rule kMulRule{kMul, kOwn, {{
    {kSecond, [](P p) { return p.g * p.b(); }},
    {kFirst,  [](P p) { return p.g * p.a(); }}}}};
constexpr Rule kDivRule{kDiv, kInexact, {{
    {kSecond, [](P p) { return p.g / p.b(); }},
    {kBoth,   [](P p) { return -p.g * (p.a() / p.b() / p.b()); }}}}};
constexpr Rule kRemainderRule{kRemainder, kOwn, {{
    kSame, {kBoth, [](P p) { return -p.g * Binary<kFloorDivRule>(p.a(), p.b()); }}}}};
constexpr Rule kFmodRule{kFmod, kOwn, {{
    kSame, {kBoth, [](P p) { return -p.g * Unary<kTruncRule>(p.a() / p.b()); }}}}};
constexpr Rule kMaximumRule{kMaximum, kOwn, {{
    {kBoth, [](P p) { return ToWinner(p.g, p.a() < p.b(), Equal(p.a(), p.b())); }},
    {kBoth, [](P p) { return ToWinner(p.g, p.b() < p.a(), Equal(p.a(), p.b())); }}}}};
constexpr Rule kMinimumRule{kMinimum, kOwn, {{
    {kBoth, [](P p) { return ToWinner(p.g, p.a() > p.b(), Equal(p.a(), p.b())); }},
    {kBoth, [](P p) { return ToWinner(p.g, p.b() > p.a(), Equal(p.a(), p.b())); }}}}};
// Unlike those two, clamp gives a tie to its input.
constexpr Rule kClampMinRule{kMaximum, kOwn, {{
    {kBoth, [](P p) { return Where(p.a() >= p.b(), p.g, 0); }},
    {kBoth, [](P p) { return Where(p.a() < p.b(), p.g, 0); }}}}};
constexpr Rule kClampMaxRule{kMinimum, kOwn, {{
    {kBoth, [](P p) { return Where(p.a() <= p.b(), p.g, 0); }},
    {kBoth, [](P p) { return Where(p.a() > p.b(), p.g, 0); }}}}};
constexpr Rule kCopysignRule{kCopysign, kInexact, {{
    {kFirst | kOutput, [](P p) { return p.g * (Sgn(p.a()) * Sgn(p.y())); }}}}};
constexpr Rule kNextAfterRule{kNextAfter, kOwn, {kSame}};
constexpr Rule kWhereRule{kWhere, kOwn, {{
    {},
    {kFirst, [](P p) { return Where(p.saved.input(0), p.g, 0); }},
    {kFirst, [](P p) { return Where(p.saved.input(0), 0, p.g); }}}}};
// clang-format on

Expr Relu(const Expr& x) {
  if (x.dtype() == DType::kBool) return Invalid("not defined for bool tensors");
  return Pointwise(kReluRule, {x, false});
}

Expr Reciprocal(const Expr& x) { return 1 / x; }

template <const Rule& rule>
Expr Rounded(const Expr& x) {
  return IsInteger(x.dtype()) ? Clone(x) : Unary<rule>(x);
}

Expr RoundTo(const Expr& x, int64_t decimals) {
  if (IsComplex(x.dtype())) return ViewAsComplex(Contiguous(RoundTo(ViewAsReal(x), decimals)));
  if (decimals == 0 || x.dtype() == DType::kBool) return Rounded<kRoundRule>(x);
  if (!IsFloat(x.dtype())) return Invalid("decimals need a floating-point dtype, not ", x.dtype());
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return InFullPrecision(x, [&](const Expr& wide) {
    return decimals > 0 ? Round(wide * scale) / scale : Round(wide / scale) * scale;
  });
}

Expr Fraction(const Expr& x) { return x - Unary<kTruncRule>(x); }

Expr RealSign(const Expr& x) {
  if (IsComplex(x.dtype())) return Invalid("not defined for complex tensors; use sgn");
  return Unary<kSignRule>(x);
}

// `x` times `factor`, in the dtype of the whole op, which the factor may not raise.
Expr Scaled(const Expr& x, Scalar factor, Inputs operands) {
  const DType dtype = ResultType(x.context(), operands);
  if (factor.kind() >= Kind::kFloat && factor.kind() > KindOf(dtype))
    return Invalid("a ", factor.NaturalType(DType::kFloat64), " cannot scale a result of dtype ",
                   dtype);
  if (x->is_number() && IsComplex(dtype))
    return Scalar(x->number().As<Complex<double>>() * factor.As<Complex<double>>());
  if (x->is_number() && IsFloat(dtype)) return x->number().As<double>() * factor.As<double>();
  if (x->is_number() && IsInteger(dtype))  // It wraps around, as the sum does.
    return static_cast<int64_t>(static_cast<uint64_t>(x->number().As<int64_t>()) *
                                static_cast<uint64_t>(factor.As<int64_t>()));
  return Cast(x, dtype) * (dtype == DType::kBool ? Scalar(factor.As<double>() != 0) : factor);
}

Expr Add(const Expr& a, const Expr& b, std::optional<Scalar> alpha) {
  if (!alpha) return a + b;
  return InFullPrecision({a, b}, [&](Inputs x) { return x[0] + Scaled(x[1], *alpha, x); });
}

Expr Sub(const Expr& a, const Expr& b, std::optional<Scalar> alpha) {
  if (a.dtype() == DType::kBool || b.dtype() == DType::kBool) {
    return Invalid("not defined for bool operands; use ~ or logical_not to invert a mask");
  }
  if (!alpha) return a - b;
  return InFullPrecision({a, b}, [&](Inputs x) { return x[0] - Scaled(x[1], *alpha, x); });
}

Expr Div(const Expr& a, const Expr& b, std::optional<std::string_view> rounding) {
  if (!rounding) return a / b;
  if (*rounding == "floor") return Binary<kFloorDivRule>(a, b);
  if (*rounding != "trunc") {
    return Invalid("rounding_mode must be None, 'trunc' or 'floor', not '", rounding->substr(0, 80),
                   "'");
  }
  return IsInexact(ResultType(a.context(), {a, b})) ? Unary<kTruncRule>(a / b)
                                                    : Binary<kIntegerDivRule>(a, b);
}

Expr AddProduct(const Expr& x, const Expr& a, const Expr& b, Scalar value) {
  return InFullPrecision(
      {x, a, b}, [&](Inputs wide) { return wide[0] + Scaled(wide[1], value, wide) * wide[2]; });
}

Expr AddQuotient(const Expr& x, const Expr& a, const Expr& b, Scalar value) {
  if (!IsInexact(a.dtype()) && !IsInexact(b.dtype()))
    return Invalid("tensor1 or tensor2 must be floating-point");
  return InFullPrecision(
      {x, a, b}, [&](Inputs wide) { return wide[0] + Scaled(wide[1], value, wide) / wide[2]; });
}

Expr Clamp(const Expr& x, const std::optional<Expr>& min, const std::optional<Expr>& max) {
  if (!min && !max) return Invalid("at least one of min and max must be given");
  const Expr raised = min ? Binary<kClampMinRule>(x, *min) : x;
  return max ? Binary<kClampMaxRule>(raised, *max) : raised;
}

Expr MaskedFill(const Expr& x, const Expr& mask, const Expr& value) {
  TD_RETURN_IF_ERROR(CheckFillValue(value));
  if (value->is_number()) TD_RETURN_IF_ERROR(CheckHolds(x.dtype(), value->number()));
  return Where(mask, Cast(value, x.dtype()), x);
}

template <int kSign>
Expr IsInfinity(const Expr& x) {
  if (IsComplex(x.dtype())) return Invalid("not defined for complex tensors");
  return Equal(x, kSign * kInfinity);
}

Expr IsClose(const Expr& x, const Expr& y, Scalar rtol, Scalar atol, bool equal_nan) {
  if (x.dtype() != y.dtype()) return Invalid("dtypes ", x.dtype(), " and ", y.dtype(), " differ");
  if (!(rtol.As<double>() >= 0 && atol.As<double>() >= 0))
    return Invalid("a tolerance is negative");
  const DType dtype = IsInexact(x.dtype()) ? x.dtype() : DType::kFloat64;
  const Expr a = Cast(Detached(x), dtype), b = Cast(Detached(y), dtype), gap = Abs(a - b);
  const Expr close = Equal(x, y) | ((gap <= atol + Abs(b) * rtol) & (gap < kInfinity));
  return equal_nan ? close | (IsNan(a) & IsNan(b)) : close;
}

Expr NanToNum(const Expr& x, std::optional<Scalar> nan, std::optional<Scalar> high,
              std::optional<Scalar> low) {
  if (IsComplex(x.dtype()))
    return ViewAsComplex(Contiguous(NanToNum(ViewAsReal(x), nan, high, low)));
  if (!IsFloat(x.dtype())) return Clone(x);
  const double largest = LimitsOf(x.dtype()).max;
  return Where(IsNan(x), nan.value_or(0).As<double>(),
               Where(Equal(x, kInfinity), high.value_or(largest).As<double>(),
                     Where(Equal(x, -kInfinity), low.value_or(-largest).As<double>(), x)));
}

// Each half counts from its own end, so that both ends are exact.
Expr Lerp(const Expr& start, const Expr& end, const Expr& weight) {
  if (!IsInexact(start.dtype()) || start.dtype() != end.dtype())
    return Invalid("needs one floating-point dtype, not ", start.dtype(), " and ", end.dtype());
  if (const DType wide = Widened(start.dtype()); wide != start.dtype()) {
    const Expr share = weight->is_number() ? weight : Cast(weight, wide);
    return Cast(Lerp(Cast(start, wide), Cast(end, wide), share),
                ResultType(start.context(), {start, weight}));
  }
  const Expr span = end - start;
  if (!weight->is_number())
    return Where(Abs(weight) < 0.5, start + weight * span, end - span * (1 - weight));
  if (weight->number().kind() == Kind::kComplex) return start + weight * span;
  const double w = weight->number().As<double>();
  return std::abs(w) < 0.5 ? start + span * w : end - span * (1 - w);
}

Expr FloatMax(const Expr& a, const Expr& b) { return Where((a >= b) | IsNan(b), a, b); }
Expr FloatMin(const Expr& a, const Expr& b) { return Where((a <= b) | IsNan(b), a, b); }
Expr SignBit(const Expr& x) { return Binary<kCopysignRule>(1, Detached(x)) < 0; }
Expr Heaviside(const Expr& x, const Expr& at_zero) { return Where(Equal(x, 0), at_zero, x > 0); }

Expr Lcm(const Expr& a, const Expr& b) {
  const Expr gcd = Binary<kGcdRule>(a, b);
  return Abs(Binary<kIntegerDivRule>(a, Where(Equal(gcd, 0), 1, gcd)) * b);
}

// A narrow float steps through its bit patterns, which the wider opcode would not.
Expr NextAfter(const Expr& a, const Expr& b) {
  const DType dtype = ResultType(a.context(), {a, b});
  if (!IsFloat(dtype) || SizeOf(dtype) > 2) return Binary<kNextAfterRule>(a, b);
  const Expr x = Cast(Detached(a), dtype), y = Cast(Detached(b), dtype);
  const DType integer = IsFloat8(dtype) ? DType::kInt8 : DType::kInt16;
  const Expr bits = Reinterpreted(x, integer);
  const Expr next = Where(Equal(x, 0), Where(y > 0, 1, IsFloat8(dtype) ? -0x7F : -0x7FFF),
                          Where(Equal(x < y, x > 0), bits + 1, bits - 1));
  const Expr stepped = Reinterpreted(Cast(next, integer), dtype);
  return WithDerivative(
      {a}, [&] { return Where(Equal(x, y), y, Where(IsNan(x) | IsNan(y), x + y, stepped)); },
      kNothing, [](const Saved&, const Expr& grad, int) { return grad; });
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
Expr operator~(const Expr& x) { return Unary<kNotRule>(x); }
Expr Abs(const Expr& x) { return Unary<kAbsRule>(x); }
Expr Floor(const Expr& x) { return Unary<kFloorRule>(x); }
Expr Ceil(const Expr& x) { return Unary<kCeilRule>(x); }
Expr Round(const Expr& x) { return Unary<kRoundRule>(x); }
Expr FloorDivide(const Expr& a, const Expr& b) { return Binary<kFloorDivRule>(a, b); }
Expr Remainder(const Expr& a, const Expr& b) { return Binary<kRemainderRule>(a, b); }
Expr IsNan(const Expr& x) { return NotEqual(x, x); }

Expr IsInf(const Expr& x) {
  TD_PROPAGATE(x);
  if (IsComplex(x.dtype())) return IsInf(Real(x)) | IsInf(Imag(x));
  return IsFloat(x.dtype()) ? Equal(Abs(Detached(x)), kInfinity) : IsNan(x);
}

Expr IsFinite(const Expr& x) {
  TD_PROPAGATE(x);
  if (IsComplex(x.dtype())) return IsFinite(Real(x)) & IsFinite(Imag(x));
  return IsFloat(x.dtype()) ? Abs(Detached(x)) < kInfinity : Equal(x, x);
}

Expr Require(const Expr& x, const Expr& condition, absl::Status requirement_error) {
  const Expr all = All(condition);
  TD_PROPAGATE(all);
  const Expr met = BlankLike(all, {}, {});
  TD_PROPAGATE(met);
  Launcher launcher(met);
  launcher.program().Emit(kRequire, {launcher.Load(all.tensor(), DType::kBool)});
  launcher.SetRequirementError(std::move(requirement_error));
  launcher.Map();
  return Where(met, x, false);
}

Expr Where(const Expr& condition, const Expr& yes, const Expr& no) {
  TD_PROPAGATE(condition);
  if (condition.dtype() != DType::kBool)
    return Invalid("the mask must be bool, not ", condition.dtype());
  return Pointwise(kWhereRule, {condition, yes, no});
}

void AddElementwiseOps(OpList& ops) {
  // clang-format off
  ops.Add("neg(input)", &Unary<kNegRule>, "The negative of each element.").AndInPlace();
  ops.Add("abs(input)", &Unary<kAbsRule>, "The absolute value.").AndInPlace();
  ops.Add("sign(input)", &RealSign, "-1, 0 or 1, by the sign of each element.").AndInPlace();
  ops.Add("floor(input)", &Rounded<kFloorRule>, "Rounds down.").AndInPlace();
  ops.Add("ceil(input)", &Rounded<kCeilRule>, "Rounds up.").AndInPlace();
  ops.Add("round(input, *, decimals=0)", &RoundTo, "Rounds to the nearest, and halves to even.").AndInPlace();
  ops.Add("frac(input)", &Fraction, "The fractional part.").AndInPlace();
  ops.Add("trunc(input)", &Rounded<kTruncRule>, "Rounds toward zero.").AndInPlace();
  ops.Add("reciprocal(input)", &Reciprocal, "1 / input.").AndInPlace();
  ops.Add("relu(input)", &Relu, "The larger of each element and zero.").AndInPlace();

  ops.Add("add(input: Operand, other: Operand, *, alpha=None)", &Add, "input + alpha * other.").AndInPlace();
  ops.Add("sub(input: Operand, other: Operand, *, alpha=None)", &Sub, "input - alpha * other.").AndInPlace();
  ops.Add("mul(input: Operand, other: Operand)", &Binary<kMulRule>, "The elementwise product.").AndInPlace();
  ops.Add("div(input: Operand, other: Operand, *, rounding_mode=None)", &Div, "The quotient, exact or rounded by 'trunc' or 'floor'.").AndInPlace();
  ops.Add("floor_divide(input: Operand, other: Operand)", &Binary<kFloorDivRule>, "The quotient, rounded down.").AndInPlace();
  ops.Add("remainder(input: Operand, other: Operand)", &Binary<kRemainderRule>, "The remainder with the sign of the divisor.").AndInPlace();
  ops.Add("fmod(input: Operand, other: Operand)", &Binary<kFmodRule>, "The remainder with the sign of the dividend.").AndInPlace();
  ops.Add("maximum(input, other)", &Maximum, "The larger of each pair, or NaN if either is.");
  ops.Add("minimum(input, other)", &Minimum, "The smaller of each pair, or NaN if either is.");
  ops.Add("fmax(input, other)", &FloatMax, "The larger of each pair, passing over NaN.");
  ops.Add("fmin(input, other)", &FloatMin, "The smaller of each pair, passing over NaN.");
  ops.Add("copysign(input, other: Operand)", &Binary<kCopysignRule>, "The magnitude of input with the sign of other.").AndInPlace();
  ops.Add("nextafter(input, other)", &NextAfter, "The next float in the direction of other.").AndInPlace();
  ops.Add("heaviside(input, values)", &Heaviside, "0 below zero, 1 above, and values at zero.");
  ops.Add("gcd(input, other)", &Binary<kGcdRule>, "The greatest common divisor.").AndInPlace();
  ops.Add("lcm(input, other)", &Lcm, "The least common multiple.").AndInPlace();
  ops.Add("lerp(input, end, weight: Operand)", &Lerp, "input + weight * (end - input).").AndInPlace();
  ops.Add("nan_to_num(input, nan=0.0, posinf=None, neginf=None)", &NanToNum, "Replaces NaN, and infinities by default with the largest finite values.").AndInPlace();
  ops.Add("addcmul(input, tensor1, tensor2, *, value=1)", &AddProduct, "input + value * tensor1 * tensor2.").AndInPlace();
  ops.Add("addcdiv(input, tensor1, tensor2, *, value=1)", &AddQuotient, "input + value * tensor1 / tensor2.").AndInPlace();
  ops.Add("clamp(input, min: Operand=None, max: Operand=None)", &Clamp, "Limits each element to a range.").AndInPlace();
  ops.Add("where(condition, input: Operand, other: Operand)", &Where, "input where the condition holds, and other elsewhere.");
  ops.Add("masked_fill(input, mask, value: Operand)", &MaskedFill, "Puts a value where the mask is true.").AndInPlace();

  ops.Add("eq(input, other: Operand)", &Equal, "input == other.").AndInPlace();
  ops.Add("ne(input, other: Operand)", &NotEqual, "input != other.").AndInPlace();
  ops.Add("lt(input, other: Operand)", &operator<, "input < other.").AndInPlace();
  ops.Add("le(input, other: Operand)", &operator<=, "input <= other.").AndInPlace();
  ops.Add("gt(input, other: Operand)", &operator>, "input > other.").AndInPlace();
  ops.Add("ge(input, other: Operand)", &operator>=, "input >= other.").AndInPlace();
  ops.Add("isnan(input)", &IsNan, "Whether each element is NaN.");
  ops.Add("isinf(input)", &IsInf, "Whether each element is infinite.");
  ops.Add("isfinite(input)", &IsFinite, "Whether each element is neither infinite nor NaN.");
  ops.Add("isposinf(input)", &IsInfinity<1>, "Whether each element is positive infinity.");
  ops.Add("isneginf(input)", &IsInfinity<-1>, "Whether each element is negative infinity.");
  ops.Add("signbit(input)", &SignBit, "Whether each element has its sign bit set.");
  ops.Add("isclose(input, other, rtol: Number=1e-05, atol: Number=1e-08, equal_nan=False)", &IsClose, "Whether abs(input - other) <= atol + rtol * abs(other).");
  ops.Add("logical_not(input)", &LogicalNot, "Whether each element is zero.").AndInPlace();
  ops.Add("logical_and(input, other)", &Logical<kAndRule>, "Whether both are nonzero.").AndInPlace();
  ops.Add("logical_or(input, other)", &Logical<kOrRule>, "Whether either is nonzero.").AndInPlace();
  ops.Add("logical_xor(input, other)", &Logical<kXorRule>, "Whether exactly one is nonzero.").AndInPlace();
  ops.Add("bitwise_not(input)", &Unary<kNotRule>, "Inverts each bit.").AndInPlace();
  ops.Add("bitwise_and(input: Operand, other: Operand)", &Binary<kAndRule>, "The bits set in both.").AndInPlace();
  ops.Add("bitwise_or(input: Operand, other: Operand)", &Binary<kOrRule>, "The bits set in either.").AndInPlace();
  ops.Add("bitwise_xor(input: Operand, other: Operand)", &Binary<kXorRule>, "The bits set in exactly one.").AndInPlace();
  ops.Add("bitwise_left_shift(input: Operand, other: Operand)", &Binary<kShiftLeftRule>, "input << other.").AndInPlace();
  ops.Add("bitwise_right_shift(input: Operand, other: Operand)", &Binary<kShiftRightRule>, "input >> other, keeping the sign.").AndInPlace();
  // clang-format on
}

}  // namespace tensord
