#include "core/ops/copy/placement.h"

#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"

namespace tensord {
namespace {

class TransferPrimitive final : public Primitive {
 public:
  TransferPrimitive(Device& from, Device& to) : from_(from), to_(to) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr& x = inputs[0];
    const Layout layout = DenseLayoutLike(x.shape(), {&x->layout()});
    // What travels is one run of bytes, so a tensor with gaps or repeats is packed first.
    const Expr source = x->layout().IsDense() && context.vmap_dims.empty()
                            ? x
                            : CopyAs(Detached(x), x.dtype(), layout);
    TD_PROPAGATE(source);
    Expr output = Allocate(context, to_, x.dtype(), layout);
    TD_PROPAGATE(output);
    Launcher launcher(output, {{x.numel()}, {1}});
    launcher.Read(source.tensor(), {{x.numel()}, {1}, source->layout().offset});
    launcher.Run(TransferKernel{&from_, &to_});
    return output;
  }

  Expr Pullback(const Saved& /*saved*/, const Expr& grad, int /*input*/) const override {
    return ToDevice(grad, from_);
  }

 private:
  Device& from_;
  Device& to_;
};

Expr To(const Expr& x, MaybeDevice device, MaybeDType dtype, bool copy) {
  Expr result = ToDevice(Cast(x, dtype.value_or(x.dtype())), *device.value_or(&x->device()));
  return copy && result.ok() && result->Is(x.tensor()) ? Clone(x) : result;
}

Expr Clock(Context& context, MaybeDevice device) {
  Expr output = Blank(context, {}, DType::kInt64, device);
  if (output.ok()) Launcher(output).Run(ClockKernel{});
  return output;
}

absl::Status SetMatmulPrecision(Context& context, std::string_view precision) {
  if (precision != "highest" && precision != "high" && precision != "medium") {
    return Invalid("the precision must be 'highest', 'high' or 'medium'");
  }
  context.allow_tf32 = precision != "highest";
  return absl::OkStatus();
}

}  // namespace

Expr ToDevice(const Expr& x, Device& device) {
  if (!x.ok() || x->is_number() || &x->device() == &device) return x;
  return Apply(TransferPrimitive(x->device(), device), {x});
}

Device& LeadingDevice(const Context& context, Inputs inputs) {
  for (const Expr& input : inputs) {
    if (!input->is_number() && !input->device().is_host()) return input->device();
  }
  return *context.scheduler.devices()[0];
}

Expr MoveImplicitly(const Expr& x, Device& device) {
  return x.ok() && !x->is_number() && x->device().is_host() ? ToDevice(x, device) : x;
}

absl::Status CheckSameDevice(Inputs inputs) {
  const Device* common = nullptr;
  for (const Expr& input : inputs) {
    if (input->is_number()) continue;
    if (common != nullptr && common != &input->device()) {
      return Invalid("expected all tensors to be on one device, but found ", common->name(),
                     " and ", input->device().name(), "; move one with to()");
    }
    common = &input->device();
  }
  return absl::OkStatus();
}

void AddPlacementOps(OpList& ops) {
  // clang-format off
  ops.Add("to(input, device=None, dtype=None, copy=False)", &To, "The tensor on a device and with a dtype, copied only if need be.").HasEffect();
  ops.Add("clock(device=None)", &Clock, "The device's time in nanoseconds, once the work before this is done.").HasEffect();
  ops.Add("set_float32_matmul_precision(precision)", &SetMatmulPrecision, "With other than 'highest', a GPU may multiply float32 matrices in TF32.").UsesState();
  // clang-format on
}

}  // namespace tensord
