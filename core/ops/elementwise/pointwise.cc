#include "core/ops/elementwise/pointwise.h"

#include <optional>
#include <utility>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/launcher.h"

namespace tensord {
namespace {

Layout ResultLayout(const Dims& shape, Inputs inputs) {
  if (shape.size() <= 1) return ContiguousLayout(shape);
  absl::InlinedVector<Layout, 3> layouts;
  absl::InlinedVector<const Layout*, 3> models;
  for (const Expr& input : inputs) {
    if (input.rank() > 0)
      models.push_back(&layouts.emplace_back(Broadcast(input->layout(), shape)));
  }
  return DenseLayoutLike(shape, models);
}

// Whether a number keeps its value beside a narrow dtype. As in PyTorch, it is rounded to a 16-bit
// float only to be compared, and wraps around in integer arithmetic. Unlike there, it is ordered
// with integers as it is, so every uint8 is less than 300.
bool KeepsNumber(Opcode opcode, DType dtype) {
  if (IsFloat(dtype)) return !IsComparison(opcode);
  return IsComparison(opcode) || opcode == Opcode::kMaximum || opcode == Opcode::kMinimum;
}

class PointwisePrimitive final : public Primitive {
 public:
  explicit PointwisePrimitive(const Rule& rule) : rule_(rule) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const bool selects = rule_.opcode == Opcode::kWhere;
    TD_ASSIGN(const DType dtype, ComputeType(context, inputs.subspan(selects ? 1 : 0)));
    Dims shape = inputs[0].shape();
    for (const Expr& input : inputs.subspan(1)) {
      if (input.rank() == 0 || input.shape() == shape) continue;
      TD_ASSIGN(shape, BroadcastShapes(shape, input.shape()));
    }
    Expr output = Allocate(context, LeadingDevice(context, inputs),
                           ResultTypeOf(rule_.opcode, dtype), ResultLayout(shape, inputs));
    TD_PROPAGATE(output);

    Launcher launcher(output);
    MapProgram& program = launcher.program();
    std::array<Register, 3> args = {};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const DType own = selects && i == 0 ? DType::kBool : dtype;
      const bool exact = inputs[i]->is_number() && KeepsNumber(rule_.opcode, own);
      args[i] =
          program.Cast(launcher.Load(inputs[i].tensor(), exact ? Widened(own) : own), Widened(own));
    }
    program.Cast(program.Emit(rule_.opcode, {args[0], args[1], args[2]}), output.dtype());
    launcher.Map();
    return output;
  }

  Needs NeedsFor(int input) const override { return rule_.derivatives[input].needs; }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    const auto pullback = rule_.derivatives[input].pullback;
    return pullback != nullptr ? pullback({saved, grad}) : FullLike(grad, 0);
  }

 private:
  absl::StatusOr<DType> ComputeType(const Context& context, Inputs inputs) const {
    const DType dtype = ResultType(context, inputs);
    if (rule_.domain == Domain::kInexact && !IsInexact(dtype)) return context.default_dtype;
    if (IsDefined(rule_.opcode, dtype)) return dtype;
    return Invalid("not defined for ", dtype, " tensors",
                   dtype == DType::kBool ? "; use a logical op, or convert them first" : "");
  }

  const Rule& rule_;
};

}  // namespace

Expr Point::operand(int i) const { return Conj(Cast(saved.input(i), g.dtype())); }
Expr Point::y() const { return Conj(saved.output()); }

Expr Pointwise(const Rule& rule, Inputs inputs) {
  TD_ASSIGN(const Context* const context, ContextOf(inputs));
  Device& device = LeadingDevice(*context, inputs);
  if (device.is_host()) return Apply(PointwisePrimitive(rule), inputs);
  absl::InlinedVector<Expr, 3> placed;
  for (const Expr& input : inputs)
    placed.push_back(input.rank() == 0 ? MoveImplicitly(input, device) : input);
  return Apply(PointwisePrimitive(rule), placed);
}

DType ResultType(const Context& context, Inputs inputs) {
  std::optional<DType> by_strength[3];
  for (const Expr& input : inputs) {
    const bool number = input->is_number();
    const DType dtype = number ? input->number().NaturalType(context.default_dtype) : input.dtype();
    std::optional<DType>& slot = by_strength[number ? 0 : input.rank() == 0 ? 1 : 2];
    slot = slot ? Promote(*slot, dtype) : dtype;
  }
  std::optional<DType> result;
  for (const std::optional<DType>& stronger : by_strength) {
    if (stronger) result = result ? PromoteWeak(*stronger, *result) : *stronger;
  }
  return *result;
}

}  // namespace tensord
