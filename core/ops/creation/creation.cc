#include "core/ops/creation/creation.h"

#include <algorithm>
#include <cmath>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"

namespace tensord {
namespace {

using enum Opcode;

Expr Filled(Expr blank, Scalar value) {
  TD_PROPAGATE(blank);
  TD_RETURN_IF_ERROR(CheckHolds(blank.dtype(), value));
  CopyInto(blank, blank->layout(), Tensor(value));
  return blank;
}

Expr Full(Context& context, const Dims& size, Scalar value, MaybeDType dtype, MaybeDevice device) {
  return Filled(
      Blank(context, size, dtype.value_or(value.NaturalType(context.default_dtype)), device),
      value);
}

Expr FullLikeOp(const Expr& model, Scalar value, MaybeDType dtype, MaybeDevice device) {
  return Filled(BlankLike(model, dtype, device), value);
}

template <int kValue>
Expr Constant(Context& context, const Dims& size, MaybeDType dtype, MaybeDevice device) {
  return Full(context, size, static_cast<double>(kValue), dtype, device);
}

template <int kValue>
Expr ConstantLike(const Expr& model, MaybeDType dtype, MaybeDevice device) {
  return FullLikeOp(model, kValue, dtype, device);
}

Expr MarkedBlank(Expr zeros) {
  if (zeros.ok()) zeros->storage()->MarkBlank();
  return zeros;
}

Expr Empty(Context& context, const Dims& size, MaybeDType dtype, MaybeDevice device) {
  return MarkedBlank(Constant<0>(context, size, dtype, device));
}

Expr EmptyLike(const Expr& model, MaybeDType dtype, MaybeDevice device) {
  return MarkedBlank(ConstantLike<0>(model, dtype, device));
}

// The copy keeps the new tensor apart from the source, should that be a handle and not a literal.
Expr FromData(const Expr& data) { return Packed(data); }

// start + step * index, computed in `dtype`.
Register Line(MapProgram& program, Register index, Scalar start, Scalar step, DType dtype) {
  const Register rise =
      program.Emit(kMul, {program.Cast(index, dtype), program.Constant(step, dtype)});
  return program.Emit(kAdd, {program.Constant(start, dtype), rise});
}

absl::StatusOr<int64_t> CountSteps(Scalar start, Scalar end, Scalar step, bool whole) {
  const double from = start.As<double>(), to = end.As<double>(), by = step.As<double>();
  if (by == 0 || !std::isfinite(from) || !std::isfinite(to) || std::isnan(by) ||
      (to - from) * by < 0) {
    return Invalid("steps of ", by, " do not lead from ", from, " to ", to);
  }
  double count = std::ceil((to - from) / by);
  if (!(count <= kMaxElements))
    return Invalid("the range from ", from, " to ", to, " overflows a tensor");
  if (!whole) return static_cast<int64_t>(count);
  const __int128 span = __int128{end.As<int64_t>()} - start.As<int64_t>(),
                 stride = step.As<int64_t>();
  return static_cast<int64_t>((span + stride - (stride > 0 ? 1 : -1)) / stride);
}

Expr Arange(Context& context, Scalar start, std::optional<Scalar> end, Scalar step,
            MaybeDType dtype, MaybeDevice device) {
  if (!end) end = std::exchange(start, 0);
  const Kind kind = std::max({start.kind(), end->kind(), step.kind()});
  if (kind == Kind::kComplex) return Invalid("cannot count in complex numbers");
  if (dtype && (dtype == DType::kBool || IsComplex(*dtype)))
    return Invalid("cannot count in ", *dtype);
  const bool whole = kind < Kind::kFloat;
  TD_ASSIGN(const int64_t count, CountSteps(start, *end, step, whole));
  Expr output = Blank(context, {count},
                      dtype.value_or(whole ? DType::kInt64 : context.default_dtype), device);
  TD_PROPAGATE(output);
  Launcher launcher(output);
  MapProgram& program = launcher.program();
  const Register index = launcher.Position(output->layout());
  program.Cast(Line(program, index, start, step, whole ? DType::kInt64 : DType::kFloat64),
               output.dtype());
  launcher.Map();
  return output;
}

Expr Linspace(Context& context, Scalar start, Scalar end, int64_t steps, MaybeDType dtype,
              MaybeDevice device) {
  const bool complex = std::max(start.kind(), end.kind()) == Kind::kComplex;
  const DType exact = complex ? DType::kComplex128 : DType::kFloat64;
  Expr output = Blank(
      context, {steps},
      dtype.value_or(complex ? ComplexOf(context.default_dtype) : context.default_dtype), device);
  TD_PROPAGATE(output);
  if (complex) TD_RETURN_IF_ERROR(CheckHolds(output.dtype(), Complex<double>(0)));
  const Complex<double> step =
      steps > 1 ? (end.As<Complex<double>>() - start.As<Complex<double>>()) / (steps - 1) : 0;
  Launcher launcher(output);
  MapProgram& program = launcher.program();
  // Each half counts from its own end, so that both ends are exact.
  const Register index = launcher.Position(output->layout());
  const Register back = program.Emit(kSub, {index, program.Constant(steps - 1, DType::kInt64)});
  const Register early = program.Emit(
      kLess, {index, program.Constant(std::max<int64_t>(steps / 2, 1), DType::kInt64)});
  const Register value = program.Emit(kWhere, {early, Line(program, index, start, step, exact),
                                               Line(program, back, end, step, exact)});
  program.Cast(value, output.dtype());
  launcher.Map();
  return output;
}

Expr Logspace(Context& context, Scalar start, Scalar end, int64_t steps, Scalar base,
              MaybeDType dtype, MaybeDevice device) {
  return Cast(Pow(base, Linspace(context, start, end, steps, DType::kFloat64, device)),
              dtype.value_or(context.default_dtype));
}

Expr Eye(Context& context, int64_t n, std::optional<int64_t> m, MaybeDType dtype,
         MaybeDevice device) {
  Expr output = Blank(context, {n, m.value_or(n)}, dtype.value_or(context.default_dtype), device);
  TD_PROPAGATE(output);
  Launcher launcher(output);
  const Register row = launcher.Position({output.shape(), {1, 0}});
  const Register col = launcher.Position({output.shape(), {0, 1}});
  launcher.program().Cast(launcher.program().Emit(kEqual, {row, col}), output.dtype());
  launcher.Map();
  return output;
}

}  // namespace

Expr Blank(Context& context, const Dims& shape, DType dtype, MaybeDevice device) {
  return Allocate(context, *device.value_or(context.scheduler.devices()[0]), dtype, shape);
}

Expr BlankLike(const Expr& model, MaybeDType dtype, MaybeDevice device) {
  TD_PROPAGATE(model);
  return Allocate(model.context(), *device.value_or(&model->device()),
                  dtype.value_or(model.dtype()),
                  DenseLayoutLike(model.shape(), {&model->layout()}));
}

Expr NewFull(const Expr& model, const Dims& shape, Scalar value) {
  TD_PROPAGATE(model);
  return Full(model.context(), shape, value, model.dtype(), &model->device());
}

Expr FullLike(const Expr& model, Scalar value) { return FullLikeOp(model, value, {}, {}); }

Expr Positions(const Expr& model, const Layout& layout) {
  TD_PROPAGATE(model);
  Expr output = Blank(model.context(), layout.shape, DType::kInt64, &model->device());
  TD_PROPAGATE(output);
  Launcher launcher(output);
  launcher.Position(layout);
  launcher.Map();
  return output;
}

Expr Iota(const Expr& model, int64_t count) { return Positions(model, {{count}, {1}}); }

Expr Identity(const Expr& model, int64_t size) {
  TD_PROPAGATE(model);
  return Eye(model.context(), size, {}, model.dtype(), &model->device());
}

// As in PyTorch, an unsigned dtype takes a negative integer, and wraps it around.
absl::Status CheckHolds(DType dtype, Scalar value) {
  if (value.kind() == Kind::kComplex && !IsComplex(dtype) && dtype != DType::kBool)
    return Invalid("a complex number cannot be stored as ", dtype);
  if (!IsInteger(dtype)) return absl::OkStatus();
  const Limits limits = LimitsOf(dtype);
  const double x = value.As<double>(), lowest = value.kind() == Kind::kFloat
                                                    ? limits.min
                                                    : std::min(limits.min, -limits.max);
  return x >= lowest && x <= limits.max
             ? absl::OkStatus()
             : Invalid(x, " cannot be stored as ", dtype, " without overflow");
}

void AddCreationOps(OpList& ops) {
  // clang-format off
  ops.Add("tensor(data)", &FromData, "A new tensor with the given elements.").MakesLeaf();
  ops.Add("zeros(size, *, dtype=None, device=None)", &Constant<0>, "A tensor of zeros.").MakesLeaf();
  ops.Add("ones(size, *, dtype=None, device=None)", &Constant<1>, "A tensor of ones.").MakesLeaf();
  // Blocks are reused between sessions, so `empty` must not show what one held before.
  ops.Add("empty(size, *, dtype=None, device=None)", &Empty, "A tensor to be overwritten.").MakesLeaf();
  ops.Add("full(size, fill_value, *, dtype=None, device=None)", &Full, "A tensor with one value throughout.").MakesLeaf();
  ops.Add("zeros_like(input, *, dtype=None, device=None)", &ConstantLike<0>, "Zeros, shaped like the input.").MakesLeaf();
  ops.Add("ones_like(input, *, dtype=None, device=None)", &ConstantLike<1>, "Ones, shaped like the input.").MakesLeaf();
  ops.Add("empty_like(input, *, dtype=None, device=None)", &EmptyLike, "A tensor to be overwritten, shaped like the input.").MakesLeaf();
  ops.Add("full_like(input, fill_value, *, dtype=None, device=None)", &FullLikeOp, "One value, shaped like the input.").MakesLeaf();
  ops.Add("arange(start: Number=0, end: Number=None, step: Number=1, *, dtype=None, device=None)", &Arange, "Values from start up to, but without, end. A single bound is the end.").MakesLeaf();
  ops.Add("linspace(start, end, steps, *, dtype=None, device=None)", &Linspace, "Evenly spaced values, with both ends.").MakesLeaf();
  ops.Add("logspace(start, end, steps, base=10.0, *, dtype=None, device=None)", &Logspace, "Powers of a base, with evenly spaced exponents.").MakesLeaf();
  ops.Add("eye(n, m=None, *, dtype=None, device=None)", &Eye, "An identity matrix.").MakesLeaf();
  // clang-format on
}

}  // namespace tensord
