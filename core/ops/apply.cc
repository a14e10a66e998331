#include "core/ops/apply.h"

#include <algorithm>

#include "core/ops/launcher.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

constexpr int kMaxSaved = 8;  // Of the inputs, and of the outputs.
// What a node takes with its primitive and its output, and each input with a saved tensor.
constexpr int64_t kNodeBytes = 1024, kInputBytes = 512;

bool NeedsInput(Needs needs, int input) { return input < kMaxSaved && (needs & (kFirst << input)); }

bool NeedsOutput(Needs needs, int output) {
  return output < kMaxSaved && (needs & (kOutput << output));
}

// The node of one output of a call.
std::shared_ptr<Node> NodeOfOutput(const std::shared_ptr<Node>& call, int output) {
  if (call->outputs.size() == 1) return call;
  auto node = std::make_shared<Node>();
  node->selects = output;
  node->inputs.push_back({call});
  return node;
}

class JointRule final : public BackwardRule {
 public:
  JointRule(Needs needs, JointPullback pullback) : needs_(needs), pullback_(std::move(pullback)) {}

  Needs NeedsFor(int /*input*/) const override { return needs_; }

  absl::Status PullbackAll(const Saved& saved, Cotangents grads, absl::Span<const int> wanted,
                           Deliver deliver) const override {
    TD_ASSIGN(const Exprs gradients, pullback_(saved, grads));
    for (const int input : wanted) TD_RETURN_IF_ERROR(deliver(input, gradients[input]));
    return absl::OkStatus();
  }

 private:
  Needs needs_;
  JointPullback pullback_;
};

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
  const Needs needs = node_->rule->NeedsFor(input);
  for (int i = 0; i < std::min<int>(kMaxSaved, node_->inputs.size()); ++i) {
    if (NeedsInput(needs, i)) TD_RETURN_IF_ERROR(node_->inputs[i].saved.Check(node_->op));
  }
  return absl::OkStatus();
}

Expr Saved::output(int i) const {
  TD_RETURN_IF_ERROR(node_->outputs[i].Check(node_->op));
  return Restore(node_->outputs[i], context_.grad_enabled ? NodeOfOutput(node_, i) : nullptr);
}

Expr Saved::Restore(const SavedTensor& saved, const std::shared_ptr<Node>& node) const {
  if (!saved.value())
    return absl::InternalError("a derivative uses a value that it did not ask for");
  if (!context_.grad_enabled || !node) return {context_, saved.value()};
  Tensor tensor = saved.value().Alias();
  tensor.history().node = node;
  return {context_, std::move(tensor)};
}

absl::Status Primitive::PullbackAll(const Saved& saved, Cotangents grads,
                                    absl::Span<const int> wanted, Deliver deliver) const {
  for (const int input : wanted)
    TD_RETURN_IF_ERROR(deliver(input, Pullback(saved, *grads[0], input)));
  return absl::OkStatus();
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

absl::StatusOr<std::shared_ptr<Node>> Record(std::shared_ptr<const BackwardRule> rule,
                                             Inputs inputs, Inputs outputs) {
  const Context& context = outputs[0].context();
  auto node = std::make_shared<Node>();
  node->charge = {context.scheduler.overhead(),
                  std::ssize(outputs) * kNodeBytes + std::ssize(inputs) * kInputBytes};
  TD_RETURN_IF_ERROR(context.scheduler.CheckGrowth());
  node->op = context.origin.op;
  Needs needs = kNothing;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    node->inputs.push_back(
        {NodeOf(inputs[i].tensor()), inputs[i].dtype(), inputs[i].shape(), inputs[i]->vmap_dims()});
    if (node->inputs[i].node) needs |= rule->NeedsFor(i);
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!NeedsInput(needs, i)) continue;
    const bool doomed =
        !inputs[i]->is_number() && inputs[i]->storage().get() == context.overwriting;
    const Expr value = doomed ? Packed(inputs[i]) : inputs[i];
    TD_PROPAGATE(value);
    node->inputs[i].saved = SavedTensor(value.tensor());
  }
  for (int i = 0; i < std::ssize(outputs); ++i)
    node->outputs.push_back(NeedsOutput(needs, i) ? SavedTensor(outputs[i].tensor())
                                                  : SavedTensor());
  node->rule = std::move(rule);
  return node;
}

Expr WithDerivative(Inputs inputs, absl::FunctionRef<Expr()> compute, Needs needs,
                    PullbackFunction pullback) {
  return Apply(ClosurePrimitive(compute, needs, std::move(pullback)), inputs);
}

ExprsOr WithJointDerivative(Inputs inputs, Exprs outputs, Needs needs, JointPullback pullback) {
  TD_RETURN_IF_ERROR(ContextOf(outputs).status());
  TD_ASSIGN(Context* const context, ContextOf(inputs));
  if (!ShouldRecord(*context, outputs[0], inputs)) return outputs;
  TD_ASSIGN(const std::shared_ptr<Node> node,
            Record(std::make_shared<JointRule>(needs, std::move(pullback)), inputs, outputs));
  for (int i = 0; i < std::ssize(outputs); ++i) {
    outputs[i] = {*context, outputs[i]->Alias()};
    outputs[i]->history().node = NodeOfOutput(node, i);
  }
  return outputs;
}

}  // namespace tensord
