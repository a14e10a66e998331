#include "core/ops/apply.h"

#include <algorithm>

#include "core/ops/launcher.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

constexpr int kMaxSavedInputs = 4;
// What a node takes with its primitive and its output, and each input with a saved tensor.
constexpr int64_t kNodeBytes = 1024, kInputBytes = 512;

bool NeedsInput(Needs needs, int input) {
  return input < kMaxSavedInputs && (needs & (kFirst << input));
}

class ClosurePrimitive final : public Primitive {
 public:
  ClosurePrimitive(absl::FunctionRef<Expr()> compute, Needs needs, PullbackFunction pullback)
      : compute_(compute), needs_(needs), pullback_(std::move(pullback)) {}

  Expr Forward(Context& context, Inputs /*inputs*/) const override {
    const Override<bool> off_tape(context.grad_enabled, false);
    const Expr value = compute_();
    return value.ok() ? Expr(context, value->Alias()) : value;
  }

  Needs NeedsFor(int /*input*/) const override { return needs_; }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    return pullback_(saved, grad, input);
  }

 private:
  absl::FunctionRef<Expr()> compute_;  // Valid only until Apply returns.
  Needs needs_;
  PullbackFunction pullback_;
};

}  // namespace

absl::Status Saved::Check(int input) const {
  const Needs needs = node_->primitive->NeedsFor(input);
  for (int i = 0; i < kMaxSavedInputs; ++i) {
    if (NeedsInput(needs, i)) TD_RETURN_IF_ERROR(node_->inputs[i].saved.Check(node_->op));
  }
  return needs & kOutput ? node_->output.Check(node_->op) : absl::OkStatus();
}

Expr Saved::Restore(const SavedTensor& saved, const std::shared_ptr<Node>& node) const {
  if (!saved.value())
    return absl::InternalError("a derivative uses a value that it did not ask for");
  if (!context_.grad_enabled || !node) return {context_, saved.value()};
  Tensor tensor = saved.value().Alias();
  tensor.history().node = node;
  return {context_, std::move(tensor)};
}

absl::StatusOr<Context*> ContextOf(Inputs inputs) {
  Context* context = nullptr;
  for (const Expr& input : inputs) {
    TD_PROPAGATE(input);
    if (input.has_context()) context = &input.context();
  }
  if (context == nullptr) return absl::InternalError("no operand has a context");
  return context;
}

bool ShouldRecord(const Context& context, const Expr& output, Inputs inputs) {
  return context.grad_enabled && output.ok() && IsInexact(output.dtype()) &&
         std::any_of(inputs.begin(), inputs.end(),
                     [](const Expr& x) { return RequiresGrad(x.tensor()); });
}

absl::StatusOr<std::shared_ptr<Node>> Record(std::shared_ptr<const Primitive> primitive,
                                             Inputs inputs, const Expr& output) {
  const Context& context = output.context();
  auto node = std::make_shared<Node>();
  node->charge = {context.scheduler.overhead(), kNodeBytes + std::ssize(inputs) * kInputBytes};
  TD_RETURN_IF_ERROR(context.scheduler.CheckGrowth());
  node->op = context.origin.op;
  Needs needs = kNothing;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    node->inputs.push_back(
        {NodeOf(inputs[i].tensor()), inputs[i].dtype(), inputs[i].shape(), inputs[i]->vmap_dims()});
    if (node->inputs[i].node) needs |= primitive->NeedsFor(i);
  }
  for (int i = 0; i < kMaxSavedInputs; ++i) {
    if (!NeedsInput(needs, i)) continue;
    const bool doomed =
        !inputs[i]->is_number() && inputs[i]->storage().get() == context.overwriting;
    const Expr value = doomed ? Packed(inputs[i]) : inputs[i];
    TD_PROPAGATE(value);
    node->inputs[i].saved = SavedTensor(value.tensor());
  }
  if (needs & kOutput) node->output = SavedTensor(output.tensor());
  node->primitive = std::move(primitive);
  return node;
}

Expr WithDerivative(Inputs inputs, absl::FunctionRef<Expr()> compute, Needs needs,
                    PullbackFunction pullback) {
  return Apply(ClosurePrimitive(compute, needs, std::move(pullback)), inputs);
}

}  // namespace tensord
