#include "core/ops/tuned.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/autograd/tape.h"
#include "core/ops/copy/assign.h"
#include "core/ops/launcher.h"

namespace tensord {
namespace {

std::shared_ptr<const KernelPlan> PlanFor(const TunedOp& op, absl::Span<const MaybeTensor> inputs,
                                          absl::Span<const Region> outputs) {
  Task task;
  for (const MaybeTensor& input : inputs) {
    if (input && (!input->ok() || input->numel() == 0 || !(*input)->vmap_dims().empty() ||
                  &(*input)->device() != &(*inputs[0])->device()))
      return nullptr;
    task.inputs.push_back({input ? (*input)->region() : AbsentRegion()});
  }
  for (const Region& output : outputs) {
    if (output.layout.numel() == 0) return nullptr;
    task.outputs.push_back({output});
  }
  return inputs[0]->context().vmap_dims.empty() ? (*inputs[0])->device().PlanFor(op, task)
                                                : nullptr;
}

}  // namespace

std::optional<Exprs> RunTuned(const TunedOp& op, absl::Span<const MaybeTensor> inputs,
                              absl::Span<const Region> outputs) {
  std::shared_ptr<const KernelPlan> plan = PlanFor(op, inputs, outputs);
  if (!plan) return std::nullopt;
  const Expr& first = *inputs[0];
  Exprs results;
  for (const auto& [dtype, layout] : outputs) {
    results.push_back(Allocate(first.context(), first->device(), dtype, layout));
    if (!results.back().ok()) return Exprs(outputs.size(), results.back());
  }
  Launcher launcher(results[0]);
  for (size_t i = 1; i < results.size(); ++i) launcher.Write(results[i]);
  for (const MaybeTensor& input : inputs) {
    if (input) {
      launcher.Read(input->tensor(), (*input)->layout());
    } else {
      launcher.ReadNothing();
    }
  }
  const absl::Status launched = launcher.RunPlan(std::move(plan));
  return launched.ok() ? results : Exprs(outputs.size(), launched);
}

Expr WithAdjacentRows(const Expr& x) {
  return !x.ok() || x.rank() == 0 || x->layout().strides.back() == 1 ? x : Packed(x);
}

Expr Snapshot(const Expr& x, absl::Span<const MaybeTensor> operands) {
  const bool is_recorded = x.context().grad_enabled && std::ranges::any_of(operands, [](auto& y) {
                             return y && RequiresGrad(y->tensor());
                           });
  return is_recorded ? Clone(x) : x;
}

}  // namespace tensord
