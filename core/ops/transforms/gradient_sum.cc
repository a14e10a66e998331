#include "core/ops/transforms/gradient_sum.h"

#include <utility>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/launcher.h"

namespace tensord {

absl::Status GradientSum::Add(const Expr& share) {
  TD_PROPAGATE(share);
  if (!total_) {
    total_ = share.tensor();
    return absl::OkStatus();
  }
  Context& context = share.context();
  const Override<VmapDims> both(context.vmap_dims, Joined(share->vmap_dims(), total_.vmap_dims()));
  const Expr sum = Expr(context, total_) + share;
  TD_PROPAGATE(sum);
  total_ = sum.tensor();
  is_exclusive_ = true;
  return absl::OkStatus();
}

absl::Status GradientSum::Add(Patch patch, const Dims& shape) {
  waiting_elements_ += patch.grad.numel();
  const std::string_view op = patch.grad.context().origin.derived;
  waiting_.push_back({std::move(patch), shape, op});
  return total_ || waiting_elements_ >= Numel(shape) ? Settle() : absl::OkStatus();
}

absl::Status GradientSum::Add(const Patch& patch, GradientSum settled) {
  if (patch.edit) TD_RETURN_IF_ERROR(settled.Edit(patch, patch.grad.shape()));
  if (!total_) is_exclusive_ = settled.is_exclusive_;
  return Add(Expr(patch.grad.context(), settled.total_));
}

absl::Status GradientSum::Settle() {
  for (const auto& [patch, shape, op] : std::exchange(waiting_, {})) {
    const Override<std::string_view> derived(patch.grad.context().origin.derived, op);
    TD_RETURN_IF_ERROR(Edit(patch, shape));
  }
  return absl::OkStatus();
}

GradientSum GradientSum::Shared() {
  is_exclusive_ = false;
  return *this;
}

absl::Status GradientSum::Edit(const Patch& patch, const Dims& shape) {
  Context& context = patch.grad.context();
  const Override<VmapDims> both(context.vmap_dims, patch.grad->vmap_dims());
  if (total_) context.vmap_dims = Joined(context.vmap_dims, total_.vmap_dims());
  if (!is_exclusive_ || total_.vmap_dims().size() < context.vmap_dims.size() ||
      (patch.layout && total_.layout() != *patch.layout)) {
    const Layout layout = patch.layout ? *patch.layout
                          : total_     ? DenseLayoutLike(shape, {&total_.layout()})
                                       : ContiguousLayout(shape);
    const DType dtype = patch.grad.dtype();
    const Expr own = total_ ? CopyAs({context, total_}, dtype, layout)
                            : Allocate(context, patch.grad->device(), dtype, layout);
    TD_PROPAGATE(own);
    if (!total_) Overwrite(own, 0);
    total_ = own.tensor();
    is_exclusive_ = true;
  }
  return patch.edit({context, total_}).status();
}

}  // namespace tensord
