#include "core/ops/transforms/vmap.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/families.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

Expr Reveal(const Expr& x, const VmapLevel& level);

// These two only relabel. They are not views to autograd, so nothing may be written through them.
Expr Relabeled(const Expr& x, Layout layout, VmapDims vmap_dims) {
  return {x.context(), Tensor(x->storage(), x.dtype(), std::move(layout), std::move(vmap_dims))};
}

// Makes the first dimension a hidden one.
Expr Hide(const Expr& x, const VmapLevel& level) {
  auto hide = [&]() -> Expr {
    Layout layout = x->layout();
    const VmapDims vmap_dims =
        Joined(x->vmap_dims(), {{level.id, level.size, layout.strides[0] * SizeOf(x.dtype())}});
    layout.shape.erase(layout.shape.begin());
    layout.strides.erase(layout.strides.begin());
    return Relabeled(x, std::move(layout), vmap_dims);
  };
  return WithDerivative(
      {x}, hide, kNothing,
      [=](const Saved& /*saved*/, const Expr& grad, int /*input*/) { return Reveal(grad, level); });
}

// The reverse. A tensor that lacks the level is the same for each example.
Expr Reveal(const Expr& x, const VmapLevel& level) {
  auto reveal = [&]() -> Expr {
    Layout layout = x->layout();
    const VmapLevel* own = Find(x->vmap_dims(), level);
    layout.shape.insert(layout.shape.begin(), level.size);
    layout.strides.insert(layout.strides.begin(),
                          own != nullptr ? own->stride / SizeOf(x.dtype()) : 0);
    VmapDims vmap_dims = x->vmap_dims();
    std::erase_if(vmap_dims, [&](const VmapLevel& other) { return other.id == level.id; });
    TD_RETURN_IF_ERROR(CheckShape(WithVmapDims(layout, x.dtype(), vmap_dims, vmap_dims).shape));
    return Relabeled(x, std::move(layout), std::move(vmap_dims));
  };
  return WithDerivative(
      {x}, reveal, kNothing,
      [=](const Saved& /*saved*/, const Expr& grad, int /*input*/) { return Hide(grad, level); });
}

// A level has no handle of its own. The tensor of its examples' indices stands for it.
Expr NewLevel(Context& context, int64_t size) {
  if (size <= 0) return WrongValue("cannot map over ", size, " examples");
  return Hide(Iota(Blank(context, {0}, DType::kInt64, {}), size), {++context.levels_made, size});
}

absl::StatusOr<VmapLevel> LevelOf(const Expr& indices) {
  if (indices->vmap_dims().size() != 1) return Invalid("the level must be a result of vmap_level");
  return indices->vmap_dims()[0];
}

Expr BatchOp(const Expr& x, int64_t dim, const Expr& indices) {
  TD_ASSIGN(const VmapLevel level, LevelOf(indices));
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (x.rank() == 0 || x.size(d) != level.size || Find(x->vmap_dims(), level) != nullptr)
    return WrongValue("dimension ", dim, " of shape ", Show(x.shape()), " does not hold ",
                      level.size, " examples");
  return Hide(MoveDim(x, d, 0), level);
}

// This copies, because the stride of the hidden dimension is not part of a client's signature.
Expr UnbatchOp(const Expr& x, std::optional<int64_t> dim, const Expr& indices) {
  TD_ASSIGN(const VmapLevel level, LevelOf(indices));
  if (!dim)
    return Find(x->vmap_dims(), level) == nullptr
               ? x
               : WrongValue("out_axes is None for a result that differs between the examples");
  const Expr stacked = Reveal(x, level);
  TD_PROPAGATE(stacked);
  const Override<VmapDims> outside(x.context().vmap_dims, stacked->vmap_dims());
  return MoveDim(CopyAs(stacked, x.dtype(), ContiguousLayout(stacked.shape())), 0, *dim);
}

}  // namespace

Expr SumOverLevel(const Expr& x, const VmapLevel& level) {
  const Expr stacked = Reveal(x, level);
  TD_PROPAGATE(stacked);
  const Override<VmapDims> outside(x.context().vmap_dims, stacked->vmap_dims());
  return Sum(stacked, Bit(0));
}

Expr MaxOverExamples(const Expr& x) {
  TD_PROPAGATE(x);
  const Override<VmapDims> outside(x.context().vmap_dims, {});
  return Max(
      Relabeled(x, WithVmapDims(x->layout(), x.dtype(), x->vmap_dims(), x->vmap_dims()), {}));
}

absl::Status CheckUnbatched(const Tensor& tensor) {
  if (tensor.vmap_dims().empty()) return absl::OkStatus();
  return WrongType(
      "inside vmap a tensor has a value for each example, so it cannot be read, branched on or "
      "decide a shape; use where, or return it");
}

void AddVmapOps(OpList& ops) {
  // clang-format off
  ops.Add("vmap_level(size)", &NewLevel, "Begins a vmap. The result is each example's index, and names the vmap in the next two ops.").UsesState();
  ops.Add("vmap_batch(input, dim, level)", &BatchOp, "Hides a dimension, so that ops work on each slice along it.").UsesState();
  ops.Add("vmap_unbatch(input, dim, level)", &UnbatchOp, "Stacks each example's result along a dimension. With None for that, they must share it.").UsesState();
  // clang-format on
}

}  // namespace tensord
