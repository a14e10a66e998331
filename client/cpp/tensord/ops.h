// A function for each plain op. Written by `./dev generate`. Do not edit.
#ifndef CLIENT_CPP_TENSORD_OPS_H_
#define CLIENT_CPP_TENSORD_OPS_H_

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

// An identity matrix.
inline Tensor Eye(const Session& session, int64_t n, std::optional<int64_t> m = {},
                  std::optional<DType> dtype = {}, const std::optional<std::string>& device = {},
                  bool requires_grad = false, Site site = Site::current()) {
  return session.Call("eye", {n, m, dtype, device, requires_grad}, site);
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

// Rounds to the nearest whole number, and halves to even.
inline Tensor Round(const Tensor& input, Site site = Site::current()) {
  return Call("round", {input}, site);
}

// In-place `round`.
inline Tensor RoundInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("round_", {input}, site);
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

// The exponential.
inline Tensor Exp(const Tensor& input, Site site = Site::current()) {
  return Call("exp", {input}, site);
}

// In-place `exp`.
inline Tensor ExpInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("exp_", {input}, site);
}

// exp(input) - 1, accurate near zero.
inline Tensor Expm1(const Tensor& input, Site site = Site::current()) {
  return Call("expm1", {input}, site);
}

// In-place `expm1`.
inline Tensor Expm1InPlace(const Tensor& input, Site site = Site::current()) {
  return Call("expm1_", {input}, site);
}

// The natural logarithm.
inline Tensor Log(const Tensor& input, Site site = Site::current()) {
  return Call("log", {input}, site);
}

// In-place `log`.
inline Tensor LogInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("log_", {input}, site);
}

// log(1 + input), accurate near zero.
inline Tensor Log1P(const Tensor& input, Site site = Site::current()) {
  return Call("log1p", {input}, site);
}

// In-place `log1p`.
inline Tensor Log1PInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("log1p_", {input}, site);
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

// The hyperbolic tangent.
inline Tensor Tanh(const Tensor& input, Site site = Site::current()) {
  return Call("tanh", {input}, site);
}

// In-place `tanh`.
inline Tensor TanhInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("tanh_", {input}, site);
}

// 1 / (1 + exp(-input)).
inline Tensor Sigmoid(const Tensor& input, Site site = Site::current()) {
  return Call("sigmoid", {input}, site);
}

// In-place `sigmoid`.
inline Tensor SigmoidInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("sigmoid_", {input}, site);
}

// The error function.
inline Tensor Erf(const Tensor& input, Site site = Site::current()) {
  return Call("erf", {input}, site);
}

// In-place `erf`.
inline Tensor ErfInPlace(const Tensor& input, Site site = Site::current()) {
  return Call("erf_", {input}, site);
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

// input to the power of exponent.
inline Tensor Pow(const Operand& input, const Operand& exponent, Site site = Site::current()) {
  return Call("pow", {input, exponent}, site);
}

// In-place `pow`.
inline Tensor PowInPlace(const Tensor& input, const Operand& exponent,
                         Site site = Site::current()) {
  return Call("pow_", {input, exponent}, site);
}

// The larger of each pair, or NaN if either is.
inline Tensor Maximum(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("maximum", {input, other}, site);
}

// The smaller of each pair, or NaN if either is.
inline Tensor Minimum(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("minimum", {input, other}, site);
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

// input != other.
inline Tensor Ne(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("ne", {input, other}, site);
}

// input < other.
inline Tensor Lt(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("lt", {input, other}, site);
}

// input <= other.
inline Tensor Le(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("le", {input, other}, site);
}

// input > other.
inline Tensor Gt(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("gt", {input, other}, site);
}

// input >= other.
inline Tensor Ge(const Tensor& input, const Operand& other, Site site = Site::current()) {
  return Call("ge", {input, other}, site);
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

// Whether each element is zero.
inline Tensor LogicalNot(const Tensor& input, Site site = Site::current()) {
  return Call("logical_not", {input}, site);
}

// Whether both are nonzero.
inline Tensor LogicalAnd(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logical_and", {input, other}, site);
}

// Whether either is nonzero.
inline Tensor LogicalOr(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logical_or", {input, other}, site);
}

// Whether exactly one is nonzero.
inline Tensor LogicalXor(const Tensor& input, const Tensor& other, Site site = Site::current()) {
  return Call("logical_xor", {input, other}, site);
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

// log(sum(exp(input))), without overflow.
inline Tensor Logsumexp(const Tensor& input, const Dims& dim, bool keepdim = false,
                        Site site = Site::current()) {
  return Call("logsumexp", {input, dim, keepdim}, site);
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

// Any view that lies within the storage.
inline Tensor AsStrided(const Tensor& input, const Dims& size, const Dims& stride,
                        std::optional<int64_t> storage_offset = {}, Site site = Site::current()) {
  return Call("as_strided", {input, size, stride, storage_offset}, site);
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

// Picks whole slices along a dimension.
inline Tensor IndexSelect(const Tensor& input, int64_t dim, const Tensor& index,
                          Site site = Site::current()) {
  return Call("index_select", {input, dim, index}, site);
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

// A copy, with its dimensions in the same order in memory.
inline Tensor Clone(const Tensor& input, Site site = Site::current()) {
  return Call("clone", {input}, site);
}

// The tensor itself if it is contiguous, or else a copy that is.
inline Tensor Contiguous(const Tensor& input, Site site = Site::current()) {
  return Call("contiguous", {input}, site);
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

// The same elements, cut off from autograd.
inline Tensor Detach(const Tensor& input, Site site = Site::current()) {
  return Call("detach", {input}, site);
}

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_OPS_H_
