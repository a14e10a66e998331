// Random numbers. Each is a function of the seed and of its own place in the session's stream, so
// neither the device nor the number of threads changes it.
#include "core/ops/creation/random.h"

#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/indexing/sort.h"
#include "core/ops/launcher.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/reduce/scan.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum Opcode;

// Writes the program that fills a blank tensor.
class Sampler {
 public:
  explicit Sampler(const Expr& blank) : blank_(blank), launcher_(blank) {}

  Register Emit(Opcode opcode, Register a) { return program().Emit(opcode, {a}); }
  Register Emit(Opcode opcode, Register a, Register b) { return program().Emit(opcode, {a, b}); }
  Register EmitWith(Opcode opcode, Register a, Scalar b) {
    return Emit(opcode, a, program().Constant(b, program()[a].dtype));
  }

  // 64 fresh bits for each element, taken from the stream in row-major order.
  Register Bits() {
    Generator& generator = blank_.context().generator;
    const Register place =
        EmitWith(kAdd, launcher_.Position(ContiguousLayout(blank_.shape())), generator.drawn);
    generator.drawn = static_cast<uint64_t>(generator.drawn) + blank_.numel();
    return EmitWith(kPhilox, place, generator.seed);
  }

  // Uniform in [0, 1), from as many of the highest bits as `dtype` holds exactly.
  Register Unit(Register bits, DType dtype) {
    const int precision = dtype == DType::kFloat64   ? 53
                          : dtype == DType::kFloat32 ? 24
                          : dtype == DType::kFloat16 ? 11
                                                     : 8;
    const Register whole = program().Cast(
        program().Cast(EmitWith(kShiftRight, program().Cast(bits, DType::kUInt64), 64 - precision),
                       DType::kInt64),
        Widened(dtype));
    return EmitWith(kMul, whole, 1.0 / (int64_t{1} << precision));
  }

  Expr Finish(Register value) {
    program().Cast(value, blank_.dtype());
    launcher_.Map();
    return blank_;
  }

 private:
  MapProgram& program() { return launcher_.program(); }

  const Expr& blank_;
  Launcher launcher_;
};

// A blank for the parts of a complex one.
Expr BlankParts(const Expr& blank) {
  return Blank(blank.context(), PartsOf(blank->layout()).shape, RealOf(blank.dtype()),
               &blank->device());
}

Expr Uniform(const Expr& blank) {
  if (blank.ok() && IsComplex(blank.dtype())) return ViewAsComplex(Uniform(BlankParts(blank)));
  TD_RETURN_IF_ERROR(CheckFloat(blank));
  Sampler sampler(blank);
  return sampler.Finish(sampler.Unit(sampler.Bits(), blank.dtype()));
}

// The Box-Muller transform. For float32, the two halves of one draw are enough.
Expr Normal(const Expr& blank) {
  if (blank.ok() && IsComplex(blank.dtype()))
    return ViewAsComplex(Normal(BlankParts(blank)) / std::numbers::sqrt2);
  TD_RETURN_IF_ERROR(CheckFloat(blank));
  Sampler s(blank);
  const DType dtype = Widened(blank.dtype());
  const Register first = s.Bits();
  const Register second =
      dtype == DType::kFloat32 ? s.EmitWith(kMul, first, int64_t{1} << 32) : s.Bits();
  const Register positive = s.EmitWith(kAdd, s.Emit(kNeg, s.Unit(first, dtype)), 1);
  const Register radius = s.Emit(kSqrt, s.EmitWith(kMul, s.Emit(kLog, positive), -2));
  const Register angle = s.EmitWith(kMul, s.Unit(second, dtype), 2 * std::numbers::pi);
  return s.Finish(s.Emit(kMul, radius, s.Emit(kCos, angle)));
}

template <Expr (*Sample)(const Expr&)>
Expr Sized(Context& context, const Dims& size, MaybeDType dtype, MaybeDevice device) {
  return Sample(Blank(context, size, dtype.value_or(context.default_dtype), device));
}

template <Expr (*Sample)(const Expr&)>
Expr Like(const Expr& model, MaybeDType dtype, MaybeDevice device) {
  return Sample(BlankLike(model, dtype, device));
}

Expr Integers(const Expr& blank, int64_t low, int64_t high) {
  TD_PROPAGATE(blank);
  if (low >= high) return Invalid("low must be less than high, and they are ", low, " and ", high);
  const Limits limits = LimitsOf(blank.dtype());
  if (IsComplex(blank.dtype()) || low < limits.min || high - 1 > limits.max)
    return Invalid("the integers from ", low, " below ", high, " are not all ", blank.dtype());
  int64_t range = 0;
  if (__builtin_sub_overflow(high, low, &range)) return Invalid("high - low must fit in int64");
  Sampler s(blank);
  Expr drawn = s.Finish(s.EmitWith(kAdd, s.EmitWith(kRemainder, s.Bits(), range), low));
  if (!IsFloat(blank.dtype())) return drawn;
  // Rounding can reach the upper end, which is not part of the range.
  return Where(Cast(drawn, DType::kFloat64) < high, drawn, low);
}

Expr Randint(Context& context, int64_t low, int64_t high, const Dims& size, MaybeDType dtype,
             MaybeDevice device) {
  return Integers(Blank(context, size, dtype.value_or(DType::kInt64), device), low, high);
}

Expr RandintLike(const Expr& model, int64_t low, int64_t high, MaybeDType dtype,
                 MaybeDevice device) {
  return Integers(BlankLike(model, dtype, device), low, high);
}

Expr Bernoulli(const Expr& probability) {
  TD_RETURN_IF_ERROR(CheckFloat(probability));
  const Expr hits = Like<Uniform>(probability, Widened(probability.dtype()), {}) < probability;
  return Require(Cast(hits, probability.dtype()), (probability >= 0) & (probability <= 1),
                 Invalid("each probability must be from 0 to 1"));
}

Expr FillUniform(const Expr& x, Scalar from, Scalar to) {
  const double low = from.As<double>(), high = to.As<double>();
  if (!(low <= high)) return Invalid("the range from ", low, " to ", high, " is empty");
  if (IsComplex(x.dtype())) {
    const Expr parts = FillUniform(ViewAsReal(x), from, to);
    return parts.ok() ? x : parts;
  }
  const Expr value = Like<Uniform>(x, {}, {}) * (high - low) + low;
  // Rounding can reach the upper end, which is not part of the range.
  return Assign(x, Where(value < high, value, low));
}

Expr FillNormal(const Expr& x, Scalar mean, Scalar std) {
  if (!(std.As<double>() >= 0))
    return Invalid("std must not be negative, and it is ", std.As<double>());
  return Assign(x, Like<Normal>(x, {}, {}) * std + mean);
}

// In float64 and strictly between 0 and 1, so that its logarithm and its tangent are finite.
Expr OpenUnit(const Expr& model) {
  return Maximum(Like<Uniform>(model, DType::kFloat64, {}), 0x1p-54);
}

Expr FillExponential(const Expr& x, Scalar rate) {
  TD_RETURN_IF_ERROR(CheckFloat(x));
  if (!(rate.As<double>() > 0))
    return Invalid("lambd must be positive, and it is ", rate.As<double>());
  return Assign(x, Log(OpenUnit(x)) / -rate.As<double>());
}

Expr FillCauchy(const Expr& x, Scalar median, Scalar sigma) {
  TD_RETURN_IF_ERROR(CheckFloat(x));
  if (!(sigma.As<double>() > 0))
    return Invalid("sigma must be positive, and it is ", sigma.As<double>());
  return Assign(x, Tan((OpenUnit(x) - 0.5) * std::numbers::pi) * sigma + median);
}

Expr FillLogNormal(const Expr& x, Scalar mean, Scalar std) {
  TD_RETURN_IF_ERROR(CheckFloat(x));
  if (!(std.As<double>() > 0)) return Invalid("std must be positive, and it is ", std.As<double>());
  return Assign(x, Exp(Like<Normal>(x, Widened(x.dtype()), {}) * std + mean));
}

Expr FillGeometric(const Expr& x, Scalar p) {
  if (!(p.As<double>() > 0 && p.As<double>() < 1))
    return Invalid("p must lie between 0 and 1, and it is ", p.As<double>());
  return Assign(x, Ceil(Log(OpenUnit(x)) / std::log1p(-p.As<double>())));
}

Expr FillBernoulli(const Expr& x, const Expr& p) {
  if (!p->is_number()) return Assign(x, Bernoulli(Expand(p, x.shape())));
  const double chance = p->number().As<double>();
  if (!(chance >= 0 && chance <= 1)) return Invalid("p must be from 0 to 1, and it is ", chance);
  return Assign(x, Like<Uniform>(x, DType::kFloat32, {}) < chance);
}

// Up to here, the dtype holds each whole number exactly.
double LastWhole(DType dtype) {
  const Limits limits = LimitsOf(dtype);
  return IsInexact(dtype) ? 2 / limits.epsilon : limits.max;
}

Expr FillRandom(const Expr& x, std::optional<int64_t> from, std::optional<int64_t> to) {
  const double count = LastWhole(x.dtype()) + !IsInexact(x.dtype());
  if (!to)
    to = std::exchange(from, 0).value_or(count < 0x1p63 ? static_cast<int64_t>(count) : INT64_MAX);
  return Assign(x, Integers(BlankLike(x, {}, {}), from.value_or(0), *to));
}

Expr NormalOf(const Expr& mean, const Expr& std) {
  const Expr center = Detached(mean) + (std->is_number() ? Expr(0.0) : Detached(std) * 0);
  const Expr sample = Like<Normal>(center, {}, {}) * Detached(std) + center;
  const absl::Status requirement_error = Invalid("std must not be negative");
  if (!std->is_number()) return Require(sample, std >= 0, requirement_error);
  return std->number().As<double>() >= 0 ? sample : requirement_error;
}

constexpr Rule kPoissonRule{kPoisson, Domain::kOwn};

Expr Poisson(const Expr& rate) {
  TD_RETURN_IF_ERROR(CheckFloat(rate));
  const Expr counts =
      Binary<kPoissonRule>(Cast(rate, DType::kFloat64), Like<Uniform>(rate, DType::kFloat64, {}));
  return Require(Cast(counts, rate.dtype()), rate >= 0, Invalid("a rate is negative or NaN"));
}

constexpr Rule kGammaRule{kGammaSample, Domain::kOwn}, kBinomialRule{kBinomial, Domain::kOwn};

// As in PyTorch, no sample is 0, as its logarithm is often taken.
Expr StandardGamma(const Expr& shape) {
  TD_RETURN_IF_ERROR(CheckFloat(shape));
  const Expr samples = Binary<kGammaRule>(Cast(Detached(shape), DType::kFloat64),
                                          Like<Uniform>(shape, DType::kFloat64, {}));
  const double least = shape.dtype() == DType::kFloat64   ? 0x1p-1022
                       : shape.dtype() == DType::kFloat16 ? 0x1p-14
                                                          : 0x1p-126;
  return Cast(Maximum(samples, least), shape.dtype());
}

Expr Binomial(const Expr& count, const Expr& chance) {
  TD_RETURN_IF_ERROR(CheckFloat(count));
  TD_ASSIGN(const Dims shape, BroadcastShapes(count.shape(), chance.shape()));
  const Expr uniform = Uniform(Blank(count.context(), shape, DType::kFloat64, &count->device()));
  return Cast(Pointwise(kBinomialRule, {Detached(count), Detached(chance), uniform}),
              count.dtype());
}

Expr Permutation(Context& context, int64_t n, MaybeDType dtype, MaybeDevice device) {
  const Expr blank = Blank(context, {n}, DType::kInt64, device);
  TD_PROPAGATE(blank);
  if (dtype && n - 1 > LastWhole(*dtype))
    return Invalid(*dtype, " cannot hold each integer below ", n);
  Sampler s(blank);
  return Cast(Argsort(s.Finish(s.Bits()), 0), dtype.value_or(DType::kInt64));
}

Expr Multinomial(const Expr& input, int64_t count, bool replacement) {
  TD_RETURN_IF_ERROR(CheckFloat(input));
  if (input.rank() != 1 && input.rank() != 2)
    return Invalid("takes a vector or a matrix, not shape ", Show(input.shape()));
  if (count <= 0 || input.size(-1) == 0 || (!replacement && count > input.size(-1)))
    return Invalid("cannot draw ", count, " samples from ", input.size(-1), " categories",
                   replacement ? "" : " without replacement");
  const Expr p = Cast(Detached(input), DType::kFloat64),
             total = Sum(p, Bit(input.rank() - 1), true);
  Dims shape = input.shape();
  shape.back() = count;
  // Without replacement, this is the Gumbel top-k trick: divide by exponential noise, and take the
  // largest.
  const Expr picks =
      replacement
          ? SearchSorted(
                Scan(Opcode::kAdd, p, -1),
                Uniform(Blank(input.context(), shape, DType::kFloat64, &input->device())) * total,
                true)
          : Argsort(p / -Log(OpenUnit(p)), -1, /*descending=*/true, count);
  return Require(Minimum(picks, input.size(-1) - 1), (p >= 0) & (total > 0) & (total < kInfinity),
                 Invalid("the probabilities must be finite, not negative, and not all zero"));
}

Expr GetState(Context& context) {
  auto number = [&](int64_t value) { return Assign(Blank(context, {}, DType::kInt64, {}), value); };
  return Stack({number(context.generator.seed), number(context.generator.drawn)}, 0);
}

absl::Status SetState(const Expr& state) {
  if (state.dtype() != DType::kInt64 || state.shape() != Dims{2})
    return Invalid("the state must be a result of get_rng_state");
  TD_ASSIGN(const int64_t seed, ReadCount(Select(state, 0, 0)));
  TD_ASSIGN(const int64_t drawn, ReadCount(Select(state, 0, 1)));
  state.context().generator = {seed, drawn};
  return absl::OkStatus();
}

absl::Status ManualSeed(Context& context, int64_t seed) {
  context.generator = {.seed = seed};
  return absl::OkStatus();
}

}  // namespace

Expr UniformLike(const Expr& model) {
  return model.ok() ? Like<Uniform>(model, DType::kFloat32, {}) : model;
}

void AddRandomOps(OpList& ops) {
  // clang-format off
  ops.Add("manual_seed(seed: Position)", &ManualSeed, "Restarts the session's random stream.").UsesState();
  ops.Add("get_rng_state()", &GetState, "The session's seed, and how far its random stream has come.").UsesState();
  ops.Add("set_rng_state(new_state)", &SetState, "Returns the random stream to where get_rng_state found it.").UsesState();
  ops.Add("rand(size, *, dtype=None, device=None)", &Sized<Uniform>, "Uniform samples from [0, 1).").MakesLeaf().Random();
  ops.Add("randn(size, *, dtype=None, device=None)", &Sized<Normal>, "Standard normal samples.").MakesLeaf().Random();
  ops.Add("rand_like(input, *, dtype=None, device=None)", &Like<Uniform>, "Uniform samples, shaped like the input.").MakesLeaf().Random();
  ops.Add("randn_like(input, *, dtype=None, device=None)", &Like<Normal>, "Normal samples, shaped like the input.").MakesLeaf().Random();
  ops.Add("randint(low, high, size, *, dtype=None, device=None)", &Randint, "Uniform integers from [low, high).").MakesLeaf().Random();
  ops.Add("randint_like(input, low, high, *, dtype=None, device=None)", &RandintLike, "Uniform integers, shaped like the input.").MakesLeaf().Random();
  ops.Add("randperm(n, *, dtype=None, device=None)", &Permutation, "The integers below n, in a random order.").MakesLeaf().Random();
  ops.Add("normal(mean: Operand, std: Operand)", &NormalOf, "A normal sample for each mean and standard deviation.").Random();
  ops.Add("poisson(input)", &Poisson, "A Poisson sample for each rate.").Random();
  ops.Add("standard_gamma(input)", &StandardGamma, "A gamma sample of rate 1 for each shape parameter.").Random();
  ops.Add("binomial(count, prob)", &Binomial, "A binomial sample for each number of trials and probability.").Random();
  ops.Add("multinomial(input, num_samples, replacement=False)", &Multinomial, "Indices, drawn with the weights in each row.").Random();
  ops.Add("bernoulli(input)", &Bernoulli, "1 with each element's probability, and else 0.").Random();
  ops.Add("uniform_(input, a: Number=0.0, b: Number=1.0)", &FillUniform, "Fills the tensor with uniform samples from [a, b).").InPlace().Random();
  ops.Add("normal_(input, mean=0.0, std: Number=1.0)", &FillNormal, "Fills the tensor with normal samples.").InPlace().Random();
  ops.Add("bernoulli_(input, p: Operand=0.5)", &FillBernoulli, "Fills the tensor with 1 at probability p, and else 0.").InPlace().Random();
  ops.Add("random_(input, low=None, to=None)", &FillRandom, "Fills the tensor with uniform integers from [low, to). A single bound is the end.").InPlace().Random();
  ops.Add("exponential_(input, lambd: Number=1.0)", &FillExponential, "Fills the tensor with exponential samples.").InPlace().Random();
  ops.Add("cauchy_(input, median=0.0, sigma: Number=1.0)", &FillCauchy, "Fills the tensor with Cauchy samples.").InPlace().Random();
  ops.Add("log_normal_(input, mean=1.0, std: Number=2.0)", &FillLogNormal, "Fills the tensor with log-normal samples.").InPlace().Random();
  ops.Add("geometric_(input, p: Number)", &FillGeometric, "Fills the tensor with the number of trials up to a success.").InPlace().Random();
  // clang-format on
}

}  // namespace tensord
