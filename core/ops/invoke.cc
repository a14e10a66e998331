#include "core/ops/invoke.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/autograd/tape.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/shape/view.h"
#include "core/ops/transforms/backward.h"

namespace tensord {
namespace {

// Each offset selects a stream of its own, as Philox's streams under two keys are independent.
Generator GeneratorFor(const RandomState& state) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return {.seed = static_cast<int64_t>(state.seed ^ state.offset * kGoldenRatio)};
}

absl::StatusOr<Results> VectorJacobianProduct(Context& context, const Op& op,
                                              absl::Span<Argument> arguments) {
  if (op.in_place || op.runs_backward || op.runs_program)
    return Invalid("this op cannot be called for its derivative");
  Exprs leaves, cotangents;
  for (auto& [name, value, role] : arguments) {
    Tensor* tensor = std::get_if<Tensor>(&value);
    if (role != Role::kCotangent && !cotangents.empty())
      return Invalid("cotangents must come last");
    if (role == Role::kPlain) continue;
    if (tensor == nullptr) return WrongType("an argument with a role must be a tensor");
    if (!tensor->vmap_dims().empty()) return Invalid("an argument inside vmap can have no role");
    *tensor = tensor->Alias();
    if (role == Role::kDifferentiated) TD_RETURN_IF_ERROR(SetRequiresGrad(*tensor, true));
    (role == Role::kCotangent ? cotangents : leaves).emplace_back(context, *tensor);
  }

  const Override<bool> on_tape(context.grad_enabled, true);
  TD_ASSIGN(const Results outputs,
            Call(context, op, arguments.first(arguments.size() - cotangents.size())));
  if (cotangents.size() > outputs.size())
    return Invalid("there are ", outputs.size(), " results and ", cotangents.size(), " cotangents");
  BackwardPass pass;
  for (size_t i = 0; i < cotangents.size(); ++i) {
    if (!outputs[i] || !RequiresGrad(outputs[i])) continue;
    pass.outputs.emplace_back(context, outputs[i]);
    pass.seeds.push_back(Reshape(cotangents[i], outputs[i].shape()));
    TD_PROPAGATE(pass.seeds.back());
  }
  context.grad_enabled = false;
  std::vector<Tensor> found(leaves.size());
  if (!pass.outputs.empty()) {
    TD_ASSIGN(found, ComputeGradients(pass, leaves, /*allow_unused=*/true));
  }
  Exprs gradients;
  for (size_t i = 0; i < leaves.size(); ++i)
    gradients.push_back(found[i] ? Expr(context, found[i]) : FullLike(leaves[i], 0));
  return Collect(gradients);
}

absl::StatusOr<Results> Run(Context& context, const Op& op, absl::Span<Argument> arguments,
                            const CallOptions& options) try {
  const uint64_t first_new = context.scheduler.next_serial();
  const bool is_plain =
      std::ranges::all_of(arguments, [](const Argument& x) { return x.role == Role::kPlain; });
  TD_ASSIGN(Results results, is_plain ? Call(context, op, arguments)
                                      : VectorJacobianProduct(context, op, arguments));
  for (size_t i = 0; i < std::min(results.size(), options.layouts.size()); ++i) {
    if (!results[i] || !options.layouts[i]) continue;
    if (!results[i].vmap_dims().empty())
      return Invalid("a result inside vmap can be given no layout");
    const bool is_shared = results[i].storage()->serial() < first_new;
    const Expr result = Conformed({context, results[i]}, *options.layouts[i], is_shared);
    TD_PROPAGATE(result);
    results[i] = result.tensor();
  }
  return results;
} catch (const Expr::Unchecked& unchecked) {
  return unchecked.error;
}

}  // namespace

absl::StatusOr<Tensor> ViewOfStorage(const Tensor& base, Region region) {
  if (!base.vmap_dims().empty()) return Invalid("a tensor inside vmap cannot be given as a view");
  if (region.dtype == base.dtype() && region.layout == base.layout() && !RequiresGrad(base))
    return base;
  TD_RETURN_IF_ERROR(CheckLayout(region.layout, base.storage()->bytes() / SizeOf(region.dtype)));
  return Tensor(base.storage(), region.dtype, std::move(region.layout));
}

absl::StatusOr<Results> Invoke(Context& context, const Op& op, absl::Span<Argument> arguments,
                               const CallOptions& options) {
  std::optional<Override<std::optional<RandomState>>> state;
  std::optional<Override<Generator>> generator;
  if (options.random_state) {
    RandomState own = *options.random_state;
    if (const auto& caller = context.random_state)
      own = {caller->seed, caller->offset + own.offset};
    state.emplace(context.random_state, own);
    generator.emplace(context.generator, GeneratorFor(own));
  }
  context.origin.op = op.name;
  const uint64_t mark = context.scheduler.submitted();
  absl::StatusOr<Results> results = Run(context, op, arguments, options);
  if (results.ok()) return results;
  // What the op has written in place is known to the tape, and so stays.
  if (!op.in_place && !op.has_effect && !op.runs_program) context.scheduler.Withdraw(mark);
  return Blame(results.status(), context.origin);
}

}  // namespace tensord
