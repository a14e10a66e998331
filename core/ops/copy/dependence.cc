#include "core/ops/copy/dependence.h"

#include <algorithm>

#include "core/ops/copy/placement.h"
#include "core/ops/creation/creation.h"
#include "core/ops/launcher.h"

namespace tensord {
namespace {

// A GPU kernel has few parameters.
constexpr size_t kInputsPerLaunch = 20;

}  // namespace

Expr DependOn(const Exprs& tensors) {
  if (tensors.empty()) return Invalid("there must be a tensor");
  Context& context = tensors[0].context();
  Device& device = tensors[0]->device();
  const Override<bool> off_tape(context.grad_enabled, false);
  Exprs partial;
  for (size_t first = 0; first < tensors.size(); first += kInputsPerLaunch) {
    const Expr& one = partial.emplace_back(Blank(context, {}, DType::kInt64, &device));
    TD_PROPAGATE(one);
    Launcher launcher(one);
    for (size_t i = first; i < std::min(first + kInputsPerLaunch, tensors.size()); ++i) {
      const Expr& x = tensors[i];
      if (x.numel() == 0) continue;
      const Expr near = &x->device() == &device ? x : ToDevice(DependOn({x}), device);
      TD_PROPAGATE(near);
      launcher.After(near.tensor());
    }
    launcher.program().Constant(1, DType::kInt64);
    launcher.Map();
  }
  return partial.size() == 1 ? partial[0] : DependOn(partial);
}

}  // namespace tensord
