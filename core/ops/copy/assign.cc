#include "core/ops/copy/assign.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/dependence.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/shape/restride.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

class CopyPrimitive final : public Primitive {
 public:
  CopyPrimitive(DType dtype, Layout layout) : dtype_(dtype), layout_(std::move(layout)) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    Expr copy = Allocate(context, inputs[0]->device(), dtype_, layout_);
    if (copy.ok()) CopyInto(copy, layout_, inputs[0].tensor());
    return copy;
  }

  Expr Pullback(const Saved& /*saved*/, const Expr& grad, int /*input*/) const override {
    return grad;
  }

 private:
  DType dtype_;
  Layout layout_;
};

// Its inputs are the value and the base as it was. Its output is the base with the value in
// `region`.
class AssignRule final : public BackwardRule {
 public:
  AssignRule(Region base, Region region) : base_(std::move(base)), region_(std::move(region)) {}

  absl::Status PullbackAll(const Saved& /*saved*/, Cotangents grads, absl::Span<const int> wanted,
                           Deliver deliver) const override {
    const Expr& grad = *grads[0];
    const bool wants_value = wanted.front() == 0, wants_base = wanted.back() == 1;
    if (region_ == base_) {
      if (wants_base) TD_RETURN_IF_ERROR(deliver(1, FullLike(grad, 0)));
      return wants_value ? deliver(0, Patch{Patch::Of::kGrad, grad}) : absl::OkStatus();
    }
    if (wants_value) {
      const Expr part = Restride(grad, base_, region_);
      TD_RETURN_IF_ERROR(deliver(0, wants_base ? Clone(part) : part));
    }
    return wants_base ? deliver(1, ZeroRegion(grad, base_, region_)) : absl::OkStatus();
  }

 private:
  Region base_, region_;
};

// `derived` says that `value` was computed from all of `destination`.
Expr Write(const Expr& destination, const Expr& value, bool derived) {
  Context& context = destination.context();
  const Tensor& root = RootOf(destination.tensor());
  const Region region = destination->region();
  const bool shares = value->storage() == destination->storage();
  const bool in_place =
      shares && value->region() == region && value->vmap_dims() == destination->vmap_dims();
  const Expr source =
      shares && !in_place &&
              (!context.vmap_dims.empty() || RangesIntersect(value->region(), region))
          ? Packed(value)
          : value;
  TD_PROPAGATE(source);

  const Expr base(context, root);
  if (ShouldRecord(context, base, {value, base})) {
    if (root.layout().OverlapsItself()) {
      return Invalid("cannot record a write to a view of a tensor whose elements share memory");
    }
    // If the write replaces the whole base with a value derived from it, the gradient reaches the
    // old history through that value alone.
    const bool replaced = derived && region == root.region() && RequiresGrad(value.tensor());
    const Expr inputs[] = {value, base};
    TD_ASSIGN(std::shared_ptr<Node> node,
              Record(std::make_shared<AssignRule>(root.region(), region),
                     Inputs(inputs, replaced ? 1 : 2), {base}));
    Rebase(root, std::move(node));
  }
  if (in_place) {
    destination->storage()->BumpVersion();
  } else {
    Overwrite(destination, source);
  }
  return destination;
}

Expr Fill(const Expr& x, const Expr& value) {
  TD_RETURN_IF_ERROR(CheckFillValue(value));
  return Assign(x, value);
}

Expr Zero(const Expr& x) { return Assign(x, 0); }

}  // namespace

Expr CopyAs(const Expr& x, DType dtype, Layout layout) {
  return Apply(CopyPrimitive(dtype, std::move(layout)), {x});
}

Expr Clone(const Expr& x) {
  TD_PROPAGATE(x);
  return CopyAs(x, x.dtype(), DenseLayoutLike(x.shape(), {&x->layout()}));
}

Expr Cast(const Expr& x, DType dtype) {
  if (!x.ok() || x.dtype() == dtype) return x;
  if (!x->is_number()) return CopyAs(x, dtype, DenseLayoutLike(x.shape(), {&x->layout()}));
  const Scalar number = x->number();
  const Scalar cast = IsComplex(dtype)        ? Scalar(number.As<Complex<double>>())
                      : IsFloat(dtype)        ? Scalar(number.As<double>())
                      : dtype == DType::kBool ? Scalar(number.As<uint8_t>() != 0)
                                              : Scalar(number.As<int64_t>());
  return x.has_context() ? Expr(x.context(), Tensor(cast)) : Expr(cast);
}

Expr Contiguous(const Expr& x) {
  if (!x.ok() || x->layout().IsContiguous()) return x;
  return CopyAs(x, x.dtype(), ContiguousLayout(x.shape()));
}

Expr Wide(const Expr& x) { return x.ok() ? Cast(x, Widened(x.dtype())) : x; }

Widener::Widener(const Expr& x)
    : is_shared_(ShouldRecord(x.context(), x, {x})), x_(is_shared_ ? Wide(x) : x) {}

Expr InFullPrecision(const Expr& x, absl::FunctionRef<Expr(const Expr&)> compute) {
  TD_PROPAGATE(x);
  const DType wide = Widened(x.dtype());
  return wide == x.dtype() ? compute(x) : Cast(compute(Cast(x, wide)), x.dtype());
}

Expr InFullPrecision(absl::Span<const Expr> operands,
                     absl::FunctionRef<Expr(absl::Span<const Expr>)> compute) {
  TD_ASSIGN(const Context* const context, ContextOf(operands));
  const DType dtype = ResultType(*context, operands);
  if (!IsFloat(dtype) || Widened(dtype) == dtype) return compute(operands);
  absl::InlinedVector<Expr, 3> wide;
  for (const Expr& x : operands) wide.push_back(Cast(x, Widened(dtype)));
  return Cast(compute(wide), dtype);
}

absl::Status CheckFloat(const Expr& x) {
  TD_PROPAGATE(x);
  return IsFloat(x.dtype()) ? absl::OkStatus()
                            : Invalid("needs a floating-point dtype, not ", x.dtype());
}

Expr AsInexact(const Expr& x) {
  return !x.ok() || IsInexact(x.dtype()) ? x : Cast(x, x.context().default_dtype);
}

Expr Detached(const Expr& x) {
  TD_PROPAGATE(x);
  return {x.context(), x->Alias()};
}

absl::Status CheckWritable(const Expr& destination) {
  TD_PROPAGATE(destination);
  if (destination->storage()->read_only())
    return Invalid("a resident tensor is read-only; change a clone of it");
  const Tensor& root = RootOf(destination.tensor());
  if (destination.context().grad_enabled && RequiresGrad(root) && IsLeaf(root)) {
    return Invalid(
        root.Is(destination.tensor()) ? "a leaf" : "a view of a leaf",
        " that requires grad cannot be changed in place; do it under no_grad(), or to a clone");
  }
  if (const VmapDims& vmap_dims = destination->vmap_dims();
      vmap_dims.size() < destination.context().vmap_dims.size() ||
      ExampleCount(vmap_dims) != destination->storage()->examples()) {
    return Invalid(
        "inside vmap, only a tensor that was computed from all that is mapped can be changed in "
        "place; use an op that is not in place, or x.at[...]");
  }
  if (destination->layout().OverlapsItself()) {
    return Invalid("cannot write to a tensor of shape ", Show(destination.shape()), " and strides ",
                   Show(destination->layout().strides),
                   ", whose elements share memory; clone it first");
  }
  return absl::OkStatus();
}

absl::Status CheckFillValue(const Expr& value) {
  if (value.rank() == 0) return absl::OkStatus();
  return Invalid("the value must be a number or a 0-d tensor, not ", Show(value.shape()));
}

Expr Assign(const Expr& destination, const Expr& value) {
  TD_RETURN_IF_ERROR(CheckWritable(destination));
  TD_PROPAGATE(value);
  if (!BroadcastsTo(value.shape(), destination.shape())) {
    return Invalid("cannot write a value of shape ", Show(value.shape()), " into shape ",
                   Show(destination.shape()));
  }
  if (value->is_number()) TD_RETURN_IF_ERROR(CheckHolds(destination.dtype(), value->number()));
  const Expr moved = ToDevice(value, destination->device());
  TD_PROPAGATE(moved);
  return Write(destination, moved, /*derived=*/false);
}

Expr AddInto(const Expr& destination, const Expr& value) {
  return Update(destination, [&] { return destination + value; });
}

Expr WithWritten(const Expr& base, const Expr& view, const Expr& value) {
  const Expr written = Assign(view, value);
  return written.ok() ? base : written;
}

absl::Status AssignAll(const Exprs& destinations, const Exprs& values) {
  for (size_t i = 0; i < destinations.size(); ++i) {
    TD_RETURN_IF_ERROR(CheckWritable(destinations[i]));
    TD_PROPAGATE(values[i]);
    TD_RETURN_IF_ERROR(CheckSameDevice({destinations[i], values[i]}));
  }
  for (size_t i = 0; i < destinations.size(); ++i)
    TD_RETURN_IF_ERROR(Assign(destinations[i], values[i]).status());
  return absl::OkStatus();
}

Expr Update(const Expr& destination, absl::FunctionRef<Expr()> compute) {
  TD_RETURN_IF_ERROR(CheckWritable(destination));
  const Override<const Storage*> doomed(destination.context().overwriting,
                                        destination->storage().get());
  const Expr value = compute();
  TD_PROPAGATE(value);
  if (value.shape() != destination.shape()) {
    return Invalid("a result of shape ", Show(value.shape()), " does not fit in shape ",
                   Show(destination.shape()));
  }
  if (KindOf(value.dtype()) > KindOf(destination.dtype())) {
    return Invalid("a ", value.dtype(), " result cannot be stored in a tensor of dtype ",
                   destination.dtype());
  }
  TD_RETURN_IF_ERROR(CheckSameDevice({destination, value}));
  return Write(destination, value, /*derived=*/true);
}

void Overwrite(const Expr& destination, const Expr& value) {
  Launcher launcher(destination);
  if (const Tensor& condition = destination.context().condition) launcher.After(condition);
  launcher.Load(value.tensor(), destination.dtype());
  launcher.Map();
  destination->storage()->BumpVersion();
}

Expr Conformed(const Expr& input, const Region& region, bool must_copy) {
  const auto& [dtype, layout] = region;
  if (!must_copy && input.dtype() == dtype && input->layout() == layout && layout.offset == 0 &&
      Covers(region, *input->storage()))
    return input;
  TD_RETURN_IF_ERROR(CheckLayout(layout, kMaxElements));
  if (layout.offset != 0 || !layout.IsDense())
    return Invalid("shape ", Show(layout.shape), " with strides ", Show(layout.strides),
                   " has gaps or overlaps");
  const Expr x =
      input.numel() == layout.numel() ? Reshape(input, layout.shape) : Expand(input, layout.shape);
  TD_PROPAGATE(x);
  bool suits = !must_copy && x.dtype() == dtype && x->layout().offset == 0 &&
               x->storage_size() == layout.numel();
  for (int d = 0; d < x.rank(); ++d)
    suits &= x.size(d) == 1 || x->layout().strides[d] == layout.strides[d];
  return suits ? AsStrided(x, layout) : CopyAs(x, dtype, layout);
}

namespace {

Expr Conform(const Expr& input, const Dims& size, const Dims& stride, DType dtype,
             const std::optional<Exprs>& apart_from) {
  if (size.size() != stride.size())
    return Invalid("shape ", Show(size), " cannot have strides ", Show(stride));
  const bool is_shared = apart_from && std::ranges::any_of(*apart_from, [&](const Expr& other) {
                           return other->storage() == input->storage();
                         });
  const Expr result = Conformed(input, {dtype, {size, stride}}, is_shared);
  return result.ok() && result->Is(input.tensor()) ? AsStrided(input, input->layout()) : result;
}

}  // namespace

void AddAssignmentOps(OpList& ops) {
  // clang-format off
  ops.Add("clone(input)", &Clone, "A copy, with its dimensions in the same order in memory.");
  ops.Add("contiguous(input)", &Contiguous, "The tensor itself if it is contiguous, or else a copy that is.");
  ops.Add("conform(input, size, stride, dtype, apart_from=None)", &Conform, "The elements with this dense layout and dtype, in a storage of no other listed tensor. It copies only if need be, and serves clients that compute layouts themselves.");
  ops.Add("depend_on(tensors)", &DependOn, "A 0-d 1 that holds the error if any of the tensors does, so that a write which uses it is then left out.");
  ops.Add("copy_(input, src: Operand)", &Assign, "Overwrites the tensor with src, broadcast and cast, from any device.").InPlace();
  ops.Add("fill_(input, value: Operand)", &Fill, "Sets every element to a value.").InPlace();
  ops.Add("zero_(input)", &Zero, "Sets every element to zero.").InPlace();
  // clang-format on
}

}  // namespace tensord
