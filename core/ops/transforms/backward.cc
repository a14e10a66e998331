#include "core/ops/transforms/backward.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/autograd/tape.h"
#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"
#include "core/ops/transforms/gradient_sum.h"
#include "core/ops/transforms/vmap.h"

namespace tensord {
namespace {

// One run over a graph. Nothing that it does is visible until the caller acts on its results.
class Traversal {
 public:
  explicit Traversal(const BackwardPass& pass)
      : pass_(pass),
        context_(pass.outputs[0].context()),
        mode_(context_.grad_enabled, pass.create_graph),
        first_serial_(context_.scheduler.next_serial()) {}

  // Computes the gradients of `inputs` or, if there are none, of every tensor that collects its
  // own.
  absl::Status Run(const std::vector<Expr>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!RequiresGrad(inputs[i].tensor())) return Invalid("input ", i, " does not require grad");
      targets_.insert(NodeOf(inputs[i].tensor()).get());
    }
    for (const std::vector<Expr>* ends : {&pass_.outputs, &pass_.seeds}) {
      for (const Expr& end : *ends) open_ = Joined(open_, end->vmap_dims());
    }
    for (size_t i = 0; i < pass_.outputs.size(); ++i) TD_RETURN_IF_ERROR(Seed(i));
    if (std::ranges::any_of(order_, &Node::is_lost)) {
      return absl::FailedPreconditionError(
          "the graph was not kept when the session was saved to disk, as for a restart of the "
          "daemon; its tensors were, so run the forward pass again");
    }
    for (auto node = order_.rbegin(); node != order_.rend(); ++node)
      TD_RETURN_IF_ERROR(Propagate(*node));
    return absl::OkStatus();
  }

  std::vector<Expr> Sinks() const {
    std::vector<Expr> sinks;
    for (const std::shared_ptr<Node>& node : order_) {
      Tensor sink = node->sink.Lock();
      if (sink && sink.history().node == node) sinks.emplace_back(context_, std::move(sink));
    }
    return sinks;
  }

  // None if the outputs do not depend on `input`.
  Tensor GradientOf(const Expr& input) const {
    const auto state = states_.find(input->history().node.get());
    return state == states_.end() ? Tensor() : state->second.gradient.total();
  }

  // Returns `gradient` laid out like `input`, in a storage that nothing else views.
  Expr Own(const Tensor& gradient, const Expr& input) {
    const Layout layout = DenseLayoutLike(input.shape(), {&input->layout()});
    const Storage* storage = gradient.storage().get();
    const Override<VmapDims> own(context_.vmap_dims, gradient.vmap_dims());
    if (!pass_.create_graph && storage->serial() >= first_serial_ && gradient.layout() == layout &&
        storage->bytes() ==
            layout.numel() * SizeOf(gradient.dtype()) * ExampleCount(gradient.vmap_dims()) &&
        storage->examples() == ExampleCount(gradient.vmap_dims()) &&
        gradient.storage_size() == layout.numel() && owned_.insert(storage).second) {
      return {context_, gradient.Alias()};
    }
    return CopyAs({context_, gradient}, gradient.dtype(), layout);
  }

  void Finish() {
    if (pass_.retain_graph) return;
    for (const std::shared_ptr<Node>& node : order_) {
      const bool propagated = states_[node.get()].propagated;
      node->is_spent |= propagated || node->selects;
      if (!propagated) continue;
      for (SavedTensor& output : node->outputs) output.Free();
      for (Node::Input& input : node->inputs) input.saved.Free();
    }
  }

 private:
  struct State {
    bool wanted = false;  // Whether a target is at or behind this node.
    bool propagated = false;
    GradientSum gradient;
    std::vector<GradientSum> selected;  // For a joint node, the gradient of each output.
  };

  bool IsTarget(const Node& node) const {
    return targets_.empty() ? node.is_leaf() || node.sink.Lock() : targets_.contains(&node);
  }

  absl::Status Seed(size_t index) {
    const Expr& output = pass_.outputs[index];
    const Override<VmapDims> all(context_.vmap_dims, open_);
    if (!RequiresGrad(output.tensor())) {
      return Invalid("output ", index,
                     " does not require grad, so there is no graph to go through");
    }
    if (pass_.seeds.empty() && output.numel() != 1) {
      return Invalid("an output of shape ", Show(output.shape()),
                     " is not a scalar, so its gradient must be given");
    }
    if (pass_.seeds.empty() && IsComplex(output.dtype()))
      return Invalid("output ", index, " is complex, so its gradient must be given");
    const Expr seed = pass_.seeds.empty() ? FullLike(output, 1) : pass_.seeds[index];
    TD_PROPAGATE(seed);
    if (seed.shape() != output.shape()) {
      return Invalid("output ", index, " has shape ", Show(output.shape()),
                     " and its gradient has ", Show(seed.shape()));
    }
    TD_RETURN_IF_ERROR(CheckSameDevice({output, seed}));
    const std::shared_ptr<Node>& node = NodeOf(output.tensor());
    Discover(node);
    return states_[node.get()].gradient.Add(
        Cast(seed->vmap_dims().size() < open_.size() ? Clone(seed) : seed, output.dtype()));
  }

  // Appends the nodes behind `root` to the order, each after its inputs.
  void Discover(const std::shared_ptr<Node>& root) {
    std::vector<std::pair<const std::shared_ptr<Node>*, size_t>> stack;
    auto enter = [&](const std::shared_ptr<Node>& node) {
      if (node && states_.try_emplace(node.get()).second) stack.emplace_back(&node, 0);
    };
    enter(root);
    while (!stack.empty()) {
      const std::shared_ptr<Node>& node = *stack.back().first;
      if (const size_t next = stack.back().second++; next < node->inputs.size()) {
        enter(node->inputs[next].node);
        continue;
      }
      bool wanted = IsTarget(*node);
      for (const Node::Input& input : node->inputs) wanted |= IsWanted(input);
      states_[node.get()].wanted = wanted;
      order_.push_back(node);
      stack.pop_back();
    }
  }

  bool IsWanted(const Node::Input& input) { return input.node && states_[input.node.get()].wanted; }

  absl::Status Propagate(const std::shared_ptr<Node>& node) {
    absl::InlinedVector<int, 4> wanted;
    for (int i = 0; i < std::ssize(node->inputs); ++i) {
      if (IsWanted(node->inputs[i])) wanted.push_back(i);
    }
    State& state = states_[node.get()];
    TD_RETURN_IF_ERROR(state.gradient.Settle());
    if (wanted.empty()) return absl::OkStatus();
    GradientSum gradient =
        IsTarget(*node) ? state.gradient.Shared() : std::exchange(state.gradient, {});
    if (node->selects) {
      const Node& joint = *node->inputs[0].node;
      std::vector<GradientSum>& selected = states_[&joint].selected;
      selected.resize(joint.outputs.size());
      return selected[*node->selects].Add({context_, gradient.total()});
    }

    state.propagated = true;
    const Saved saved(context_, node);
    for (const int i : wanted) TD_RETURN_IF_ERROR(saved.Check(i));
    const Override<std::string_view> derived(context_.origin.derived, node->op);
    const Override<VmapDims> batch(context_.vmap_dims, {});
    absl::InlinedVector<std::optional<Expr>, 1> grads;
    auto add = [&](const Tensor& grad) {
      grads.push_back(grad ? std::optional(Expr(context_, grad)) : std::nullopt);
      if (grad && !grad.vmap_dims().empty())
        context_.vmap_dims = Joined(context_.vmap_dims, grad.vmap_dims());
    };
    if (gradient.total()) add(gradient.total());
    for (const GradientSum& selected : std::exchange(state.selected, {})) add(selected.total());
    return node->rule->PullbackAll(saved, grads, wanted, [&](int i, Share share) {
      const Override<VmapDims> own(context_.vmap_dims, context_.vmap_dims);
      const Node::Input& input = node->inputs[i];
      if (Patch* patch = std::get_if<Patch>(&share))
        return Deposit(std::move(*patch), gradient, input);
      return Deposit(std::get<Expr>(std::move(share)), input);
    });
  }

  absl::Status Deposit(Expr share, const Node::Input& input) {
    return states_[input.node.get()].gradient.Add(SumToInput(std::move(share), input));
  }

  // A patch that needs summing or casting is made apart, and then deposited as any other share.
  absl::Status Deposit(Patch patch, GradientSum& of_output, const Node::Input& input) {
    const bool of_zeros = patch.of == Patch::Of::kZeros;
    const bool fits =
        patch.grad.dtype() == input.dtype && (of_zeros || patch.grad.shape() == input.shape) &&
        std::ranges::none_of(patch.grad->vmap_dims(),
                             [&](const VmapLevel& level) { return IsSummed(level, input); });
    GradientSum apart;
    GradientSum& sum = fits ? states_[input.node.get()].gradient : apart;
    TD_RETURN_IF_ERROR(of_zeros ? sum.Add(std::move(patch), input.shape)
                                : sum.Add(patch, std::move(of_output)));
    if (fits) return absl::OkStatus();
    TD_RETURN_IF_ERROR(apart.Settle());
    return Deposit(Expr(context_, apart.total()), input);
  }

  // An input that all examples of a finished vmap shared gets the sum of their gradients.
  bool IsSummed(const VmapLevel& level, const Node::Input& input) const {
    return Find(input.vmap_dims, level) == nullptr && Find(open_, level) == nullptr;
  }

  Expr SumToInput(Expr share, const Node::Input& input) {
    TD_PROPAGATE(share);
    for (const VmapLevel& level : VmapDims(share->vmap_dims())) {
      if (IsSummed(level, input)) share = SumOverLevel(share, level);
      TD_PROPAGATE(share);
    }
    context_.vmap_dims = share->vmap_dims();
    return Cast(SumTo(share, input.shape), input.dtype);
  }

  const BackwardPass& pass_;
  Context& context_;
  const Override<bool> mode_;
  const uint64_t first_serial_;
  VmapDims
      open_;  // The vmaps that this pass is inside. Each of their examples has its own gradients.
  absl::flat_hash_set<const Node*> targets_;
  absl::flat_hash_map<const Node*, State> states_;
  std::vector<std::shared_ptr<Node>> order_;
  absl::flat_hash_set<const Storage*> owned_;
};

absl::Status CheckCounts(const BackwardPass& pass) {
  if (pass.outputs.empty()) return WrongValue("there are no outputs to differentiate");
  if (!pass.seeds.empty() && pass.seeds.size() != pass.outputs.size()) {
    return Invalid("there are ", pass.outputs.size(), " outputs and ", pass.seeds.size(),
                   " gradients");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AccumulateGradients(const BackwardPass& pass, const std::vector<Expr>& inputs) {
  TD_RETURN_IF_ERROR(CheckCounts(pass));
  if (!pass.outputs[0].context().vmap_dims.empty())
    return Invalid("cannot add to .grad inside vmap; use the grad transform");
  Traversal traversal(pass);
  TD_RETURN_IF_ERROR(traversal.Run(inputs));

  // All that can fail comes first, and all new values are read before any is written.
  std::vector<std::pair<Tensor, Expr>> updates;
  absl::flat_hash_set<const History*> seen;
  for (const Expr& sink : inputs.empty() ? traversal.Sinks() : inputs) {
    const Tensor gradient = traversal.GradientOf(sink), &earlier = sink->history().grad;
    if (!gradient || !gradient.vmap_dims().empty() || !seen.insert(&sink->history()).second)
      continue;
    Context& context = sink.context();
    updates.emplace_back(sink.tensor(), earlier ? Expr(context, earlier) + Expr(context, gradient)
                                                : traversal.Own(gradient, sink));
    TD_PROPAGATE(updates.back().second);
  }
  // A gradient that lacks a part must not pass for a whole one.
  const Override<uint64_t> poisons(pass.outputs[0].context().preserved_below, 0);
  for (const auto& [sink, total] : updates) {
    Tensor& grad = sink.history().grad;
    if (grad && !pass.create_graph) {
      Overwrite({total.context(), grad}, total);
    } else {
      grad = total.tensor();
    }
  }
  traversal.Finish();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> ComputeGradients(const BackwardPass& pass,
                                                     const std::vector<Expr>& inputs,
                                                     bool allow_unused) {
  TD_RETURN_IF_ERROR(CheckCounts(pass));
  if (inputs.empty()) return WrongValue("there are no inputs to differentiate by");
  Traversal traversal(pass);
  TD_RETURN_IF_ERROR(traversal.Run(inputs));
  std::vector<Tensor> results(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Tensor gradient = traversal.GradientOf(inputs[i])) {
      const Expr owned = traversal.Own(gradient, inputs[i]);
      TD_PROPAGATE(owned);
      results[i] = owned.tensor();
    } else if (!allow_unused) {
      return Invalid("input ", i,
                     " was not used in the graph; pass allow_unused=True to get None for it");
    }
  }
  traversal.Finish();
  return results;
}

}  // namespace tensord
