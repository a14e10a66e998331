// Random numbers. Each is a function of the seed and of its own place in the session's stream, so
// neither the device nor the number of threads changes it.
#include <numbers>
#include <optional>

#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/kernel.h"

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
    const Register whole =
        program().Cast(EmitWith(kShiftRight, bits, 64 - precision), Widened(dtype));
    return EmitWith(kMul, whole, 1.0 / (int64_t{1} << precision));
  }

  Expr Finish(Register value) {
    program().Cast(value, blank_.dtype());
    launcher_.Map();
    return blank_;
  }

 private:
  Program& program() { return launcher_.program(); }

  const Expr& blank_;
  Launcher launcher_;
};

absl::Status CheckFloat(const Expr& blank) {
  TD_CHECK(blank);
  return IsFloat(blank.dtype()) ? absl::OkStatus()
                                : Invalid("needs a floating-point dtype, not ", blank.dtype());
}

Expr Uniform(const Expr& blank) {
  TD_RETURN_IF_ERROR(CheckFloat(blank));
  Sampler sampler(blank);
  return sampler.Finish(sampler.Unit(sampler.Bits(), blank.dtype()));
}

// The Box-Muller transform. For float32, the two halves of one draw are enough.
Expr Normal(const Expr& blank) {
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

Expr Randint(Context& context, int64_t low, int64_t high, const Dims& size, MaybeDType dtype,
             MaybeDevice device) {
  if (low >= high) return Invalid("low must be less than high, and they are ", low, " and ", high);
  int64_t range = 0;
  if (__builtin_sub_overflow(high, low, &range)) return Invalid("high - low must fit in int64");
  const Expr blank = Blank(context, size, dtype.value_or(DType::kInt64), device);
  TD_CHECK(blank);
  Sampler s(blank);
  return s.Finish(s.EmitWith(kAdd, s.EmitWith(kRemainder, s.Bits(), range), low));
}

Expr Bernoulli(const Expr& probability) {
  return Cast(Like<Uniform>(probability, {}, {}) < probability, probability.dtype());
}

Expr FillUniform(const Expr& x, Scalar from, Scalar to) {
  const double low = from.As<double>(), high = to.As<double>();
  if (!(low <= high)) return Invalid("the range from ", low, " to ", high, " is empty");
  const Expr value = Like<Uniform>(x, {}, {}) * (high - low) + low;
  // Rounding can reach the upper end, which is not part of the range.
  return Assign(x, Where(value < high, value, low));
}

Expr FillNormal(const Expr& x, Scalar mean, Scalar std) {
  if (!(std.As<double>() >= 0))
    return Invalid("std must not be negative, and it is ", std.As<double>());
  return Assign(x, Like<Normal>(x, {}, {}) * std + mean);
}

absl::Status ManualSeed(Context& context, int64_t seed) {
  context.generator = {.seed = seed};
  return absl::OkStatus();
}

}  // namespace

void AddRandomOps(OpList& ops) {
  // clang-format off
  ops.Add("manual_seed(seed: Position)", &ManualSeed, "Restarts the session's random stream.");
  ops.Add("rand(size, *, dtype=None, device=None)", &Sized<Uniform>, "Uniform samples from [0, 1).").MakesLeaf();
  ops.Add("randn(size, *, dtype=None, device=None)", &Sized<Normal>, "Standard normal samples.").MakesLeaf();
  ops.Add("rand_like(input, *, dtype=None, device=None)", &Like<Uniform>, "Uniform samples, shaped like the input.").MakesLeaf();
  ops.Add("randn_like(input, *, dtype=None, device=None)", &Like<Normal>, "Normal samples, shaped like the input.").MakesLeaf();
  ops.Add("randint(low, high, size, *, dtype=None, device=None)", &Randint, "Uniform integers from [low, high).").MakesLeaf();
  ops.Add("bernoulli(input)", &Bernoulli, "1 with each element's probability, and else 0.");
  ops.Add("uniform_(input, a: Number=0.0, b: Number=1.0)", &FillUniform, "Fills the tensor with uniform samples from [a, b).");
  ops.Add("normal_(input, mean=0.0, std: Number=1.0)", &FillNormal, "Fills the tensor with normal samples.");
  // clang-format on
}

}  // namespace tensord
