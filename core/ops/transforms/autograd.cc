// The ops by which a client drives autograd.
#include <optional>
#include <utility>
#include <vector>

#include "core/autograd/tape.h"
#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/creation/creation.h"
#include "core/ops/families.h"
#include "core/ops/shape/view.h"
#include "core/ops/transforms/backward.h"

namespace tensord {
namespace {

using List = std::vector<Expr>;

BackwardPass PassOf(const List& outputs, const std::optional<List>& seeds,
                    std::optional<bool> retain_graph, bool create_graph) {
  return {outputs, seeds.value_or(List{}), retain_graph.value_or(create_graph), create_graph};
}

absl::Status Backward(const List& outputs, const std::optional<List>& seeds,
                      std::optional<bool> retain_graph, bool create_graph,
                      const std::optional<List>& inputs) {
  if (inputs && inputs->empty()) return Invalid("inputs cannot be empty; pass None for all leaves");
  return AccumulateGradients(PassOf(outputs, seeds, retain_graph, create_graph),
                             inputs.value_or(List{}));
}

absl::StatusOr<Results> Grad(const List& outputs, const List& inputs,
                             const std::optional<List>& seeds, std::optional<bool> retain_graph,
                             bool create_graph, bool allow_unused) {
  TD_ASSIGN(
      const std::vector<Tensor> gradients,
      ComputeGradients(PassOf(outputs, seeds, retain_graph, create_graph), inputs, allow_unused));
  return Results(gradients.begin(), gradients.end());
}

// Unlike with Grad, what the results are follows from the signature, so a client need never ask.
ExprsOr Pullback(const List& outputs, const List& inputs, const List& cotangents,
                 bool create_graph) {
  if (cotangents.size() != outputs.size())
    return Invalid("there are ", outputs.size(), " outputs and ", cotangents.size(), " cotangents");
  BackwardPass pass = {.retain_graph = true, .create_graph = create_graph};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!RequiresGrad(outputs[i].tensor())) continue;
    pass.outputs.push_back(outputs[i]);
    pass.seeds.push_back(cotangents[i]);
  }
  std::vector<Tensor> found(inputs.size());
  if (!pass.outputs.empty()) {
    TD_ASSIGN(found, ComputeGradients(pass, inputs, /*allow_unused=*/true));
  }
  Exprs results;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Context& context = inputs[i].context();
    const Override<bool> recording(context.grad_enabled, create_graph);
    Expr gradient = found[i] ? Expr(context, found[i]) : FullLike(inputs[i], 0);
    TD_PROPAGATE(gradient);
    if (create_graph && !RequiresGrad(gradient.tensor())) {
      gradient = WithDerivative(
          {inputs[i]}, [&] { return gradient; }, kNothing,
          [](const Saved&, const Expr& grad, int) { return FullLike(grad, 0); });
    }
    results.push_back(gradient);
  }
  return results;
}

// An alias with the same node. Storing this as a `grad` avoids a reference cycle when a client sets
// a tensor as its own grad.
Tensor GradAlias(const Tensor& tensor) {
  if (!tensor) return tensor;
  Tensor twin = tensor.Alias();
  if (RequiresGrad(tensor)) twin.history().node = NodeOf(tensor);
  return twin;
}

absl::StatusOr<Results> GetGrad(const Expr& x) { return Results{GradAlias(x->history().grad)}; }

absl::Status SetGrad(const Expr& x, const std::optional<Expr>& grad) {
  if (grad && (grad->shape() != x.shape() || grad->dtype() != x.dtype())) {
    return Invalid("a ", x.dtype(), " tensor of shape ", Show(x.shape()), " cannot have a ",
                   grad->dtype(), " grad of shape ", Show(grad->shape()));
  }
  if (grad && (*grad)->layout().OverlapsItself()) {
    return Invalid("the elements of a grad must not share memory; clone it first");
  }
  if (grad && (*grad)->storage()->read_only())
    return Invalid("a resident tensor is read-only, and so cannot be a grad; clone it first");
  if (grad) TD_RETURN_IF_ERROR(CheckSameDevice({x, *grad}));
  if (!x.context().vmap_dims.empty())
    return Invalid("inside vmap, a tensor cannot be given a grad");
  x->history().grad = grad ? GradAlias(grad->tensor()) : Tensor();
  return absl::OkStatus();
}

Expr RequireGrad(const Expr& x, bool required) {
  TD_RETURN_IF_ERROR(SetRequiresGrad(x.tensor(), required));
  return x;
}

absl::Status RetainGrad(const Expr& x) {
  if (!RequiresGrad(x.tensor())) return Invalid("this tensor does not require grad");
  NodeOf(x.tensor())->sink = Tensor::Weak(x.tensor());
  return absl::OkStatus();
}

}  // namespace

void AddAutogradOps(OpList& ops) {
  // clang-format off
  ops.Add("requires_grad_(input, requires_grad=True)", &RequireGrad, "Sets whether gradients flow to this leaf.").InPlace().UsesState();
  ops.Add("detach(input)", &Detached, "The same elements, cut off from autograd.").View().HasEffect();
  ops.Add("backward(tensors, grad_tensors=None, retain_graph=None, create_graph=False, inputs=None)", &Backward, "Adds the gradients of the tensors to the grad of each leaf.").RunsBackward().FreesGraph();
  ops.Add("grad(outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, allow_unused=False)", &Grad, "Returns the gradient of the outputs by each input.").RunsBackward().FreesGraph();
  ops.Add("pullback(outputs, inputs, cotangents, create_graph=False) -> *", &Pullback, "Like grad, with zeros for unused inputs. The graph is kept.").RunsBackward();
  ops.Add("get_grad(input)", &GetGrad, "The tensor's accumulated gradient, or None.").UsesState();
  ops.Add("set_grad(input, grad)", &SetGrad, "Replaces the accumulated gradient, or drops it.").UsesState();
  ops.Add("retain_grad(input)", &RetainGrad, "Makes a computed tensor keep its gradient, as a leaf does.").UsesState();
  // clang-format on
}

}  // namespace tensord
