// A function for each plain op. Written by `./dev generate`. Do not edit.
#ifndef CLIENT_CPP_TENSORD_OPS_H_
#define CLIENT_CPP_TENSORD_OPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensord/session.h"
#include "tensord/tensor.h"

namespace tensord {

// A tensor of zeros.
inline Tensor Zeros(const Session& session, const Dims& size, std::optional<DType> dtype = {},
                    const std::optional<std::string>& device = {}, bool requires_grad = false,
                    Site site = Site::current()) {
  return session.Call("zeros", {size, dtype, device, requires_grad}, site);
}

// A tensor of ones.
inline Tensor Ones(const Session& session, const Dims& size, std::optional<DType> dtype = {},
                   const std::optional<std::string>& device = {}, bool requires_grad = false,
                   Site site = Site::current()) {
  return session.Call("ones", {size, dtype, device, requires_grad}, site);
}

// A tensor to be overwritten.
inline Tensor Empty(const Session& session, const Dims& size, std::optional<DType> dtype = {},
                    const std::optional<std::string>& device = {}, bool requires_grad = false,
                    Site site = Site::current()) {
  return session.Call("empty", {size, dtype, device, requires_grad}, site);
}

// A tensor with one value throughout.
inline Tensor Full(const Session& session, const Dims& size, Number fill_value,
                   std::optional<DType> dtype = {}, const std::optional<std::string>& device = {},
                   bool requires_grad = false, Site site = Site::current()) {
  return session.Call("full", {size, fill_value, dtype, device, requires_grad}, site);
}

// Zeros, shaped like the input.
inline Tensor ZerosLike(const Tensor& input, std::optional<DType> dtype = {},
                        const std::optional<std::string>& device = {}, bool requires_grad = false,
                        Site site = Site::current()) {
  return Call("zeros_like", {input, dtype, device, requires_grad}, site);
}

// Ones, shaped like the input.
inline Tensor OnesLike(const Tensor& input, std::optional<DType> dtype = {},
                       const std::optional<std::string>& device = {}, bool requires_grad = false,
                       Site site = Site::current()) {
  return Call("ones_like", {input, dtype, device, requires_grad}, site);
}

// A tensor to be overwritten, shaped like the input.
inline Tensor EmptyLike(const Tensor& input, std::optional<DType> dtype = {},
                        const std::optional<std::string>& device = {}, bool requires_grad = false,
                        Site site = Site::current()) {
  return Call("empty_like", {input, dtype, device, requires_grad}, site);
}

// One value, shaped like the input.
inline Tensor FullLike(const Tensor& input, Number fill_value, std::optional<DType> dtype = {},
                       const std::optional<std::string>& device = {}, bool requires_grad = false,
                       Site site = Site::current()) {
  return Call("full_like", {input, fill_value, dtype, device, requires_grad}, site);
}

// Values from start up to, but without, end. A single bound is the end.
inline Tensor Arange(const Session& session, Number start = 0, std::optional<Number> end = {},
                     Number step = 1, std::optional<DType> dtype = {},
                     const std::optional<std::string>& device = {}, bool requires_grad = false,
                     Site site = Site::current()) {
  return session.Call("arange", {start, end, step, dtype, device, requires_grad}, site);
}

// Evenly spaced values, with both ends.
inline Tensor Linspace(const Session& session, Number start, Number end, int64_t steps,
                       std::optional<DType> dtype = {},
                       const std::optional<std::string>& device = {}, bool requires_grad = false,
                       Site site = Site::current()) {
  return session.Call("linspace", {start, end, steps, dtype, device, requires_grad}, site);
}

// Powers of a base, with evenly spaced exponents.
inline Tensor Logspace(const Session& session, Number start, Number end, int64_t steps,
                       Number base = 10.0, std::optional<DType> dtype = {},
                       const std::optional<std::string>& device = {}, bool requires_grad = false,
                       Site site = Site::current()) {
  return session.Call("logspace", {start, end, steps, base, dtype, device, requires_grad}, site);
}

// An identity matrix.
inline Tensor Eye(const Session& session, int64_t n, std::optional<int64_t> m = {},
                  std::optional<DType> dtype = {}, const std::optional<std::string>& device = {},
                  bool requires_grad = false, Site site = Site::current()) {
  return session.Call("eye", {n, m, dtype, device, requires_grad}, site);
}

// The session's seed, and how far its random stream has come.
inline Tensor GetRngState(const Session& session, Site site = Site::current()) {
  return session.Call("get_rng_state", {}, site);
}

// Uniform samples from [0, 1).
inline Tensor Rand(const Session& session, const Dims& size, std::optional<DType> dtype = {},
                   const std::optional<std::string>& device = {}, bool requires_grad = false,
                   Site site = Site::current()) {
  return session.Call("rand", {size, dtype, device, requires_grad}, site);
}

// Standard normal samples.
inline Tensor Randn(const Session& session, const Dims& size, std::optional<DType> dtype = {},
                    const std::optional<std::string>& device = {}, bool requires_grad = false,
                    Site site = Site::current()) {
  return session.Call("randn", {size, dtype, device, requires_grad}, site);
}

// Uniform samples, shaped like the input.
inline Tensor RandLike(const Tensor& input, std::optional<DType> dtype = {},
                       const std::optional<std::string>& device = {}, bool requires_grad = false,
                       Site site = Site::current()) {
  return Call("rand_like", {input, dtype, device, requires_grad}, site);
}

// Normal samples, shaped like the input.
inline Tensor RandnLike(const Tensor& input, std::optional<DType> dtype = {},
                        const std::optional<std::string>& device = {}, bool requires_grad = false,
                        Site site = Site::current()) {
  return Call("randn_like", {input, dtype, device, requires_grad}, site);
}

// Uniform integers from [low, high).
inline Tensor Randint(const Session& session, int64_t low, int64_t high, const Dims& size,
                      std::optional<DType> dtype = {},
                      const std::optional<std::string>& device = {}, bool requires_grad = false,
                      Site site = Site::current()) {
  return session.Call("randint", {low, high, size, dtype, device, requires_grad}, site);
}

// Uniform integers, shaped like the input.
inline Tensor RandintLike(const Tensor& input, int64_t low, int64_t high,
                          std::optional<DType> dtype = {},
                          const std::optional<std::string>& device = {}, bool requires_grad = false,
                          Site site = Site::current()) {
  return Call("randint_like", {input, low, high, dtype, device, requires_grad}, site);
}

// The integers below n, in a random order.
inline Tensor Randperm(const Session& session, int64_t n, std::optional<DType> dtype = {},
                       const std::optional<std::string>& device = {}, bool requires_grad = false,
                       Site site = Site::current()) {
  return session.Call("randperm", {n, dtype, device, requires_grad}, site);
}

// A normal sample for each mean and standard deviation.
inline Tensor Normal(const Operand& mean, const Operand& std, Site site = Site::current()) {
  return Call("normal", {mean, std}, site);
}

// A Poisson sample for each rate.
inline Tensor Poisson(const Tensor& input, Site site = Site::current()) {
  return Call("poisson", {input}, site);
}

// A gamma sample of rate 1 for each shape parameter.
inline Tensor StandardGamma(const Tensor& input, Site site = Site::current()) {
  return Call("standard_gamma", {input}, site);
}

// A binomial sample for each number of trials and probability.
inline Tensor Binomial(const Tensor& count, const Tensor& prob, Site site = Site::current()) {
  return Call("binomial", {count, prob}, site);
}

// Indices, drawn with the weights in each row.
inline Tensor Multinomial(const Tensor& input, int64_t num_samples, bool replacement = false,
                          Site site = Site::current()) {
  return Call("multinomial", {input, num_samples, replacement}, site);
}

// 1 with each element's probability, and else 0.
inline Tensor Bernoulli(const Tensor& input, Site site = Site::current()) {
  return Call("bernoulli", {input}, site);
}

// Fills the tensor with uniform samples from [a, b).
inline Tensor UniformInPlace(const Tensor& input, Number a = 0.0, Number b = 1.0,
                             Site site = Site::current()) {
  return Call("uniform_", {input, a, b}, site);
}

// Fills the tensor with normal samples.
inline Tensor NormalInPlace(const Tensor& input, Number mean = 0.0, Number std = 1.0,
                            Site site = Site::current()) {
  return Call("normal_", {input, mean, std}, site);
}

// Fills the tensor with 1 at probability p, and else 0.
inline Tensor BernoulliInPlace(const Tensor& input, const Operand& p = 0.5,
                               Site site = Site::current()) {
  return Call("bernoulli_", {input, p}, site);
}

// Fills the tensor with uniform integers from [low, to). A single bound is the end.
inline Tensor RandomInPlace(const Tensor& input, std::optional<int64_t> low = {},
                            std::optional<int64_t> to = {}, Site site = Site::current()) {
  return Call("random_", {input, low, to}, site);
}

// Fills the tensor with exponential samples.
inline Tensor ExponentialInPlace(const Tensor& input, Number lambd = 1.0,
                                 Site site = Site::current()) {
  return Call("exponential_", {input, lambd}, site);
}

// Fills the tensor with Cauchy samples.
inline Tensor CauchyInPlace(const Tensor& input, Number median = 0.0, Number sigma = 1.0,
                            Site site = Site::current()) {
  return Call("cauchy_", {input, median, sigma}, site);
}

// Fills the tensor with log-normal samples.
inline Tensor LogNormalInPlace(const Tensor& input, Number mean = 1.0, Number std = 2.0,
                               Site site = Site::current()) {
  return Call("log_normal_", {input, mean, std}, site);
}

// Fills the tensor with the number of trials up to a success.
inline Tensor GeometricInPlace(const Tensor& input, Number p, Site site = Site::current()) {
  return Call("geometric_", {input, p}, site);
}

// The negative of each element.
inline Tensor Neg(const Tensor& input, Site site = Site::current()) {
  return Call("neg", {input}, site);
}

// In-place `neg`.
inline Tensor NegInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("neg_", {input}, site);
}

// The absolute value.
inline Tensor Abs(const Tensor& input, Site site = Site::current()) {
  return Call("abs", {input}, site);
}

// In-place `abs`.
inline Tensor AbsInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("abs_", {input}, site);
}

// -1, 0 or 1, by the sign of each element.
inline Tensor Sign(const Tensor& input, Site site = Site::current()) {
  return Call("sign", {input}, site);
}

// In-place `sign`.
inline Tensor SignInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sign_", {input}, site);
}

// Rounds down.
inline Tensor Floor(const Tensor& input, Site site = Site::current()) {
  return Call("floor", {input}, site);
}

// In-place `floor`.
inline Tensor FloorInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("floor_", {input}, site);
}

// Rounds up.
inline Tensor Ceil(const Tensor& input, Site site = Site::current()) {
  return Call("ceil", {input}, site);
}

// In-place `ceil`.
inline Tensor CeilInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("ceil_", {input}, site);
}

// Rounds to the nearest, and halves to even.
inline Tensor Round(const Tensor& input, int64_t decimals = 0, Site site = Site::current()) {
  return Call("round", {input, decimals}, site);
}

// In-place `round`.
inline Tensor RoundInPlace(const Tensor& input, int64_t decimals = 0, Site site = Site::current()) {
  return Call("round_", {input, decimals}, site);
}

// The fractional part.
inline Tensor Frac(const Tensor& input, Site site = Site::current()) {
  return Call("frac", {input}, site);
}

// In-place `frac`.
inline Tensor FracInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("frac_", {input}, site);
}

// Rounds toward zero.
inline Tensor Trunc(const Tensor& input, Site site = Site::current()) {
  return Call("trunc", {input}, site);
}

// In-place `trunc`.
inline Tensor TruncInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("trunc_", {input}, site);
}

// 1 / input.
inline Tensor Reciprocal(const Tensor& input, Site site = Site::current()) {
  return Call("reciprocal", {input}, site);
}

// In-place `reciprocal`.
inline Tensor ReciprocalInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("reciprocal_", {input}, site);
}

// The larger of each element and zero.
inline Tensor Relu(const Tensor& input, Site site = Site::current()) {
  return Call("relu", {input}, site);
}

// In-place `relu`.
inline Tensor ReluInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("relu_", {input}, site);
}

// input + alpha * other.
inline Tensor Add(const Operand& input, const Operand& other, std::optional<Number> alpha = {},
                  Site site = Site::current()) {
  return Call("add", {input, other, alpha}, site);
}

// In-place `add`.
inline Tensor AddInPlace(const Tensor& input, const Operand& other,
                         std::optional<Number> alpha = {}, Site site = Site::current()) {
  return Call("add_", {input, other, alpha}, site);
}

// input - alpha * other.
inline Tensor Sub(const Operand& input, const Operand& other, std::optional<Number> alpha = {},
                  Site site = Site::current()) {
  return Call("sub", {input, other, alpha}, site);
}

// In-place `sub`.
inline Tensor SubInPlace(const Tensor& input, const Operand& other,
                         std::optional<Number> alpha = {}, Site site = Site::current()) {
  return Call("sub_", {input, other, alpha}, site);
}

// The elementwise product.
inline Tensor Mul(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("mul", {input, other}, site);
}

// In-place `mul`.
inline Tensor MulInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("mul_", {input, other}, site);
}

// The quotient, exact or rounded by 'trunc' or 'floor'.
inline Tensor Div(const Operand& input, const Operand& other,
                  const std::optional<std::string>& rounding_mode = {},
                  Site site = Site::current()) {
  return Call("div", {input, other, rounding_mode}, site);
}

// In-place `div`.
inline Tensor DivInPlace(const Tensor& input, const Operand& other,
                         const std::optional<std::string>& rounding_mode = {},
                         Site site = Site::current()) {
  return Call("div_", {input, other, rounding_mode}, site);
}

// The quotient, rounded down.
inline Tensor FloorDivide(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("floor_divide", {input, other}, site);
}

// In-place `floor_divide`.
inline Tensor FloorDivideInPlace(const Tensor& input, const Operand& other,
                                 Site site = Site::current()) {
  return Call("floor_divide_", {input, other}, site);
}

// The remainder with the sign of the divisor.
inline Tensor Remainder(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("remainder", {input, other}, site);
}

// In-place `remainder`.
inline Tensor RemainderInPlace(const Tensor& input, const Operand& other,
                               Site site = Site::current()) {
  return Call("remainder_", {input, other}, site);
}

// The remainder with the sign of the dividend.
inline Tensor Fmod(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("fmod", {input, other}, site);
}

// In-place `fmod`.
inline Tensor FmodInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("fmod_", {input, other}, site);
}

// The larger of each pair, or NaN if either is.
inline Tensor Maximum(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("maximum", {input, other}, site);
}

// The smaller of each pair, or NaN if either is.
inline Tensor Minimum(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("minimum", {input, other}, site);
}

// The larger of each pair, passing over NaN.
inline Tensor Fmax(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("fmax", {input, other}, site);
}

// The smaller of each pair, passing over NaN.
inline Tensor Fmin(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("fmin", {input, other}, site);
}

// The magnitude of input with the sign of other.
inline Tensor Copysign(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("copysign", {input, other}, site);
}

// In-place `copysign`.
inline Tensor CopysignInPlace(const Tensor& input, const Operand& other,
                              Site site = Site::current()) {
  return Call("copysign_", {input, other}, site);
}

// The next float in the direction of other.
inline Tensor Nextafter(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("nextafter", {input, other}, site);
}

// In-place `nextafter`.
inline Tensor NextafterInPlace(const Tensor& input, const Tensor& other,
                               Site site = Site::current()) {
  return Call("nextafter_", {input, other}, site);
}

// 0 below zero, 1 above, and values at zero.
inline Tensor Heaviside(const Tensor& input, const Tensor& values, Site site = Site::current()) {
  return Call("heaviside", {input, values}, site);
}

// The greatest common divisor.
inline Tensor Gcd(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("gcd", {input, other}, site);
}

// In-place `gcd`.
inline Tensor GcdInPlace(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("gcd_", {input, other}, site);
}

// The least common multiple.
inline Tensor Lcm(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("lcm", {input, other}, site);
}

// In-place `lcm`.
inline Tensor LcmInPlace(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("lcm_", {input, other}, site);
}

// input + weight * (end - input).
inline Tensor Lerp(const Tensor& input, const Tensor& end, const Operand& weight,
                   Site site = Site::current()) {
  return Call("lerp", {input, end, weight}, site);
}

// In-place `lerp`.
inline Tensor LerpInPlace(const Tensor& input, const Tensor& end, const Operand& weight,
                          Site site = Site::current()) {
  return Call("lerp_", {input, end, weight}, site);
}

// Replaces NaN, and infinities by default with the largest finite values.
inline Tensor NanToNum(const Tensor& input, std::optional<Number> nan = 0.0,
                       std::optional<Number> posinf = {}, std::optional<Number> neginf = {},
                       Site site = Site::current()) {
  return Call("nan_to_num", {input, nan, posinf, neginf}, site);
}

// In-place `nan_to_num`.
inline Tensor NanToNumInPlace(const Tensor& input, std::optional<Number> nan = 0.0,
                              std::optional<Number> posinf = {}, std::optional<Number> neginf = {},
                              Site site = Site::current()) {
  return Call("nan_to_num_", {input, nan, posinf, neginf}, site);
}

// input + value * tensor1 * tensor2.
inline Tensor Addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                      Number value = 1, Site site = Site::current()) {
  return Call("addcmul", {input, tensor1, tensor2, value}, site);
}

// In-place `addcmul`.
inline Tensor AddcmulInPlace(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                             Number value = 1, Site site = Site::current()) {
  return Call("addcmul_", {input, tensor1, tensor2, value}, site);
}

// input + value * tensor1 / tensor2.
inline Tensor Addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                      Number value = 1, Site site = Site::current()) {
  return Call("addcdiv", {input, tensor1, tensor2, value}, site);
}

// In-place `addcdiv`.
inline Tensor AddcdivInPlace(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                             Number value = 1, Site site = Site::current()) {
  return Call("addcdiv_", {input, tensor1, tensor2, value}, site);
}

// Limits each element to a range.
inline Tensor Clamp(const Tensor& input, const std::optional<Operand>& min = {},
                    const std::optional<Operand>& max = {}, Site site = Site::current()) {
  return Call("clamp", {input, min, max}, site);
}

// In-place `clamp`.
inline Tensor ClampInPlace(const Tensor& input, const std::optional<Operand>& min = {},
                           const std::optional<Operand>& max = {}, Site site = Site::current()) {
  return Call("clamp_", {input, min, max}, site);
}

// input where the condition holds, and other elsewhere.
inline Tensor Where(const Tensor& condition, const Operand& input, const Operand& other,
                    Site site = Site::current()) {
  return Call("where", {condition, input, other}, site);
}

// Puts a value where the mask is true.
inline Tensor MaskedFill(const Tensor& input, const Tensor& mask, const Operand& value,
                         Site site = Site::current()) {
  return Call("masked_fill", {input, mask, value}, site);
}

// In-place `masked_fill`.
inline Tensor MaskedFillInPlace(const Tensor& input, const Tensor& mask, const Operand& value,
                                Site site = Site::current()) {
  return Call("masked_fill_", {input, mask, value}, site);
}

// input == other.
inline Tensor Eq(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("eq", {input, other}, site);
}

// In-place `eq`.
inline Tensor EqInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("eq_", {input, other}, site);
}

// input != other.
inline Tensor Ne(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("ne", {input, other}, site);
}

// In-place `ne`.
inline Tensor NeInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("ne_", {input, other}, site);
}

// input < other.
inline Tensor Lt(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("lt", {input, other}, site);
}

// In-place `lt`.
inline Tensor LtInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("lt_", {input, other}, site);
}

// input <= other.
inline Tensor Le(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("le", {input, other}, site);
}

// In-place `le`.
inline Tensor LeInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("le_", {input, other}, site);
}

// input > other.
inline Tensor Gt(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("gt", {input, other}, site);
}

// In-place `gt`.
inline Tensor GtInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("gt_", {input, other}, site);
}

// input >= other.
inline Tensor Ge(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("ge", {input, other}, site);
}

// In-place `ge`.
inline Tensor GeInPlace(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("ge_", {input, other}, site);
}

// Whether each element is NaN.
inline Tensor Isnan(const Tensor& input, Site site = Site::current()) {
  return Call("isnan", {input}, site);
}

// Whether each element is infinite.
inline Tensor Isinf(const Tensor& input, Site site = Site::current()) {
  return Call("isinf", {input}, site);
}

// Whether each element is neither infinite nor NaN.
inline Tensor Isfinite(const Tensor& input, Site site = Site::current()) {
  return Call("isfinite", {input}, site);
}

// Whether each element is positive infinity.
inline Tensor Isposinf(const Tensor& input, Site site = Site::current()) {
  return Call("isposinf", {input}, site);
}

// Whether each element is negative infinity.
inline Tensor Isneginf(const Tensor& input, Site site = Site::current()) {
  return Call("isneginf", {input}, site);
}

// Whether each element has its sign bit set.
inline Tensor Signbit(const Tensor& input, Site site = Site::current()) {
  return Call("signbit", {input}, site);
}

// Whether abs(input - other) <= atol + rtol * abs(other).
inline Tensor Isclose(const Tensor& input, const Tensor& other, Number rtol = 1e-05,
                      Number atol = 1e-08, bool equal_nan = false, Site site = Site::current()) {
  return Call("isclose", {input, other, rtol, atol, equal_nan}, site);
}

// Whether each element is zero.
inline Tensor LogicalNot(const Tensor& input, Site site = Site::current()) {
  return Call("logical_not", {input}, site);
}

// In-place `logical_not`.
inline Tensor LogicalNotInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("logical_not_", {input}, site);
}

// Whether both are nonzero.
inline Tensor LogicalAnd(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logical_and", {input, other}, site);
}

// In-place `logical_and`.
inline Tensor LogicalAndInPlace(const Tensor& input, const Tensor& other,
                                Site site = Site::current()) {
  return Call("logical_and_", {input, other}, site);
}

// Whether either is nonzero.
inline Tensor LogicalOr(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logical_or", {input, other}, site);
}

// In-place `logical_or`.
inline Tensor LogicalOrInPlace(const Tensor& input, const Tensor& other,
                               Site site = Site::current()) {
  return Call("logical_or_", {input, other}, site);
}

// Whether exactly one is nonzero.
inline Tensor LogicalXor(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logical_xor", {input, other}, site);
}

// In-place `logical_xor`.
inline Tensor LogicalXorInPlace(const Tensor& input, const Tensor& other,
                                Site site = Site::current()) {
  return Call("logical_xor_", {input, other}, site);
}

// Inverts each bit.
inline Tensor BitwiseNot(const Tensor& input, Site site = Site::current()) {
  return Call("bitwise_not", {input}, site);
}

// In-place `bitwise_not`.
inline Tensor BitwiseNotInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("bitwise_not_", {input}, site);
}

// The bits set in both.
inline Tensor BitwiseAnd(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("bitwise_and", {input, other}, site);
}

// In-place `bitwise_and`.
inline Tensor BitwiseAndInPlace(const Tensor& input, const Operand& other,
                                Site site = Site::current()) {
  return Call("bitwise_and_", {input, other}, site);
}

// The bits set in either.
inline Tensor BitwiseOr(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("bitwise_or", {input, other}, site);
}

// In-place `bitwise_or`.
inline Tensor BitwiseOrInPlace(const Tensor& input, const Operand& other,
                               Site site = Site::current()) {
  return Call("bitwise_or_", {input, other}, site);
}

// The bits set in exactly one.
inline Tensor BitwiseXor(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("bitwise_xor", {input, other}, site);
}

// In-place `bitwise_xor`.
inline Tensor BitwiseXorInPlace(const Tensor& input, const Operand& other,
                                Site site = Site::current()) {
  return Call("bitwise_xor_", {input, other}, site);
}

// input << other.
inline Tensor BitwiseLeftShift(const Operand& input, const Operand& other,
                               Site site = Site::current()) {
  return Call("bitwise_left_shift", {input, other}, site);
}

// In-place `bitwise_left_shift`.
inline Tensor BitwiseLeftShiftInPlace(const Tensor& input, const Operand& other,
                                      Site site = Site::current()) {
  return Call("bitwise_left_shift_", {input, other}, site);
}

// input >> other, keeping the sign.
inline Tensor BitwiseRightShift(const Operand& input, const Operand& other,
                                Site site = Site::current()) {
  return Call("bitwise_right_shift", {input, other}, site);
}

// In-place `bitwise_right_shift`.
inline Tensor BitwiseRightShiftInPlace(const Tensor& input, const Operand& other,
                                       Site site = Site::current()) {
  return Call("bitwise_right_shift_", {input, other}, site);
}

// input to the power of exponent.
inline Tensor Pow(const Operand& input, const Operand& exponent, Site site = Site::current()) {
  return Call("pow", {input, exponent}, site);
}

// In-place `pow`.
inline Tensor PowInPlace(const Tensor& input, const Operand& exponent,
                         Site site = Site::current()) {
  return Call("pow_", {input, exponent}, site);
}

// The square.
inline Tensor Square(const Tensor& input, Site site = Site::current()) {
  return Call("square", {input}, site);
}

// In-place `square`.
inline Tensor SquareInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("square_", {input}, site);
}

// The square root.
inline Tensor Sqrt(const Tensor& input, Site site = Site::current()) {
  return Call("sqrt", {input}, site);
}

// In-place `sqrt`.
inline Tensor SqrtInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sqrt_", {input}, site);
}

// 1 / sqrt(input).
inline Tensor Rsqrt(const Tensor& input, Site site = Site::current()) {
  return Call("rsqrt", {input}, site);
}

// In-place `rsqrt`.
inline Tensor RsqrtInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("rsqrt_", {input}, site);
}

// sqrt(input^2 + other^2), without overflow.
inline Tensor Hypot(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("hypot", {input, other}, site);
}

// In-place `hypot`.
inline Tensor HypotInPlace(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("hypot_", {input, other}, site);
}

// The exponential.
inline Tensor Exp(const Tensor& input, Site site = Site::current()) {
  return Call("exp", {input}, site);
}

// In-place `exp`.
inline Tensor ExpInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("exp_", {input}, site);
}

// 2 to the power of input.
inline Tensor Exp2(const Tensor& input, Site site = Site::current()) {
  return Call("exp2", {input}, site);
}

// In-place `exp2`.
inline Tensor Exp2InPlace(const Tensor& input, Site site = Site::current()) {
  return Call("exp2_", {input}, site);
}

// exp(input) - 1, accurate near zero.
inline Tensor Expm1(const Tensor& input, Site site = Site::current()) {
  return Call("expm1", {input}, site);
}

// In-place `expm1`.
inline Tensor Expm1InPlace(const Tensor& input, Site site = Site::current()) {
  return Call("expm1_", {input}, site);
}

// input * 2^other.
inline Tensor Ldexp(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("ldexp", {input, other}, site);
}

// The natural logarithm.
inline Tensor Log(const Tensor& input, Site site = Site::current()) {
  return Call("log", {input}, site);
}

// In-place `log`.
inline Tensor LogInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("log_", {input}, site);
}

// The logarithm to base 2.
inline Tensor Log2(const Tensor& input, Site site = Site::current()) {
  return Call("log2", {input}, site);
}

// In-place `log2`.
inline Tensor Log2InPlace(const Tensor& input, Site site = Site::current()) {
  return Call("log2_", {input}, site);
}

// The logarithm to base 10.
inline Tensor Log10(const Tensor& input, Site site = Site::current()) {
  return Call("log10", {input}, site);
}

// In-place `log10`.
inline Tensor Log10InPlace(const Tensor& input, Site site = Site::current()) {
  return Call("log10_", {input}, site);
}

// log(1 + input), accurate near zero.
inline Tensor Log1P(const Tensor& input, Site site = Site::current()) {
  return Call("log1p", {input}, site);
}

// In-place `log1p`.
inline Tensor Log1PInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("log1p_", {input}, site);
}

// log(exp(input) + exp(other)), without overflow.
inline Tensor Logaddexp(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logaddexp", {input, other}, site);
}

// input * log(other), or 0 where input is 0.
inline Tensor Xlogy(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("xlogy", {input, other}, site);
}

// In-place `xlogy`.
inline Tensor XlogyInPlace(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("xlogy_", {input, other}, site);
}

// The sine.
inline Tensor Sin(const Tensor& input, Site site = Site::current()) {
  return Call("sin", {input}, site);
}

// In-place `sin`.
inline Tensor SinInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sin_", {input}, site);
}

// The cosine.
inline Tensor Cos(const Tensor& input, Site site = Site::current()) {
  return Call("cos", {input}, site);
}

// In-place `cos`.
inline Tensor CosInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("cos_", {input}, site);
}

// The tangent.
inline Tensor Tan(const Tensor& input, Site site = Site::current()) {
  return Call("tan", {input}, site);
}

// In-place `tan`.
inline Tensor TanInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("tan_", {input}, site);
}

// The inverse sine.
inline Tensor Asin(const Tensor& input, Site site = Site::current()) {
  return Call("asin", {input}, site);
}

// In-place `asin`.
inline Tensor AsinInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("asin_", {input}, site);
}

// The inverse cosine.
inline Tensor Acos(const Tensor& input, Site site = Site::current()) {
  return Call("acos", {input}, site);
}

// In-place `acos`.
inline Tensor AcosInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("acos_", {input}, site);
}

// The inverse tangent.
inline Tensor Atan(const Tensor& input, Site site = Site::current()) {
  return Call("atan", {input}, site);
}

// In-place `atan`.
inline Tensor AtanInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("atan_", {input}, site);
}

// The angle of the point (other, input).
inline Tensor Atan2(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("atan2", {input, other}, site);
}

// In-place `atan2`.
inline Tensor Atan2InPlace(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("atan2_", {input, other}, site);
}

// The hyperbolic sine.
inline Tensor Sinh(const Tensor& input, Site site = Site::current()) {
  return Call("sinh", {input}, site);
}

// In-place `sinh`.
inline Tensor SinhInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sinh_", {input}, site);
}

// The hyperbolic cosine.
inline Tensor Cosh(const Tensor& input, Site site = Site::current()) {
  return Call("cosh", {input}, site);
}

// In-place `cosh`.
inline Tensor CoshInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("cosh_", {input}, site);
}

// The hyperbolic tangent.
inline Tensor Tanh(const Tensor& input, Site site = Site::current()) {
  return Call("tanh", {input}, site);
}

// In-place `tanh`.
inline Tensor TanhInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("tanh_", {input}, site);
}

// The inverse hyperbolic sine.
inline Tensor Asinh(const Tensor& input, Site site = Site::current()) {
  return Call("asinh", {input}, site);
}

// In-place `asinh`.
inline Tensor AsinhInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("asinh_", {input}, site);
}

// The inverse hyperbolic cosine.
inline Tensor Acosh(const Tensor& input, Site site = Site::current()) {
  return Call("acosh", {input}, site);
}

// In-place `acosh`.
inline Tensor AcoshInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("acosh_", {input}, site);
}

// The inverse hyperbolic tangent.
inline Tensor Atanh(const Tensor& input, Site site = Site::current()) {
  return Call("atanh", {input}, site);
}

// In-place `atanh`.
inline Tensor AtanhInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("atanh_", {input}, site);
}

// sin(pi * input) / (pi * input).
inline Tensor Sinc(const Tensor& input, Site site = Site::current()) {
  return Call("sinc", {input}, site);
}

// In-place `sinc`.
inline Tensor SincInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sinc_", {input}, site);
}

// Degrees as radians.
inline Tensor Deg2Rad(const Tensor& input, Site site = Site::current()) {
  return Call("deg2rad", {input}, site);
}

// In-place `deg2rad`.
inline Tensor Deg2RadInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("deg2rad_", {input}, site);
}

// Radians as degrees.
inline Tensor Rad2Deg(const Tensor& input, Site site = Site::current()) {
  return Call("rad2deg", {input}, site);
}

// In-place `rad2deg`.
inline Tensor Rad2DegInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("rad2deg_", {input}, site);
}

// 1 / (1 + exp(-input)).
inline Tensor Sigmoid(const Tensor& input, Site site = Site::current()) {
  return Call("sigmoid", {input}, site);
}

// In-place `sigmoid`.
inline Tensor SigmoidInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sigmoid_", {input}, site);
}

// The inverse of sigmoid, of the input kept eps away from 0 and 1.
inline Tensor Logit(const Tensor& input, std::optional<Number> eps = {},
                    Site site = Site::current()) {
  return Call("logit", {input, eps}, site);
}

// In-place `logit`.
inline Tensor LogitInPlace(const Tensor& input, std::optional<Number> eps = {},
                           Site site = Site::current()) {
  return Call("logit_", {input, eps}, site);
}

// The error function.
inline Tensor Erf(const Tensor& input, Site site = Site::current()) {
  return Call("erf", {input}, site);
}

// In-place `erf`.
inline Tensor ErfInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("erf_", {input}, site);
}

// 1 - erf(input), accurate in the tail.
inline Tensor Erfc(const Tensor& input, Site site = Site::current()) {
  return Call("erfc", {input}, site);
}

// In-place `erfc`.
inline Tensor ErfcInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("erfc_", {input}, site);
}

// The inverse error function.
inline Tensor Erfinv(const Tensor& input, Site site = Site::current()) {
  return Call("erfinv", {input}, site);
}

// In-place `erfinv`.
inline Tensor ErfinvInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("erfinv_", {input}, site);
}

// The logarithm of the gamma function's magnitude.
inline Tensor Lgamma(const Tensor& input, Site site = Site::current()) {
  return Call("lgamma", {input}, site);
}

// In-place `lgamma`.
inline Tensor LgammaInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("lgamma_", {input}, site);
}

// The derivative of lgamma.
inline Tensor Digamma(const Tensor& input, Site site = Site::current()) {
  return Call("digamma", {input}, site);
}

// In-place `digamma`.
inline Tensor DigammaInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("digamma_", {input}, site);
}

// The nth derivative of digamma.
inline Tensor Polygamma(const Tensor& input, int64_t n, Site site = Site::current()) {
  return Call("polygamma", {input, n}, site);
}

// In-place `polygamma`.
inline Tensor PolygammaInPlace(const Tensor& input, int64_t n, Site site = Site::current()) {
  return Call("polygamma_", {input, n}, site);
}

// exp(input ** 2) * erfc(input), without overflow.
inline Tensor SpecialErfcx(const Tensor& input, Site site = Site::current()) {
  return Call("special_erfcx", {input}, site);
}

// The quantile function of the standard normal distribution.
inline Tensor SpecialNdtri(const Tensor& input, Site site = Site::current()) {
  return Call("special_ndtri", {input}, site);
}

// The logarithm of the standard normal distribution function.
inline Tensor SpecialLogNdtr(const Tensor& input, Site site = Site::current()) {
  return Call("special_log_ndtr", {input}, site);
}

// The Airy function Ai. It has no gradient.
inline Tensor SpecialAiryAi(const Tensor& input, Site site = Site::current()) {
  return Call("special_airy_ai", {input}, site);
}

// The Hurwitz zeta function. Only other has a gradient.
inline Tensor SpecialZeta(const Operand& input, const Operand& other, Site site = Site::current()) {
  return Call("special_zeta", {input, other}, site);
}

// The regularized lower incomplete gamma function. Only other has a gradient.
inline Tensor SpecialGammainc(const Tensor& input, const Tensor& other,
                              Site site = Site::current()) {
  return Call("special_gammainc", {input, other}, site);
}

// The regularized upper incomplete gamma function. Only other has a gradient.
inline Tensor SpecialGammaincc(const Tensor& input, const Tensor& other,
                               Site site = Site::current()) {
  return Call("special_gammaincc", {input, other}, site);
}

// The Bessel function of the first kind, of order 0.
inline Tensor SpecialBesselJ0(const Tensor& input, Site site = Site::current()) {
  return Call("special_bessel_j0", {input}, site);
}

// The Bessel function of the first kind, of order 1.
inline Tensor SpecialBesselJ1(const Tensor& input, Site site = Site::current()) {
  return Call("special_bessel_j1", {input}, site);
}

// The Bessel function of the second kind, of order 0.
inline Tensor SpecialBesselY0(const Tensor& input, Site site = Site::current()) {
  return Call("special_bessel_y0", {input}, site);
}

// The Bessel function of the second kind, of order 1.
inline Tensor SpecialBesselY1(const Tensor& input, Site site = Site::current()) {
  return Call("special_bessel_y1", {input}, site);
}

// The modified Bessel function of the first kind, of order 0.
inline Tensor SpecialI0(const Tensor& input, Site site = Site::current()) {
  return Call("special_i0", {input}, site);
}

// The modified Bessel function of the first kind, of order 1.
inline Tensor SpecialI1(const Tensor& input, Site site = Site::current()) {
  return Call("special_i1", {input}, site);
}

// exp(-abs(input)) * i0(input), without overflow.
inline Tensor SpecialI0E(const Tensor& input, Site site = Site::current()) {
  return Call("special_i0e", {input}, site);
}

// exp(-abs(input)) * i1(input), without overflow.
inline Tensor SpecialI1E(const Tensor& input, Site site = Site::current()) {
  return Call("special_i1e", {input}, site);
}

// The modified Bessel function of the second kind, of order 0.
inline Tensor SpecialModifiedBesselK0(const Tensor& input, Site site = Site::current()) {
  return Call("special_modified_bessel_k0", {input}, site);
}

// The modified Bessel function of the second kind, of order 1.
inline Tensor SpecialModifiedBesselK1(const Tensor& input, Site site = Site::current()) {
  return Call("special_modified_bessel_k1", {input}, site);
}

// exp(input) * modified_bessel_k0(input), without underflow.
inline Tensor SpecialScaledModifiedBesselK0(const Tensor& input, Site site = Site::current()) {
  return Call("special_scaled_modified_bessel_k0", {input}, site);
}

// exp(input) * modified_bessel_k1(input), without underflow.
inline Tensor SpecialScaledModifiedBesselK1(const Tensor& input, Site site = Site::current()) {
  return Call("special_scaled_modified_bessel_k1", {input}, site);
}

// Complex numbers from their parts.
inline Tensor Complex(const Tensor& real, const Tensor& imag, Site site = Site::current()) {
  return Call("complex", {real, imag}, site);
}

// Complex numbers from their magnitudes and angles.
inline Tensor Polar(const Tensor& abs, const Tensor& angle, Site site = Site::current()) {
  return Call("polar", {abs, angle}, site);
}

// A view of the real parts.
inline Tensor Real(const Tensor& input, Site site = Site::current()) {
  return Call("real", {input}, site);
}

// A view of the imaginary parts.
inline Tensor Imag(const Tensor& input, Site site = Site::current()) {
  return Call("imag", {input}, site);
}

// A view with the two parts along a new last dimension.
inline Tensor ViewAsReal(const Tensor& input, Site site = Site::current()) {
  return Call("view_as_real", {input}, site);
}

// A view of pairs along the last dimension as complex numbers.
inline Tensor ViewAsComplex(const Tensor& input, Site site = Site::current()) {
  return Call("view_as_complex", {input}, site);
}

// The conjugate: a copy of a complex tensor, or a real one itself.
inline Tensor Conj(const Tensor& input, Site site = Site::current()) {
  return Call("conj", {input}, site);
}

// The conjugate transpose of the last two dimensions.
inline Tensor Adjoint(const Tensor& input, Site site = Site::current()) {
  return Call("adjoint", {input}, site);
}

// The angle from the positive real axis.
inline Tensor Angle(const Tensor& input, Site site = Site::current()) {
  return Call("angle", {input}, site);
}

// input / abs(input), or 0.
inline Tensor Sgn(const Tensor& input, Site site = Site::current()) {
  return Call("sgn", {input}, site);
}

// In-place `sgn`.
inline Tensor SgnInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sgn_", {input}, site);
}

// Whether each element has no imaginary part.
inline Tensor Isreal(const Tensor& input, Site site = Site::current()) {
  return Call("isreal", {input}, site);
}

// The sum, added up pairwise.
inline Tensor Sum(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                  std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("sum", {input, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The product.
inline Tensor Prod(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("prod", {input, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The arithmetic mean.
inline Tensor Mean(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("mean", {input, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The largest values. Ties share the gradient.
inline Tensor Amax(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                   Site site = Site::current()) {
  return Call("amax", {input, dim.empty() ? Argument() : dim, keepdim}, site);
}

// The smallest values. Ties share the gradient.
inline Tensor Amin(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                   Site site = Site::current()) {
  return Call("amin", {input, dim.empty() ? Argument() : dim, keepdim}, site);
}

// The largest value or, with a dim, the values and their indices.
inline absl::StatusOr<std::vector<Tensor>> Max(const Tensor& input, std::optional<int64_t> dim = {},
                                               bool keepdim = false) {
  return CallAndCount("max", {input, dim, keepdim});
}

// The smallest value or, with a dim, the values and their indices.
inline absl::StatusOr<std::vector<Tensor>> Min(const Tensor& input, std::optional<int64_t> dim = {},
                                               bool keepdim = false) {
  return CallAndCount("min", {input, dim, keepdim});
}

// The smallest and the largest values. Returns min, max.
inline std::array<Tensor, 2> Aminmax(const Tensor& input, std::optional<int64_t> dim = {},
                                     bool keepdim = false, Site site = Site::current()) {
  return CallMany<2>("aminmax", {input, dim, keepdim}, site);
}

// The index of the first largest value.
inline Tensor Argmax(const Tensor& input, std::optional<int64_t> dim = {}, bool keepdim = false,
                     Site site = Site::current()) {
  return Call("argmax", {input, dim, keepdim}, site);
}

// The index of the first smallest value.
inline Tensor Argmin(const Tensor& input, std::optional<int64_t> dim = {}, bool keepdim = false,
                     Site site = Site::current()) {
  return Call("argmin", {input, dim, keepdim}, site);
}

// How many elements are not zero.
inline Tensor CountNonzero(const Tensor& input, const Dims& dim = {}, Site site = Site::current()) {
  return Call("count_nonzero", {input, dim.empty() ? Argument() : dim}, site);
}

// Whether some element is nonzero.
inline Tensor Any(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                  Site site = Site::current()) {
  return Call("any", {input, dim.empty() ? Argument() : dim, keepdim}, site);
}

// Whether every element is nonzero.
inline Tensor All(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                  Site site = Site::current()) {
  return Call("all", {input, dim.empty() ? Argument() : dim, keepdim}, site);
}

// The variance.
inline Tensor Var(const Tensor& input, const Dims& dim = {}, bool unbiased = true,
                  bool keepdim = false, std::optional<Number> correction = {},
                  Site site = Site::current()) {
  return Call("var", {input, dim.empty() ? Argument() : dim, unbiased, keepdim, correction}, site);
}

// The standard deviation.
inline Tensor Std(const Tensor& input, const Dims& dim = {}, bool unbiased = true,
                  bool keepdim = false, std::optional<Number> correction = {},
                  Site site = Site::current()) {
  return Call("std", {input, dim.empty() ? Argument() : dim, unbiased, keepdim, correction}, site);
}

// The variance and the mean. Returns var, mean.
inline std::array<Tensor, 2> VarMean(const Tensor& input, const Dims& dim = {},
                                     bool unbiased = true, bool keepdim = false,
                                     std::optional<Number> correction = {},
                                     Site site = Site::current()) {
  return CallMany<2>("var_mean",
                     {input, dim.empty() ? Argument() : dim, unbiased, keepdim, correction}, site);
}

// The standard deviation and the mean. Returns std, mean.
inline std::array<Tensor, 2> StdMean(const Tensor& input, const Dims& dim = {},
                                     bool unbiased = true, bool keepdim = false,
                                     std::optional<Number> correction = {},
                                     Site site = Site::current()) {
  return CallMany<2>("std_mean",
                     {input, dim.empty() ? Argument() : dim, unbiased, keepdim, correction}, site);
}

// log(sum(exp(input))), without overflow.
inline Tensor Logsumexp(const Tensor& input, const Dims& dim, bool keepdim = false,
                        Site site = Site::current()) {
  return Call("logsumexp", {input, dim, keepdim}, site);
}

// The sum, passing over NaN.
inline Tensor Nansum(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                     std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("nansum", {input, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The mean, passing over NaN.
inline Tensor Nanmean(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
                      std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("nanmean", {input, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The middle value, or the lower of two. With a dim, the values and their indices.
inline absl::StatusOr<std::vector<Tensor>> Median(const Tensor& input,
                                                  std::optional<int64_t> dim = {},
                                                  bool keepdim = false) {
  return CallAndCount("median", {input, dim, keepdim});
}

// The median, passing over NaN.
inline absl::StatusOr<std::vector<Tensor>> Nanmedian(const Tensor& input,
                                                     std::optional<int64_t> dim = {},
                                                     bool keepdim = false) {
  return CallAndCount("nanmedian", {input, dim, keepdim});
}

// The most frequent value. Returns values, indices.
inline std::array<Tensor, 2> Mode(const Tensor& input, int64_t dim = -1, bool keepdim = false,
                                  Site site = Site::current()) {
  return CallMany<2>("mode", {input, dim, keepdim}, site);
}

// The values below which the fractions q of the elements lie.
inline Tensor Quantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim = {},
                       bool keepdim = false, const std::string& interpolation = "linear",
                       Site site = Site::current()) {
  return Call("quantile", {input, q, dim, keepdim, interpolation}, site);
}

// Quantiles, passing over NaN.
inline Tensor Nanquantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim = {},
                          bool keepdim = false, const std::string& interpolation = "linear",
                          Site site = Site::current()) {
  return Call("nanquantile", {input, q, dim, keepdim, interpolation}, site);
}

// The covariances of the rows.
inline Tensor Cov(const Tensor& input, int64_t correction = 1, Site site = Site::current()) {
  return Call("cov", {input, correction}, site);
}

// The correlations of the rows.
inline Tensor Corrcoef(const Tensor& input, Site site = Site::current()) {
  return Call("corrcoef", {input}, site);
}

// How often each integer occurs.
inline Tensor Bincount(const Tensor& input, const std::optional<Tensor>& weights = {},
                       int64_t minlength = 0, Site site = Site::current()) {
  return Call("bincount", {input, weights, minlength}, site);
}

// Counts the elements in bins of equal width, by default over their whole range.
inline Tensor Histc(const Tensor& input, int64_t bins = 100, Number min = 0, Number max = 0,
                    Site site = Site::current()) {
  return Call("histc", {input, bins, min, max}, site);
}

// The running sum.
inline Tensor Cumsum(const Tensor& input, int64_t dim, std::optional<DType> dtype = {},
                     Site site = Site::current()) {
  return Call("cumsum", {input, dim, dtype}, site);
}

// In-place `cumsum`.
inline Tensor CumsumInPlace(const Tensor& input, int64_t dim, std::optional<DType> dtype = {},
                            Site site = Site::current()) {
  return Call("cumsum_", {input, dim, dtype}, site);
}

// The running product.
inline Tensor Cumprod(const Tensor& input, int64_t dim, std::optional<DType> dtype = {},
                      Site site = Site::current()) {
  return Call("cumprod", {input, dim, dtype}, site);
}

// In-place `cumprod`.
inline Tensor CumprodInPlace(const Tensor& input, int64_t dim, std::optional<DType> dtype = {},
                             Site site = Site::current()) {
  return Call("cumprod_", {input, dim, dtype}, site);
}

// The running maximum, and where it was. Returns values, indices.
inline std::array<Tensor, 2> Cummax(const Tensor& input, int64_t dim, Site site = Site::current()) {
  return CallMany<2>("cummax", {input, dim}, site);
}

// The running minimum, and where it was. Returns values, indices.
inline std::array<Tensor, 2> Cummin(const Tensor& input, int64_t dim, Site site = Site::current()) {
  return CallMany<2>("cummin", {input, dim}, site);
}

// log(cumsum(exp(input))), without overflow.
inline Tensor Logcumsumexp(const Tensor& input, int64_t dim, Site site = Site::current()) {
  return Call("logcumsumexp", {input, dim}, site);
}

// The differences of neighbours, taken n times.
inline Tensor Diff(const Tensor& input, int64_t n = 1, int64_t dim = -1,
                   const std::optional<Tensor>& prepend = {},
                   const std::optional<Tensor>& append = {}, Site site = Site::current()) {
  return Call("diff", {input, n, dim, prepend, append}, site);
}

// The integral by the trapezoidal rule.
inline Tensor Trapezoid(const Tensor& y, const std::optional<Tensor>& x = {}, Number dx = 1.0,
                        int64_t dim = -1, Site site = Site::current()) {
  return Call("trapezoid", {y, x, dx, dim}, site);
}

// The sorted elements, and where they were. It is always stable, and NaN is the largest. Returns
// values, indices.
inline std::array<Tensor, 2> Sort(const Tensor& input, int64_t dim = -1, bool descending = false,
                                  bool stable = false, Site site = Site::current()) {
  return CallMany<2>("sort", {input, dim, descending, stable}, site);
}

// The indices that sort a dimension.
inline Tensor Argsort(const Tensor& input, int64_t dim = -1, bool descending = false,
                      bool stable = false, Site site = Site::current()) {
  return Call("argsort", {input, dim, descending, stable}, site);
}

// The k largest or smallest elements, in order. Returns values, indices.
inline std::array<Tensor, 2> Topk(const Tensor& input, int64_t k, int64_t dim = -1,
                                  bool largest = true, bool sorted = true,
                                  Site site = Site::current()) {
  return CallMany<2>("topk", {input, k, dim, largest, sorted}, site);
}

// The kth smallest element. Returns values, indices.
inline std::array<Tensor, 2> Kthvalue(const Tensor& input, int64_t k, int64_t dim = -1,
                                      bool keepdim = false, Site site = Site::current()) {
  return CallMany<2>("kthvalue", {input, k, dim, keepdim}, site);
}

// Where each value would go in its sorted row.
inline Tensor Searchsorted(const Tensor& sorted_sequence, const Operand& values,
                           bool out_int32 = false, bool right = false,
                           const std::optional<std::string>& side = {},
                           const std::optional<Tensor>& sorter = {}, Site site = Site::current()) {
  return Call("searchsorted", {sorted_sequence, values, out_int32, right, side, sorter}, site);
}

// Which of the intervals between sorted boundaries each element is in.
inline Tensor Bucketize(const Operand& input, const Tensor& boundaries, bool out_int32 = false,
                        bool right = false, Site site = Site::current()) {
  return Call("bucketize", {input, boundaries, out_int32, right}, site);
}

// The distinct elements or slices in order and, if asked, where each of the input's went and how
// often each occurs.
inline absl::StatusOr<std::vector<Tensor>> Unique(const Tensor& input, bool sorted = true,
                                                  bool return_inverse = false,
                                                  bool return_counts = false,
                                                  std::optional<int64_t> dim = {}) {
  return CallAndCount("unique", {input, sorted, return_inverse, return_counts, dim});
}

// Like unique, but only for runs of equal neighbours.
inline absl::StatusOr<std::vector<Tensor>> UniqueConsecutive(const Tensor& input,
                                                             bool return_inverse = false,
                                                             bool return_counts = false,
                                                             std::optional<int64_t> dim = {}) {
  return CallAndCount("unique_consecutive", {input, return_inverse, return_counts, dim});
}

// Whether each element is among the test elements.
inline Tensor Isin(const Operand& elements, const Operand& test_elements,
                   bool assume_unique = false, bool invert = false, Site site = Site::current()) {
  return Call("isin", {elements, test_elements, assume_unique, invert}, site);
}

// The matrix product, of vectors and batches too.
inline Tensor Matmul(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("matmul", {input, other}, site);
}

// The product of two matrices.
inline Tensor Mm(const Tensor& input, const Tensor& mat2, Site site = Site::current()) {
  return Call("mm", {input, mat2}, site);
}

// The products of two batches of matrices.
inline Tensor Bmm(const Tensor& input, const Tensor& mat2, Site site = Site::current()) {
  return Call("bmm", {input, mat2}, site);
}

// The product of a matrix and a vector.
inline Tensor Mv(const Tensor& input, const Tensor& vec, Site site = Site::current()) {
  return Call("mv", {input, vec}, site);
}

// The inner product of two vectors.
inline Tensor Dot(const Tensor& input, const Tensor& tensor, Site site = Site::current()) {
  return Call("dot", {input, tensor}, site);
}

// The outer product of two vectors.
inline Tensor Outer(const Tensor& input, const Tensor& vec2, Site site = Site::current()) {
  return Call("outer", {input, vec2}, site);
}

// beta * input + alpha * (mat1 @ mat2).
inline Tensor Addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, Number beta = 1,
                    Number alpha = 1, Site site = Site::current()) {
  return Call("addmm", {input, mat1, mat2, beta, alpha}, site);
}

// In-place `addmm`.
inline Tensor AddmmInPlace(const Tensor& input, const Tensor& mat1, const Tensor& mat2,
                           Number beta = 1, Number alpha = 1, Site site = Site::current()) {
  return Call("addmm_", {input, mat1, mat2, beta, alpha}, site);
}

// beta * input + alpha * (mat @ vec).
inline Tensor Addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, Number beta = 1,
                    Number alpha = 1, Site site = Site::current()) {
  return Call("addmv", {input, mat, vec, beta, alpha}, site);
}

// In-place `addmv`.
inline Tensor AddmvInPlace(const Tensor& input, const Tensor& mat, const Tensor& vec,
                           Number beta = 1, Number alpha = 1, Site site = Site::current()) {
  return Call("addmv_", {input, mat, vec, beta, alpha}, site);
}

// beta * input + alpha * (batch1 @ batch2).
inline Tensor Baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2,
                      Number beta = 1, Number alpha = 1, Site site = Site::current()) {
  return Call("baddbmm", {input, batch1, batch2, beta, alpha}, site);
}

// In-place `baddbmm`.
inline Tensor BaddbmmInPlace(const Tensor& input, const Tensor& batch1, const Tensor& batch2,
                             Number beta = 1, Number alpha = 1, Site site = Site::current()) {
  return Call("baddbmm_", {input, batch1, batch2, beta, alpha}, site);
}

// The inner product, with the first vector conjugated.
inline Tensor Vdot(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("vdot", {input, other}, site);
}

// The int32 product of two int8 matrices.
inline Tensor AtenIntMm(const Tensor& input, const Tensor& mat2, Site site = Site::current()) {
  return Call("aten_int_mm", {input, mat2}, site);
}

// Einstein's summation. Operands are contracted from left to right.
inline Tensor Einsum(const std::string& equation, const std::vector<Tensor>& operands,
                     Site site = Site::current()) {
  return Call("einsum", {equation, operands}, site);
}

// Sums the products over pairs of dimensions.
inline Tensor Tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b,
                        Site site = Site::current()) {
  return Call("tensordot", {a, b, dims_a, dims_b}, site);
}

// Sums the products over the last dimensions.
inline Tensor Inner(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("inner", {input, other}, site);
}

// The Kronecker product.
inline Tensor Kron(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("kron", {input, other}, site);
}

// The sum of a matrix's diagonal.
inline Tensor Trace(const Tensor& input, Site site = Site::current()) {
  return Call("trace", {input}, site);
}

// The inner products along a dimension, with x conjugated.
inline Tensor LinalgVecdot(const Tensor& x, const Tensor& y, int64_t dim = -1,
                           Site site = Site::current()) {
  return Call("linalg_vecdot", {x, y, dim}, site);
}

// The cross products of vectors of three.
inline Tensor LinalgCross(const Tensor& input, const Tensor& other, int64_t dim = -1,
                          Site site = Site::current()) {
  return Call("linalg_cross", {input, other, dim}, site);
}

// A view with another shape, in which one size may be -1.
inline Tensor View(const Tensor& input, const Dims& shape, Site site = Site::current()) {
  return Call("view", {input, shape}, site);
}

// Like view, but copies where no view has that shape.
inline Tensor Reshape(const Tensor& input, const Dims& shape, Site site = Site::current()) {
  return Call("reshape", {input, shape}, site);
}

// Merges a range of dimensions into one.
inline Tensor Flatten(const Tensor& input, int64_t start_dim = 0, int64_t end_dim = -1,
                      Site site = Site::current()) {
  return Call("flatten", {input, start_dim, end_dim}, site);
}

// Drops dimensions of size 1.
inline Tensor Squeeze(const Tensor& input, const Dims& dim = {}, Site site = Site::current()) {
  return Call("squeeze", {input, dim.empty() ? Argument() : dim}, site);
}

// Inserts a dimension of size 1.
inline Tensor Unsqueeze(const Tensor& input, int64_t dim, Site site = Site::current()) {
  return Call("unsqueeze", {input, dim}, site);
}

// Splits one dimension into several.
inline Tensor Unflatten(const Tensor& input, int64_t dim, const Dims& sizes,
                        Site site = Site::current()) {
  return Call("unflatten", {input, dim, sizes}, site);
}

// Repeats dimensions of size 1 without copying.
inline Tensor Expand(const Tensor& input, const Dims& size, Site site = Site::current()) {
  return Call("expand", {input, size}, site);
}

// Reorders the dimensions.
inline Tensor Permute(const Tensor& input, const Dims& dims, Site site = Site::current()) {
  return Call("permute", {input, dims}, site);
}

// Swaps two dimensions.
inline Tensor Transpose(const Tensor& input, int64_t dim0, int64_t dim1,
                        Site site = Site::current()) {
  return Call("transpose", {input, dim0, dim1}, site);
}

// Moves dimensions to new places.
inline Tensor Movedim(const Tensor& input, const Dims& source, const Dims& destination,
                      Site site = Site::current()) {
  return Call("movedim", {input, source, destination}, site);
}

// Transposes a matrix.
inline Tensor T(const Tensor& input, Site site = Site::current()) {
  return Call("t", {input}, site);
}

// The slice at one index, without that dimension.
inline Tensor Select(const Tensor& input, int64_t dim, int64_t index, Site site = Site::current()) {
  return Call("select", {input, dim, index}, site);
}

// Evenly spaced indices of one dimension.
inline Tensor Slice(const Tensor& input, int64_t dim, int64_t start, int64_t length,
                    int64_t step = 1, Site site = Site::current()) {
  return Call("slice", {input, dim, start, length, step}, site);
}

// The diagonal of two dimensions, as the last.
inline Tensor Diagonal(const Tensor& input, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1,
                       Site site = Site::current()) {
  return Call("diagonal", {input, offset, dim1, dim2}, site);
}

// Sliding windows, along a new last dimension.
inline Tensor Unfold(const Tensor& input, int64_t dimension, int64_t size, int64_t step,
                     Site site = Site::current()) {
  return Call("unfold", {input, dimension, size, step}, site);
}

// The same bytes as another dtype, cut off from autograd.
inline Tensor ViewDtype(const Tensor& input, DType dtype, Site site = Site::current()) {
  return Call("view_dtype", {input, dtype}, site);
}

// Any view that lies within the storage.
inline Tensor AsStrided(const Tensor& input, const Dims& size, const Dims& stride,
                        std::optional<int64_t> storage_offset = {}, Site site = Site::current()) {
  return Call("as_strided", {input, size, stride, storage_offset}, site);
}

// Views of a given length. The last may be shorter.
inline absl::StatusOr<std::vector<Tensor>> Split(const Tensor& input, int64_t split_size,
                                                 int64_t dim = 0) {
  return CallAndCount("split", {input, split_size, dim});
}

// Views of the given lengths.
inline absl::StatusOr<std::vector<Tensor>> SplitWithSizes(const Tensor& input,
                                                          const Dims& split_sizes,
                                                          int64_t dim = 0) {
  return CallAndCount("split_with_sizes", {input, split_sizes, dim});
}

// At most that many views of equal length. The last may be shorter.
inline absl::StatusOr<std::vector<Tensor>> Chunk(const Tensor& input, int64_t chunks,
                                                 int64_t dim = 0) {
  return CallAndCount("chunk", {input, chunks, dim});
}

// Exactly that many views, whose lengths differ by one at most.
inline absl::StatusOr<std::vector<Tensor>> TensorSplit(const Tensor& input, int64_t sections,
                                                       int64_t dim = 0) {
  return CallAndCount("tensor_split", {input, sections, dim});
}

// The slices along a dimension.
inline absl::StatusOr<std::vector<Tensor>> Unbind(const Tensor& input, int64_t dim = 0) {
  return CallAndCount("unbind", {input, dim});
}

// Joins tensors along a dimension.
inline Tensor Cat(const std::vector<Tensor>& tensors, int64_t dim = 0,
                  Site site = Site::current()) {
  return Call("cat", {tensors, dim}, site);
}

// Joins tensors of one shape along a new dimension.
inline Tensor Stack(const std::vector<Tensor>& tensors, int64_t dim = 0,
                    Site site = Site::current()) {
  return Call("stack", {tensors, dim}, site);
}

// Joins tensors side by side.
inline Tensor Hstack(const std::vector<Tensor>& tensors, Site site = Site::current()) {
  return Call("hstack", {tensors}, site);
}

// Joins tensors as rows.
inline Tensor Vstack(const std::vector<Tensor>& tensors, Site site = Site::current()) {
  return Call("vstack", {tensors}, site);
}

// Joins tensors along the third dimension.
inline Tensor Dstack(const std::vector<Tensor>& tensors, Site site = Site::current()) {
  return Call("dstack", {tensors}, site);
}

// Joins tensors as columns.
inline Tensor ColumnStack(const std::vector<Tensor>& tensors, Site site = Site::current()) {
  return Call("column_stack", {tensors}, site);
}

// Like repeat, and leading dimensions may be left out.
inline Tensor Tile(const Tensor& input, const Dims& dims, Site site = Site::current()) {
  return Call("tile", {input, dims}, site);
}

// A copy, reversed along some dimensions.
inline Tensor Flip(const Tensor& input, const Dims& dims, Site site = Site::current()) {
  return Call("flip", {input, dims}, site);
}

// Rotates by k quarter turns.
inline Tensor Rot90(const Tensor& input, int64_t k = 1, const Dims& dims = {},
                    Site site = Site::current()) {
  return Call("rot90", {input, k, dims.empty() ? Argument() : dims}, site);
}

// Shifts elements, and wraps around those that fall off the end.
inline Tensor Roll(const Tensor& input, const Dims& shifts, const Dims& dims = {},
                   Site site = Site::current()) {
  return Call("roll", {input, shifts, dims.empty() ? Argument() : dims}, site);
}

// Extends or crops the last dimensions, by a pair of counts each, the last first.
inline Tensor Pad(const Tensor& input, const Dims& pad, const std::string& mode = "constant",
                  std::optional<Number> value = {}, Site site = Site::current()) {
  return Call("pad", {input, pad, mode, value}, site);
}

// The lower triangle, with zeros above.
inline Tensor Tril(const Tensor& input, int64_t diagonal = 0, Site site = Site::current()) {
  return Call("tril", {input, diagonal}, site);
}

// In-place `tril`.
inline Tensor TrilInPlace(const Tensor& input, int64_t diagonal = 0, Site site = Site::current()) {
  return Call("tril_", {input, diagonal}, site);
}

// The upper triangle, with zeros below.
inline Tensor Triu(const Tensor& input, int64_t diagonal = 0, Site site = Site::current()) {
  return Call("triu", {input, diagonal}, site);
}

// In-place `triu`.
inline Tensor TriuInPlace(const Tensor& input, int64_t diagonal = 0, Site site = Site::current()) {
  return Call("triu_", {input, diagonal}, site);
}

// Matrices with the last dimension on their diagonals.
inline Tensor DiagEmbed(const Tensor& input, int64_t offset = 0, int64_t dim1 = -2,
                        int64_t dim2 = -1, Site site = Site::current()) {
  return Call("diag_embed", {input, offset, dim1, dim2}, site);
}

// Tiles copies of the tensor along each dimension.
inline Tensor Repeat(const Tensor& input, const Dims& repeats, Site site = Site::current()) {
  return Call("repeat", {input, repeats}, site);
}

// A matrix with a vector on its diagonal, or a copy of a matrix's diagonal.
inline Tensor Diag(const Tensor& input, int64_t diagonal = 0, Site site = Site::current()) {
  return Call("diag", {input, diagonal}, site);
}

// Picks one element along a dimension for each index.
inline Tensor Gather(const Tensor& input, int64_t dim, const Tensor& index,
                     Site site = Site::current()) {
  return Call("gather", {input, dim, index}, site);
}

// Like gather, with broadcasting and negative indices.
inline Tensor TakeAlongDim(const Tensor& input, const Tensor& indices,
                           std::optional<int64_t> dim = {}, Site site = Site::current()) {
  return Call("take_along_dim", {input, indices, dim}, site);
}

// Picks elements by their row-major positions.
inline Tensor Take(const Tensor& input, const Tensor& index, Site site = Site::current()) {
  return Call("take", {input, index}, site);
}

// Picks whole slices along a dimension.
inline Tensor IndexSelect(const Tensor& input, int64_t dim, const Tensor& index,
                          Site site = Site::current()) {
  return Call("index_select", {input, dim, index}, site);
}

// Puts each element of src at its index along a dimension.
inline Tensor Scatter(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src,
                      const std::optional<std::string>& reduce = {}, Site site = Site::current()) {
  return Call("scatter", {input, dim, index, src, reduce}, site);
}

// In-place `scatter`.
inline Tensor ScatterInPlace(const Tensor& input, int64_t dim, const Tensor& index,
                             const Operand& src, const std::optional<std::string>& reduce = {},
                             Site site = Site::current()) {
  return Call("scatter_", {input, dim, index, src, reduce}, site);
}

// Adds each element of src at its index along a dimension.
inline Tensor ScatterAdd(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                         Site site = Site::current()) {
  return Call("scatter_add", {input, dim, index, src}, site);
}

// In-place `scatter_add`.
inline Tensor ScatterAddInPlace(const Tensor& input, int64_t dim, const Tensor& index,
                                const Tensor& src, Site site = Site::current()) {
  return Call("scatter_add_", {input, dim, index, src}, site);
}

// Combines the elements at each index by 'sum', 'prod', 'mean', 'amax' or 'amin'.
inline Tensor ScatterReduce(const Tensor& input, int64_t dim, const Tensor& index,
                            const Tensor& src, const std::string& reduce, bool include_self = true,
                            Site site = Site::current()) {
  return Call("scatter_reduce", {input, dim, index, src, reduce, include_self}, site);
}

// In-place `scatter_reduce`.
inline Tensor ScatterReduceInPlace(const Tensor& input, int64_t dim, const Tensor& index,
                                   const Tensor& src, const std::string& reduce,
                                   bool include_self = true, Site site = Site::current()) {
  return Call("scatter_reduce_", {input, dim, index, src, reduce, include_self}, site);
}

// Adds whole slices at their indices.
inline Tensor IndexAdd(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                       std::optional<Number> alpha = {}, Site site = Site::current()) {
  return Call("index_add", {input, dim, index, source, alpha}, site);
}

// In-place `index_add`.
inline Tensor IndexAddInPlace(const Tensor& input, int64_t dim, const Tensor& index,
                              const Tensor& source, std::optional<Number> alpha = {},
                              Site site = Site::current()) {
  return Call("index_add_", {input, dim, index, source, alpha}, site);
}

// Puts whole slices at their indices.
inline Tensor IndexCopy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                        Site site = Site::current()) {
  return Call("index_copy", {input, dim, index, source}, site);
}

// In-place `index_copy`.
inline Tensor IndexCopyInPlace(const Tensor& input, int64_t dim, const Tensor& index,
                               const Tensor& source, Site site = Site::current()) {
  return Call("index_copy_", {input, dim, index, source}, site);
}

// Sets the slices at some indices to a value.
inline Tensor IndexFill(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value,
                        Site site = Site::current()) {
  return Call("index_fill", {input, dim, index, value}, site);
}

// In-place `index_fill`.
inline Tensor IndexFillInPlace(const Tensor& input, int64_t dim, const Tensor& index,
                               const Operand& value, Site site = Site::current()) {
  return Call("index_fill_", {input, dim, index, value}, site);
}

// A 1 at each label's index along a new last dimension.
inline Tensor OneHot(const Tensor& tensor, int64_t num_classes = -1, Site site = Site::current()) {
  return Call("one_hot", {tensor, num_classes}, site);
}

// NumPy's advanced indexing, by integer tensors and masks. dims has the first dimension of each.
inline Tensor Index(const Tensor& input, const std::vector<Tensor>& indices, const Dims& dims = {},
                    Site site = Site::current()) {
  return Call("index", {input, indices, dims.empty() ? Argument() : dims}, site);
}

// Writes or adds values to the elements that index would pick.
inline Tensor IndexPut(const Tensor& input, const std::vector<Tensor>& indices,
                       const Operand& values, bool accumulate = false, const Dims& dims = {},
                       Site site = Site::current()) {
  return Call("index_put", {input, indices, values, accumulate, dims.empty() ? Argument() : dims},
              site);
}

// In-place `index_put`.
inline Tensor IndexPutInPlace(const Tensor& input, const std::vector<Tensor>& indices,
                              const Operand& values, bool accumulate = false, const Dims& dims = {},
                              Site site = Site::current()) {
  return Call("index_put_", {input, indices, values, accumulate, dims.empty() ? Argument() : dims},
              site);
}

// The coordinates of each element that is not zero, as a row.
inline Tensor Nonzero(const Tensor& input, Site site = Site::current()) {
  return Call("nonzero", {input}, site);
}

// The elements where the mask is true, as a vector.
inline Tensor MaskedSelect(const Tensor& input, const Tensor& mask, Site site = Site::current()) {
  return Call("masked_select", {input, mask}, site);
}

// Puts the elements of source, in order, where the mask is true.
inline Tensor MaskedScatter(const Tensor& input, const Tensor& mask, const Tensor& source,
                            Site site = Site::current()) {
  return Call("masked_scatter", {input, mask, source}, site);
}

// In-place `masked_scatter`.
inline Tensor MaskedScatterInPlace(const Tensor& input, const Tensor& mask, const Tensor& source,
                                   Site site = Site::current()) {
  return Call("masked_scatter_", {input, mask, source}, site);
}

// Repeats each slice, by one count or by a count for each.
inline Tensor RepeatInterleave(const Tensor& input, const Operand& repeats,
                               std::optional<int64_t> dim = {},
                               std::optional<int64_t> output_size = {},
                               Site site = Site::current()) {
  return Call("repeat_interleave", {input, repeats, dim, output_size}, site);
}

// A copy, with its dimensions in the same order in memory.
inline Tensor Clone(const Tensor& input, Site site = Site::current()) {
  return Call("clone", {input}, site);
}

// The tensor itself if it is contiguous, or else a copy that is.
inline Tensor Contiguous(const Tensor& input, Site site = Site::current()) {
  return Call("contiguous", {input}, site);
}

// The elements with this dense layout and dtype, in a storage of no other listed tensor. It copies
// only if need be, and serves clients that compute layouts themselves.
inline Tensor Conform(const Tensor& input, const Dims& size, const Dims& stride, DType dtype,
                      const std::optional<std::vector<Tensor>>& apart_from = {},
                      Site site = Site::current()) {
  return Call("conform", {input, size, stride, dtype, apart_from}, site);
}

// Overwrites the tensor with src, broadcast and cast, from any device.
inline Tensor CopyInPlace(const Tensor& input, const Operand& src, Site site = Site::current()) {
  return Call("copy_", {input, src}, site);
}

// Sets every element to a value.
inline Tensor FillInPlace(const Tensor& input, const Operand& value, Site site = Site::current()) {
  return Call("fill_", {input, value}, site);
}

// Sets every element to zero.
inline Tensor ZeroInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("zero_", {input}, site);
}

// The tensor on a device and with a dtype, copied only if need be.
inline Tensor To(const Tensor& input, const std::optional<std::string>& device = {},
                 std::optional<DType> dtype = {}, bool copy = false, Site site = Site::current()) {
  return Call("to", {input, device, dtype, copy}, site);
}

// The device's time in nanoseconds, once the work before this is done.
inline Tensor Clock(const Session& session, const std::optional<std::string>& device = {},
                    Site site = Site::current()) {
  return session.Call("clock", {device}, site);
}

// exp(input), scaled to add up to 1 along a dimension.
inline Tensor Softmax(const Tensor& input, int64_t dim, std::optional<DType> dtype = {},
                      Site site = Site::current()) {
  return Call("softmax", {input, dim, dtype}, site);
}

// The logarithm of softmax, without overflow.
inline Tensor LogSoftmax(const Tensor& input, int64_t dim, std::optional<DType> dtype = {},
                         Site site = Site::current()) {
  return Call("log_softmax", {input, dim, dtype}, site);
}

// input @ weight.T + bias.
inline Tensor Linear(const Tensor& input, const Tensor& weight,
                     const std::optional<Tensor>& bias = {}, Site site = Site::current()) {
  return Call("linear", {input, weight, bias}, site);
}

// The row of the weight for each index. One row may be kept from learning.
inline Tensor Embedding(const Tensor& input, const Tensor& weight,
                        std::optional<int64_t> padding_idx = {}, Site site = Site::current()) {
  return Call("embedding", {input, weight, padding_idx}, site);
}

// Zeroes elements with probability p, and scales the rest up to keep the mean.
inline Tensor Dropout(const Tensor& input, Number p = 0.5, bool train = true,
                      Site site = Site::current()) {
  return Call("dropout", {input, p, train}, site);
}

// The input times the normal distribution function of it, exactly or by 'tanh'.
inline Tensor Gelu(const Tensor& input, const std::string& approximate = "none",
                   Site site = Site::current()) {
  return Call("gelu", {input, approximate}, site);
}

// input * sigmoid(input).
inline Tensor Silu(const Tensor& input, Site site = Site::current()) {
  return Call("silu", {input}, site);
}

// input * tanh(softplus(input)).
inline Tensor Mish(const Tensor& input, Site site = Site::current()) {
  return Call("mish", {input}, site);
}

// log(sigmoid(input)), without overflow.
inline Tensor Logsigmoid(const Tensor& input, Site site = Site::current()) {
  return Call("logsigmoid", {input}, site);
}

// log(1 + exp(beta * input)) / beta, or the input above a threshold.
inline Tensor Softplus(const Tensor& input, Number beta = 1.0, Number threshold = 20.0,
                       Site site = Site::current()) {
  return Call("softplus", {input, beta, threshold}, site);
}

// The input if it is positive, or else alpha * expm1(input).
inline Tensor Elu(const Tensor& input, Number alpha = 1.0, Site site = Site::current()) {
  return Call("elu", {input, alpha}, site);
}

// The input, scaled down where it is negative.
inline Tensor LeakyRelu(const Tensor& input, Number negative_slope = 0.01,
                        Site site = Site::current()) {
  return Call("leaky_relu", {input, negative_slope}, site);
}

// The input clamped, with no slope at the bounds.
inline Tensor Hardtanh(const Tensor& input, Number min_val = -1.0, Number max_val = 1.0,
                       Site site = Site::current()) {
  return Call("hardtanh", {input, min_val, max_val}, site);
}

// A ramp from 0 at -3 to 1 at 3.
inline Tensor Hardsigmoid(const Tensor& input, Site site = Site::current()) {
  return Call("hardsigmoid", {input}, site);
}

// input * hardsigmoid(input).
inline Tensor Hardswish(const Tensor& input, Site site = Site::current()) {
  return Call("hardswish", {input}, site);
}

// The first half along a dimension, times the sigmoid of the second.
inline Tensor Glu(const Tensor& input, int64_t dim = -1, Site site = Site::current()) {
  return Call("glu", {input, dim}, site);
}

// The cross-correlation of sequences with a bank of filters.
inline Tensor Conv1D(const Tensor& input, const Tensor& weight,
                     const std::optional<Tensor>& bias = {}, const Dims& stride = {1},
                     const Dims& padding = {0}, const Dims& dilation = {1}, int64_t groups = 1,
                     Site site = Site::current()) {
  return Call("conv1d", {input, weight, bias, stride, padding, dilation, groups}, site);
}

// The cross-correlation of images with a bank of filters.
inline Tensor Conv2D(const Tensor& input, const Tensor& weight,
                     const std::optional<Tensor>& bias = {}, const Dims& stride = {1},
                     const Dims& padding = {0}, const Dims& dilation = {1}, int64_t groups = 1,
                     Site site = Site::current()) {
  return Call("conv2d", {input, weight, bias, stride, padding, dilation, groups}, site);
}

// The cross-correlation of volumes with a bank of filters.
inline Tensor Conv3D(const Tensor& input, const Tensor& weight,
                     const std::optional<Tensor>& bias = {}, const Dims& stride = {1},
                     const Dims& padding = {0}, const Dims& dilation = {1}, int64_t groups = 1,
                     Site site = Site::current()) {
  return Call("conv3d", {input, weight, bias, stride, padding, dilation, groups}, site);
}

// The adjoint of conv1d.
inline Tensor ConvTranspose1D(const Tensor& input, const Tensor& weight,
                              const std::optional<Tensor>& bias = {}, const Dims& stride = {1},
                              const Dims& padding = {0}, const Dims& output_padding = {0},
                              int64_t groups = 1, const Dims& dilation = {1},
                              Site site = Site::current()) {
  return Call("conv_transpose1d",
              {input, weight, bias, stride, padding, output_padding, groups, dilation}, site);
}

// The adjoint of conv2d.
inline Tensor ConvTranspose2D(const Tensor& input, const Tensor& weight,
                              const std::optional<Tensor>& bias = {}, const Dims& stride = {1},
                              const Dims& padding = {0}, const Dims& output_padding = {0},
                              int64_t groups = 1, const Dims& dilation = {1},
                              Site site = Site::current()) {
  return Call("conv_transpose2d",
              {input, weight, bias, stride, padding, output_padding, groups, dilation}, site);
}

// The adjoint of conv3d.
inline Tensor ConvTranspose3D(const Tensor& input, const Tensor& weight,
                              const std::optional<Tensor>& bias = {}, const Dims& stride = {1},
                              const Dims& padding = {0}, const Dims& output_padding = {0},
                              int64_t groups = 1, const Dims& dilation = {1},
                              Site site = Site::current()) {
  return Call("conv_transpose3d",
              {input, weight, bias, stride, padding, output_padding, groups, dilation}, site);
}

// Any of the convolutions. Its result may have its channels last, if an operand does.
inline Tensor AtenConvolution(const Tensor& input, const Tensor& weight,
                              const std::optional<Tensor>& bias, const Dims& stride,
                              const Dims& padding, const Dims& dilation, bool transposed,
                              const Dims& output_padding, int64_t groups,
                              Site site = Site::current()) {
  return Call("aten_convolution",
              {input, weight, bias, stride, padding, dilation, transposed, output_padding, groups},
              site);
}

// The largest element of each window of a sequence.
inline absl::StatusOr<std::vector<Tensor>> MaxPool1D(const Tensor& input, const Dims& kernel_size,
                                                     const Dims& stride = {},
                                                     const Dims& padding = {0},
                                                     const Dims& dilation = {1},
                                                     bool ceil_mode = false,
                                                     bool return_indices = false) {
  return CallAndCount("max_pool1d", {input, kernel_size, stride.empty() ? Argument() : stride,
                                     padding, dilation, ceil_mode, return_indices});
}

// The largest element of each window of an image.
inline absl::StatusOr<std::vector<Tensor>> MaxPool2D(const Tensor& input, const Dims& kernel_size,
                                                     const Dims& stride = {},
                                                     const Dims& padding = {0},
                                                     const Dims& dilation = {1},
                                                     bool ceil_mode = false,
                                                     bool return_indices = false) {
  return CallAndCount("max_pool2d", {input, kernel_size, stride.empty() ? Argument() : stride,
                                     padding, dilation, ceil_mode, return_indices});
}

// The largest element of each window of a volume.
inline absl::StatusOr<std::vector<Tensor>> MaxPool3D(const Tensor& input, const Dims& kernel_size,
                                                     const Dims& stride = {},
                                                     const Dims& padding = {0},
                                                     const Dims& dilation = {1},
                                                     bool ceil_mode = false,
                                                     bool return_indices = false) {
  return CallAndCount("max_pool3d", {input, kernel_size, stride.empty() ? Argument() : stride,
                                     padding, dilation, ceil_mode, return_indices});
}

// The mean of each window of a sequence.
inline Tensor AvgPool1D(const Tensor& input, const Dims& kernel_size, const Dims& stride = {},
                        const Dims& padding = {0}, bool ceil_mode = false,
                        bool count_include_pad = true, std::optional<int64_t> divisor_override = {},
                        Site site = Site::current()) {
  return Call("avg_pool1d",
              {input, kernel_size, stride.empty() ? Argument() : stride, padding, ceil_mode,
               count_include_pad, divisor_override},
              site);
}

// The mean of each window of an image.
inline Tensor AvgPool2D(const Tensor& input, const Dims& kernel_size, const Dims& stride = {},
                        const Dims& padding = {0}, bool ceil_mode = false,
                        bool count_include_pad = true, std::optional<int64_t> divisor_override = {},
                        Site site = Site::current()) {
  return Call("avg_pool2d",
              {input, kernel_size, stride.empty() ? Argument() : stride, padding, ceil_mode,
               count_include_pad, divisor_override},
              site);
}

// The mean of each window of a volume.
inline Tensor AvgPool3D(const Tensor& input, const Dims& kernel_size, const Dims& stride = {},
                        const Dims& padding = {0}, bool ceil_mode = false,
                        bool count_include_pad = true, std::optional<int64_t> divisor_override = {},
                        Site site = Site::current()) {
  return Call("avg_pool3d",
              {input, kernel_size, stride.empty() ? Argument() : stride, padding, ceil_mode,
               count_include_pad, divisor_override},
              site);
}

// Averages a sequence down, or up, to a length.
inline Tensor AdaptiveAvgPool1D(const Tensor& input, const Dims& output_size,
                                Site site = Site::current()) {
  return Call("adaptive_avg_pool1d", {input, output_size}, site);
}

// Averages an image down, or up, to a size.
inline Tensor AdaptiveAvgPool2D(const Tensor& input, const Dims& output_size,
                                Site site = Site::current()) {
  return Call("adaptive_avg_pool2d", {input, output_size}, site);
}

// Averages a volume down, or up, to a size.
inline Tensor AdaptiveAvgPool3D(const Tensor& input, const Dims& output_size,
                                Site site = Site::current()) {
  return Call("adaptive_avg_pool3d", {input, output_size}, site);
}

// The maxima of 1-d windows that give the output a size.
inline absl::StatusOr<std::vector<Tensor>> AdaptiveMaxPool1D(const Tensor& input,
                                                             const Dims& output_size,
                                                             bool return_indices = false) {
  return CallAndCount("adaptive_max_pool1d", {input, output_size, return_indices});
}

// The maxima of 2-d windows that give the output a size.
inline absl::StatusOr<std::vector<Tensor>> AdaptiveMaxPool2D(const Tensor& input,
                                                             const Dims& output_size,
                                                             bool return_indices = false) {
  return CallAndCount("adaptive_max_pool2d", {input, output_size, return_indices});
}

// The maxima of 3-d windows that give the output a size.
inline absl::StatusOr<std::vector<Tensor>> AdaptiveMaxPool3D(const Tensor& input,
                                                             const Dims& output_size,
                                                             bool return_indices = false) {
  return CallAndCount("adaptive_max_pool3d", {input, output_size, return_indices});
}

// Interpolates along one dimension, by 'nearest', 'nearest-exact', 'linear' or 'cubic', or with
// antialias also by 'lanczos'.
inline Tensor Resample(const Tensor& input, int64_t dim, int64_t size,
                       const std::string& mode = "nearest", bool align_corners = false,
                       std::optional<Number> scale = {}, bool antialias = false,
                       Site site = Site::current()) {
  return Call("resample", {input, dim, size, mode, align_corners, scale, antialias}, site);
}

// Standardizes over the last dimensions, and then scales and shifts.
inline Tensor LayerNorm(const Tensor& input, const Dims& normalized_shape,
                        const std::optional<Tensor>& weight = {},
                        const std::optional<Tensor>& bias = {}, Number eps = 1e-05,
                        Site site = Site::current()) {
  return Call("layer_norm", {input, normalized_shape, weight, bias, eps}, site);
}

// Divides by the root mean square over the last dimensions, and then scales.
inline Tensor RmsNorm(const Tensor& input, const Dims& normalized_shape,
                      const std::optional<Tensor>& weight = {}, std::optional<Number> eps = {},
                      Site site = Site::current()) {
  return Call("rms_norm", {input, normalized_shape, weight, eps}, site);
}

// Standardizes each group of channels of each example.
inline Tensor GroupNorm(const Tensor& input, int64_t num_groups,
                        const std::optional<Tensor>& weight = {},
                        const std::optional<Tensor>& bias = {}, Number eps = 1e-05,
                        Site site = Site::current()) {
  return Call("group_norm", {input, num_groups, weight, bias, eps}, site);
}

// Standardizes each channel. In training, it updates the running statistics.
inline Tensor BatchNorm(const Tensor& input, const std::optional<Tensor>& running_mean,
                        const std::optional<Tensor>& running_var,
                        const std::optional<Tensor>& weight = {},
                        const std::optional<Tensor>& bias = {}, bool training = false,
                        Number momentum = 0.1, Number eps = 1e-05, Site site = Site::current()) {
  return Call("batch_norm",
              {input, running_mean, running_var, weight, bias, training, momentum, eps}, site);
}

// softmax(query @ key.mT * scale + mask) @ value, without storing all the scores.
inline Tensor ScaledDotProductAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                        const std::optional<Tensor>& attn_mask = {},
                                        Number dropout_p = 0.0, bool is_causal = false,
                                        std::optional<Number> scale = {}, bool enable_gqa = false,
                                        Site site = Site::current()) {
  return Call("scaled_dot_product_attention",
              {query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa}, site);
}

// Attention over grouped heads, with two numbers for each query that add up to its log-sum-exp.
// Returns output, statistics.
inline std::array<Tensor, 2> AtenAttention(const Tensor& query, const Tensor& key,
                                           const Tensor& value,
                                           const std::optional<Tensor>& attn_mask, bool is_causal,
                                           std::optional<Number> scale,
                                           Site site = Site::current()) {
  return CallMany<2>("aten_attention", {query, key, value, attn_mask, is_causal, scale}, site);
}

// The gradients of aten_attention. Returns query, key, value.
inline std::array<Tensor, 3> AtenAttentionBackward(const Tensor& grad, const Tensor& query,
                                                   const Tensor& key, const Tensor& value,
                                                   const std::optional<Tensor>& attn_mask,
                                                   const Tensor& output, const Tensor& statistics,
                                                   bool is_causal, std::optional<Number> scale,
                                                   Site site = Site::current()) {
  return CallMany<3>("aten_attention_backward",
                     {grad, query, key, value, attn_mask, output, statistics, is_causal, scale},
                     site);
}

// Rounds each group of a row's weights to whole multiples of a scale. They become int8, or with 4
// bits pairs in a uint8. Returns packed, scales.
inline std::array<Tensor, 2> QuantizeWeight(const Tensor& weight, int64_t bits = 8,
                                            int64_t group_size = 32, Site site = Site::current()) {
  return CallMany<2>("quantize_weight", {weight, bits, group_size}, site);
}

// The weights that the results of quantize_weight stand for.
inline Tensor DequantizeWeight(const Tensor& packed, const Tensor& scales,
                               Site site = Site::current()) {
  return Call("dequantize_weight", {packed, scales}, site);
}

// linear, with a weight that quantize_weight has made.
inline Tensor QuantizedLinear(const Tensor& input, const Tensor& packed, const Tensor& scales,
                              const std::optional<Tensor>& bias = {}, Site site = Site::current()) {
  return Call("quantized_linear", {input, packed, scales, bias}, site);
}

// The gradient of the input of quantized_linear.
inline Tensor AtenQuantizedLinearBackward(const Tensor& grad, const Tensor& packed,
                                          const Tensor& scales, Site site = Site::current()) {
  return Call("aten_quantized_linear_backward", {grad, packed, scales}, site);
}

// One LSTM layer over an input of shape [steps, batch, features]. Returns each step's two states.
// Returns output, cells.
inline std::array<Tensor, 2> LstmLayer(const Tensor& input, const Tensor& hx, const Tensor& cx,
                                       const Tensor& w_ih, const Tensor& w_hh,
                                       const std::optional<Tensor>& b_ih = {},
                                       const std::optional<Tensor>& b_hh = {},
                                       Site site = Site::current()) {
  return CallMany<2>("lstm_layer", {input, hx, cx, w_ih, w_hh, b_ih, b_hh}, site);
}

// One GRU layer over an input of shape [steps, batch, features]. Returns each step's state.
inline Tensor GruLayer(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                       const Tensor& w_hh, const std::optional<Tensor>& b_ih = {},
                       const std::optional<Tensor>& b_hh = {}, Site site = Site::current()) {
  return Call("gru_layer", {input, hx, w_ih, w_hh, b_ih, b_hh}, site);
}

// The gradients of the seven arguments of lstm_layer.
inline absl::StatusOr<std::vector<Tensor>> AtenLstmLayerBackward(
    const Tensor& grad_output, const Tensor& grad_cells, const Tensor& output, const Tensor& cells,
    const Tensor& input, const Tensor& hx, const Tensor& cx, const Tensor& w_ih, const Tensor& w_hh,
    const std::optional<Tensor>& b_ih = {}, const std::optional<Tensor>& b_hh = {}) {
  return CallAndCount("aten_lstm_layer_backward", {grad_output, grad_cells, output, cells, input,
                                                   hx, cx, w_ih, w_hh, b_ih, b_hh});
}

// The gradients of the six arguments of gru_layer.
inline absl::StatusOr<std::vector<Tensor>> AtenGruLayerBackward(
    const Tensor& grad_output, const Tensor& output, const Tensor& input, const Tensor& hx,
    const Tensor& w_ih, const Tensor& w_hh, const std::optional<Tensor>& b_ih = {},
    const std::optional<Tensor>& b_hh = {}) {
  return CallAndCount("aten_gru_layer_backward",
                      {grad_output, output, input, hx, w_ih, w_hh, b_ih, b_hh});
}

// Interpolates images or volumes at a grid's points, whose coordinates run from -1 to 1.
inline Tensor GridSample(const Tensor& input, const Tensor& grid,
                         const std::string& mode = "bilinear",
                         const std::string& padding_mode = "zeros", bool align_corners = false,
                         Site site = Site::current()) {
  return Call("grid_sample", {input, grid, mode, padding_mode, align_corners}, site);
}

// Non-maximum suppression: the indices of the boxes that no kept box of a higher score overlaps by
// more than the threshold.
inline Tensor Nms(const Tensor& boxes, const Tensor& scores, Number iou_threshold,
                  Site site = Site::current()) {
  return Call("nms", {boxes, scores, iou_threshold}, site);
}

// The mean of bilinear samples in each bin of each region, which is an image's index and a box.
inline Tensor RoiAlign(const Tensor& input, const Tensor& rois, const Dims& output_size,
                       Number spatial_scale = 1.0, int64_t sampling_ratio = -1,
                       bool aligned = false, Site site = Site::current()) {
  return Call("roi_align", {input, rois, output_size, spatial_scale, sampling_ratio, aligned},
              site);
}

// The squared error.
inline Tensor MseLoss(const Tensor& input, const Tensor& target,
                      const std::string& reduction = "mean", Site site = Site::current()) {
  return Call("mse_loss", {input, target, reduction}, site);
}

// The negative of each target class's log-probability.
inline Tensor NllLoss(const Tensor& input, const Tensor& target,
                      const std::optional<Tensor>& weight = {}, int64_t ignore_index = -100,
                      const std::string& reduction = "mean", Site site = Site::current()) {
  return Call("nll_loss", {input, target, weight, ignore_index, reduction}, site);
}

// The cross-entropy of logits, against class indices or probabilities.
inline Tensor CrossEntropy(const Tensor& input, const Tensor& target,
                           const std::optional<Tensor>& weight = {}, int64_t ignore_index = -100,
                           const std::string& reduction = "mean", Number label_smoothing = 0.0,
                           Site site = Site::current()) {
  return Call("cross_entropy", {input, target, weight, ignore_index, reduction, label_smoothing},
              site);
}

// The absolute error.
inline Tensor L1Loss(const Tensor& input, const Tensor& target,
                     const std::string& reduction = "mean", Site site = Site::current()) {
  return Call("l1_loss", {input, target, reduction}, site);
}

// Half the squared error, going on as a straight line beyond delta.
inline Tensor HuberLoss(const Tensor& input, const Tensor& target,
                        const std::string& reduction = "mean", Number delta = 1.0,
                        Site site = Site::current()) {
  return Call("huber_loss", {input, target, reduction, delta}, site);
}

// The Huber loss, divided by its threshold.
inline Tensor SmoothL1Loss(const Tensor& input, const Tensor& target,
                           const std::string& reduction = "mean", Number beta = 1.0,
                           Site site = Site::current()) {
  return Call("smooth_l1_loss", {input, target, reduction, beta}, site);
}

// The cross-entropy of probabilities of one class.
inline Tensor BinaryCrossEntropy(const Tensor& input, const Tensor& target,
                                 const std::optional<Tensor>& weight = {},
                                 const std::string& reduction = "mean",
                                 Site site = Site::current()) {
  return Call("binary_cross_entropy", {input, target, weight, reduction}, site);
}

// The cross-entropy of logits of one class.
inline Tensor BinaryCrossEntropyWithLogits(const Tensor& input, const Tensor& target,
                                           const std::optional<Tensor>& weight = {},
                                           const std::string& reduction = "mean",
                                           const std::optional<Tensor>& pos_weight = {},
                                           Site site = Site::current()) {
  return Call("binary_cross_entropy_with_logits", {input, target, weight, reduction, pos_weight},
              site);
}

// The Kullback-Leibler divergence of log-probabilities from the target. The reduction may also be
// 'batchmean'.
inline Tensor KlDiv(const Tensor& input, const Tensor& target,
                    const std::string& reduction = "mean", bool log_target = false,
                    Site site = Site::current()) {
  return Call("kl_div", {input, target, reduction, log_target}, site);
}

// Each row's cross_entropy, with two numbers that add up to its log-sum-exp. Returns losses,
// statistics.
inline std::array<Tensor, 2> AtenCrossEntropy(const Tensor& input, const Tensor& target,
                                              int64_t ignore_index, Site site = Site::current()) {
  return CallMany<2>("aten_cross_entropy", {input, target, ignore_index}, site);
}

// The gradient of aten_cross_entropy.
inline Tensor AtenCrossEntropyBackward(const Tensor& grad, const Tensor& input,
                                       const Tensor& target, const Tensor& statistics,
                                       int64_t ignore_index, Site site = Site::current()) {
  return Call("aten_cross_entropy_backward", {grad, input, target, statistics, ignore_index}, site);
}

// The negative log-probability of each target, over all its alignments with the steps.
inline Tensor CtcLoss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                      const Tensor& target_lengths, int64_t blank = 0,
                      const std::string& reduction = "mean", bool zero_infinity = false,
                      Site site = Site::current()) {
  return Call("ctc_loss",
              {log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity},
              site);
}

// One step of gradient descent, which also updates the velocity. It is left out if the condition
// holds an error.
inline Tensor SgdStepInPlace(const Tensor& weight, const Tensor& grad,
                             const std::optional<Tensor>& velocity, const Operand& lr,
                             Number momentum = 0.0, const Operand& dampening = 0.0,
                             Number weight_decay = 0.0, bool nesterov = false,
                             Site site = Site::current(),
                             const std::optional<Tensor>& condition = {}) {
  return Call("sgd_step_",
              {weight, grad, velocity, lr, momentum, dampening, weight_decay, nesterov, condition},
              site);
}

// Step number `step` of AdamW, from 1, which also updates the two averages. It is left out if the
// condition holds an error.
inline Tensor AdamwStepInPlace(const Tensor& weight, const Tensor& grad, const Tensor& exp_avg,
                               const Tensor& exp_avg_sq, const Operand& step, const Operand& lr,
                               Number beta1 = 0.9, Number beta2 = 0.999, Number eps = 1e-08,
                               Number weight_decay = 0.01, Site site = Site::current(),
                               const std::optional<Tensor>& condition = {}) {
  return Call(
      "adamw_step_",
      {weight, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, weight_decay, condition},
      site);
}

// The triangle L of a positive-definite matrix L @ L.mH.
inline Tensor LinalgCholesky(const Tensor& input, bool upper = false, Site site = Site::current()) {
  return Call("linalg_cholesky", {input, upper}, site);
}

// Orthonormal columns and an upper triangle. Returns Q, R.
inline std::array<Tensor, 2> LinalgQr(const Tensor& input, const std::string& mode = "reduced",
                                      Site site = Site::current()) {
  return CallMany<2>("linalg_qr", {input, mode}, site);
}

// A permutation and two triangles, by partial pivoting. Returns P, L, U.
inline std::array<Tensor, 3> LinalgLu(const Tensor& input, Site site = Site::current()) {
  return CallMany<3>("linalg_lu", {input}, site);
}

// Of a Hermitian matrix, in rising order. Returns eigenvalues, eigenvectors.
inline std::array<Tensor, 2> LinalgEigh(const Tensor& input, const std::string& UPLO = "L",
                                        Site site = Site::current()) {
  return CallMany<2>("linalg_eigh", {input, UPLO}, site);
}

// The eigenvalues of a Hermitian matrix.
inline Tensor LinalgEigvalsh(const Tensor& input, const std::string& UPLO = "L",
                             Site site = Site::current()) {
  return Call("linalg_eigvalsh", {input, UPLO}, site);
}

// Of any square matrix. Both are complex. Returns eigenvalues, eigenvectors.
inline std::array<Tensor, 2> LinalgEig(const Tensor& input, Site site = Site::current()) {
  return CallMany<2>("linalg_eig", {input}, site);
}

// The eigenvalues of any square matrix.
inline Tensor LinalgEigvals(const Tensor& input, Site site = Site::current()) {
  return Call("linalg_eigvals", {input}, site);
}

// The singular value decomposition. Returns U, S, Vh.
inline std::array<Tensor, 3> LinalgSvd(const Tensor& input, bool full_matrices = true,
                                       Site site = Site::current()) {
  return CallMany<3>("linalg_svd", {input, full_matrices}, site);
}

// The singular values, in falling order.
inline Tensor LinalgSvdvals(const Tensor& input, Site site = Site::current()) {
  return Call("linalg_svdvals", {input}, site);
}

// Solves a triangular system.
inline Tensor LinalgSolveTriangular(const Tensor& input, const Tensor& B, bool upper,
                                    bool left = true, bool unitriangular = false,
                                    Site site = Site::current()) {
  return Call("linalg_solve_triangular", {input, B, upper, left, unitriangular}, site);
}

// Solves A @ X = B.
inline Tensor LinalgSolve(const Tensor& A, const Tensor& B, bool left = true,
                          Site site = Site::current()) {
  return Call("linalg_solve", {A, B, left}, site);
}

// The inverse.
inline Tensor LinalgInv(const Tensor& A, Site site = Site::current()) {
  return Call("linalg_inv", {A}, site);
}

// Solves A @ X = input, given the Cholesky factor of A.
inline Tensor CholeskySolve(const Tensor& input, const Tensor& input2, bool upper = false,
                            Site site = Site::current()) {
  return Call("cholesky_solve", {input, input2, upper}, site);
}

// The determinant.
inline Tensor LinalgDet(const Tensor& A, Site site = Site::current()) {
  return Call("linalg_det", {A}, site);
}

// The determinant's sign, and the logarithm of its magnitude. Returns sign, logabsdet.
inline std::array<Tensor, 2> LinalgSlogdet(const Tensor& A, Site site = Site::current()) {
  return CallMany<2>("linalg_slogdet", {A}, site);
}

// The logarithm of the determinant.
inline Tensor Logdet(const Tensor& input, Site site = Site::current()) {
  return Call("logdet", {input}, site);
}

// How many singular values are above the tolerance.
inline Tensor LinalgMatrixRank(const Tensor& A, const std::optional<Operand>& atol = {},
                               const std::optional<Operand>& rtol = {}, bool hermitian = false,
                               Site site = Site::current()) {
  return Call("linalg_matrix_rank", {A, atol, rtol, hermitian}, site);
}

// The Moore-Penrose inverse.
inline Tensor LinalgPinv(const Tensor& A, const std::optional<Operand>& atol = {},
                         const std::optional<Operand>& rtol = {}, bool hermitian = false,
                         Site site = Site::current()) {
  return Call("linalg_pinv", {A, atol, rtol, hermitian}, site);
}

// The least-squares solution of least norm, by the SVD. Returns solution, residuals, rank,
// singular_values.
inline std::array<Tensor, 4> LinalgLstsq(const Tensor& A, const Tensor& B,
                                         const std::optional<Operand>& rcond = {},
                                         const std::optional<std::string>& driver = {},
                                         Site site = Site::current()) {
  return CallMany<4>("linalg_lstsq", {A, B, rcond, driver}, site);
}

// A whole power of a square matrix.
inline Tensor LinalgMatrixPower(const Tensor& A, int64_t n, Site site = Site::current()) {
  return Call("linalg_matrix_power", {A, n}, site);
}

// The matrix exponential.
inline Tensor LinalgMatrixExp(const Tensor& A, Site site = Site::current()) {
  return Call("linalg_matrix_exp", {A}, site);
}

// The condition number in a matrix norm, by default 2.
inline Tensor LinalgCond(const Tensor& A, const std::optional<std::string>& p = {},
                         Site site = Site::current()) {
  return Call("linalg_cond", {A, p}, site);
}

// The p-norm of the elements.
inline Tensor LinalgVectorNorm(const Tensor& x, Number ord = 2, const Dims& dim = {},
                               bool keepdim = false, std::optional<DType> dtype = {},
                               Site site = Site::current()) {
  return Call("linalg_vector_norm", {x, ord, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// A matrix norm: 'fro', 'nuc', or plus or minus 1, 2 or inf.
inline Tensor LinalgMatrixNorm(const Tensor& A, const std::string& ord = "fro",
                               const Dims& dim = {}, bool keepdim = false,
                               std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("linalg_matrix_norm", {A, ord, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// A vector norm or a matrix norm, by the number of dimensions.
inline Tensor LinalgNorm(const Tensor& A, const std::optional<std::string>& ord = {},
                         const Dims& dim = {}, bool keepdim = false,
                         std::optional<DType> dtype = {}, Site site = Site::current()) {
  return Call("linalg_norm", {A, ord, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The p-norm of the elements, or with 'nuc' the nuclear norm.
inline Tensor Norm(const Tensor& input, const std::optional<std::string>& p = "fro",
                   const Dims& dim = {}, bool keepdim = false, std::optional<DType> dtype = {},
                   Site site = Site::current()) {
  return Call("norm", {input, p, dim.empty() ? Argument() : dim, keepdim, dtype}, site);
}

// The p-norm of the difference.
inline Tensor Dist(const Tensor& input, const Tensor& other, Number p = 2,
                   Site site = Site::current()) {
  return Call("dist", {input, other, p}, site);
}

// The distance from each row of x1 to each row of x2.
inline Tensor Cdist(const Tensor& x1, const Tensor& x2, Number p = 2.0,
                    Site site = Site::current()) {
  return Call("cdist", {x1, x2, p}, site);
}

// The discrete Fourier transform along a dimension.
inline Tensor FftFft(const Tensor& input, std::optional<int64_t> n = {}, int64_t dim = -1,
                     const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_fft", {input, n, dim, norm}, site);
}

// The inverse of fft.
inline Tensor FftIfft(const Tensor& input, std::optional<int64_t> n = {}, int64_t dim = -1,
                      const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_ifft", {input, n, dim, norm}, site);
}

// The transform of a real signal, without the negative frequencies.
inline Tensor FftRfft(const Tensor& input, std::optional<int64_t> n = {}, int64_t dim = -1,
                      const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_rfft", {input, n, dim, norm}, site);
}

// The inverse of rfft.
inline Tensor FftIrfft(const Tensor& input, std::optional<int64_t> n = {}, int64_t dim = -1,
                       const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_irfft", {input, n, dim, norm}, site);
}

// The real transform of a Hermitian signal, given its first half.
inline Tensor FftHfft(const Tensor& input, std::optional<int64_t> n = {}, int64_t dim = -1,
                      const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_hfft", {input, n, dim, norm}, site);
}

// The inverse of hfft.
inline Tensor FftIhfft(const Tensor& input, std::optional<int64_t> n = {}, int64_t dim = -1,
                       const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_ihfft", {input, n, dim, norm}, site);
}

// fft along several dimensions, by default all.
inline Tensor FftFftn(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                      const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_fftn", {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm},
              site);
}

// The inverse of fftn.
inline Tensor FftIfftn(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                       const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_ifftn",
              {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm}, site);
}

// fftn of a real signal, halved along the last dimension.
inline Tensor FftRfftn(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                       const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_rfftn",
              {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm}, site);
}

// The inverse of rfftn.
inline Tensor FftIrfftn(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                        const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_irfftn",
              {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm}, site);
}

// fftn, by default along the last two dimensions.
inline Tensor FftFft2(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                      const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_fft2", {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm},
              site);
}

// The inverse of fft2.
inline Tensor FftIfft2(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                       const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_ifft2",
              {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm}, site);
}

// rfftn, by default along the last two dimensions.
inline Tensor FftRfft2(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                       const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_rfft2",
              {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm}, site);
}

// The inverse of rfft2.
inline Tensor FftIrfft2(const Tensor& input, const Dims& s = {}, const Dims& dim = {},
                        const std::optional<std::string>& norm = {}, Site site = Site::current()) {
  return Call("fft_irfft2",
              {input, s.empty() ? Argument() : s, dim.empty() ? Argument() : dim, norm}, site);
}

// The frequencies of fft, for samples d apart.
inline Tensor FftFftfreq(const Session& session, int64_t n, Number d = 1.0,
                         std::optional<DType> dtype = {},
                         const std::optional<std::string>& device = {}, bool requires_grad = false,
                         Site site = Site::current()) {
  return session.Call("fft_fftfreq", {n, d, dtype, device, requires_grad}, site);
}

// The frequencies of rfft.
inline Tensor FftRfftfreq(const Session& session, int64_t n, Number d = 1.0,
                          std::optional<DType> dtype = {},
                          const std::optional<std::string>& device = {}, bool requires_grad = false,
                          Site site = Site::current()) {
  return session.Call("fft_rfftfreq", {n, d, dtype, device, requires_grad}, site);
}

// Moves the zero frequency to the middle.
inline Tensor FftFftshift(const Tensor& input, const Dims& dim = {}, Site site = Site::current()) {
  return Call("fft_fftshift", {input, dim.empty() ? Argument() : dim}, site);
}

// The inverse of fftshift.
inline Tensor FftIfftshift(const Tensor& input, const Dims& dim = {}, Site site = Site::current()) {
  return Call("fft_ifftshift", {input, dim.empty() ? Argument() : dim}, site);
}

// The same elements, cut off from autograd.
inline Tensor Detach(const Tensor& input, Site site = Site::current()) {
  return Call("detach", {input}, site);
}

// Like grad, with zeros for unused inputs. The graph is kept.
inline absl::StatusOr<std::vector<Tensor>> Pullback(const std::vector<Tensor>& outputs,
                                                    const std::vector<Tensor>& inputs,
                                                    const std::vector<Tensor>& cotangents,
                                                    bool create_graph = false) {
  return CallAndCount("pullback", {outputs, inputs, cotangents, create_graph});
}

// Begins a vmap. The result is each example's index, and names the vmap in the next two ops.
inline Tensor VmapLevel(const Session& session, int64_t size, Site site = Site::current()) {
  return session.Call("vmap_level", {size}, site);
}

// Hides a dimension, so that ops work on each slice along it.
inline Tensor VmapBatch(const Tensor& input, int64_t dim, const Tensor& level,
                        Site site = Site::current()) {
  return Call("vmap_batch", {input, dim, level}, site);
}

// Stacks each example's result along a dimension. With None for that, they must share it.
inline Tensor VmapUnbatch(const Tensor& input, std::optional<int64_t> dim, const Tensor& level,
                          Site site = Site::current()) {
  return Call("vmap_unbatch", {input, dim, level}, site);
}

// The gradient of softmax, from its output.
inline Tensor AtenSoftmaxBackward(const Tensor& grad, const Tensor& output, int64_t dim,
                                  Site site = Site::current()) {
  return Call("aten_softmax_backward", {grad, output, dim}, site);
}

// The gradient of log_softmax, from its output.
inline Tensor AtenLogSoftmaxBackward(const Tensor& grad, const Tensor& output, int64_t dim,
                                     Site site = Site::current()) {
  return Call("aten_log_softmax_backward", {grad, output, dim}, site);
}

// dropout, with the mask of what it kept. Returns output, mask.
inline std::array<Tensor, 2> AtenDropout(const Tensor& input, Number p,
                                         Site site = Site::current()) {
  return CallMany<2>("aten_dropout", {input, p}, site);
}

// The gradient of dropout, from its mask.
inline Tensor AtenDropoutBackward(const Tensor& grad, const Tensor& mask, Number scale,
                                  Site site = Site::current()) {
  return Call("aten_dropout_backward", {grad, mask, scale}, site);
}

// nll_loss, with the weight of the targets that count. Returns output, total_weight.
inline std::array<Tensor, 2> AtenNllLoss(const Tensor& input, const Tensor& target,
                                         const std::optional<Tensor>& weight, int64_t ignore_index,
                                         const std::string& reduction,
                                         Site site = Site::current()) {
  return CallMany<2>("aten_nll_loss", {input, target, weight, ignore_index, reduction}, site);
}

// layer_norm, with the statistics for its backward op. Returns output, mean, rstd.
inline std::array<Tensor, 3> AtenLayerNorm(const Tensor& input, const Dims& normalized_shape,
                                           const std::optional<Tensor>& weight,
                                           const std::optional<Tensor>& bias, Number eps,
                                           Site site = Site::current()) {
  return CallMany<3>("aten_layer_norm", {input, normalized_shape, weight, bias, eps}, site);
}

// The gradients of layer_norm. Returns input, weight, bias.
inline std::array<Tensor, 3> AtenLayerNormBackward(const Tensor& grad, const Tensor& input,
                                                   const Dims& normalized_shape, const Tensor& mean,
                                                   const Tensor& rstd,
                                                   const std::optional<Tensor>& weight,
                                                   Site site = Site::current()) {
  return CallMany<3>("aten_layer_norm_backward",
                     {grad, input, normalized_shape, mean, rstd, weight}, site);
}

// rms_norm, with the statistic for its backward op. Returns output, rstd.
inline std::array<Tensor, 2> AtenRmsNorm(const Tensor& input, const Dims& normalized_shape,
                                         const std::optional<Tensor>& weight,
                                         std::optional<Number> eps, Site site = Site::current()) {
  return CallMany<2>("aten_rms_norm", {input, normalized_shape, weight, eps}, site);
}

// The gradients of rms_norm. Returns input, weight.
inline std::array<Tensor, 2> AtenRmsNormBackward(const Tensor& grad, const Tensor& input,
                                                 const Dims& normalized_shape, const Tensor& rstd,
                                                 const std::optional<Tensor>& weight,
                                                 Site site = Site::current()) {
  return CallMany<2>("aten_rms_norm_backward", {grad, input, normalized_shape, rstd, weight}, site);
}

// group_norm, with the statistics for its backward op. Returns output, mean, rstd.
inline std::array<Tensor, 3> AtenGroupNorm(const Tensor& input, int64_t num_groups,
                                           const std::optional<Tensor>& weight,
                                           const std::optional<Tensor>& bias, Number eps,
                                           Site site = Site::current()) {
  return CallMany<3>("aten_group_norm", {input, num_groups, weight, bias, eps}, site);
}

// The gradients of group_norm. Returns input, weight, bias.
inline std::array<Tensor, 3> AtenGroupNormBackward(const Tensor& grad, const Tensor& input,
                                                   int64_t num_groups, const Tensor& mean,
                                                   const Tensor& rstd,
                                                   const std::optional<Tensor>& weight,
                                                   Site site = Site::current()) {
  return CallMany<3>("aten_group_norm_backward", {grad, input, num_groups, mean, rstd, weight},
                     site);
}

// batch_norm, with the statistics for its backward op. Returns output, mean, rstd.
inline std::array<Tensor, 3> AtenBatchNorm(const Tensor& input,
                                           const std::optional<Tensor>& running_mean,
                                           const std::optional<Tensor>& running_var,
                                           const std::optional<Tensor>& weight,
                                           const std::optional<Tensor>& bias, bool training,
                                           Number momentum, Number eps,
                                           Site site = Site::current()) {
  return CallMany<3>("aten_batch_norm",
                     {input, running_mean, running_var, weight, bias, training, momentum, eps},
                     site);
}

// The gradients of batch_norm. Returns input, weight, bias.
inline std::array<Tensor, 3> AtenBatchNormBackward(const Tensor& grad, const Tensor& input,
                                                   const Tensor& mean, const Tensor& rstd,
                                                   const std::optional<Tensor>& weight,
                                                   bool training, Site site = Site::current()) {
  return CallMany<3>("aten_batch_norm_backward", {grad, input, mean, rstd, weight, training}, site);
}

// The packed LU factors, and the row swaps, counted from 1. Returns LU, pivots, info.
inline std::array<Tensor, 3> AtenLuFactor(const Tensor& A, Site site = Site::current()) {
  return CallMany<3>("aten_lu_factor", {A}, site);
}

// Where the swaps of an LU factorization take each row.
inline Tensor AtenPivotedRows(const Tensor& pivots, int64_t rows, Site site = Site::current()) {
  return Call("aten_pivoted_rows", {pivots, rows}, site);
}

// The Cholesky factor, and the order of the first minor that is not positive, or 0. Returns L,
// info.
inline std::array<Tensor, 2> AtenCholesky(const Tensor& A, bool upper = false,
                                          Site site = Site::current()) {
  return CallMany<2>("aten_cholesky", {A, upper}, site);
}

// The QR factorization, as R above Householder reflectors. Returns reflectors, tau.
inline std::array<Tensor, 2> AtenGeqrf(const Tensor& A, Site site = Site::current()) {
  return CallMany<2>("aten_geqrf", {A}, site);
}

// The first columns of the product of Householder reflectors.
inline Tensor AtenHouseholderProduct(const Tensor& reflectors, const Tensor& tau,
                                     Site site = Site::current()) {
  return Call("aten_householder_product", {reflectors, tau}, site);
}

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_OPS_H_
