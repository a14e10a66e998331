#include "core/ops/batching.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/families.h"
#include "core/ops/reduction.h"
#include "core/ops/view.h"

namespace tensord {
namespace {

Expr Reveal(const Expr& x, const Level& level);

// These two only relabel. They are not views to autograd, so nothing may be written through them.
Expr Relabeled(const Expr& x, Layout layout, Batch batch) {
  return {x.context(), Tensor(x->storage(), x.dtype(), std::move(layout), std::move(batch))};
}

// Makes the first dimension a hidden one.
Expr Hide(const Expr& x, const Level& level) {
  auto hide = [&]() -> Expr {
    Layout layout = x->layout();
    const Batch batch =
        Joined(x->batch(), {{level.id, level.size, layout.strides[0] * SizeOf(x.dtype())}});
    layout.shape.erase(layout.shape.begin());
    layout.strides.erase(layout.strides.begin());
    return Relabeled(x, std::move(layout), batch);
  };
  return WithDerivative(
      {x}, hide, kNothing,
      [=](const Saved& /*saved*/, const Expr& grad, int /*input*/) { return Reveal(grad, level); });
}

// The reverse. A tensor that lacks the level is the same for each example.
Expr Reveal(const Expr& x, const Level& level) {
  auto reveal = [&]() -> Expr {
    Layout layout = x->layout();
    const Level* own = Find(x->batch(), level);
    layout.shape.insert(layout.shape.begin(), level.size);
    layout.strides.insert(layout.strides.begin(),
                          own != nullptr ? own->stride / SizeOf(x.dtype()) : 0);
    Batch batch = x->batch();
    std::erase_if(batch, [&](const Level& other) { return other.id == level.id; });
    TD_RETURN_IF_ERROR(CheckShape(Revealed(layout, x.dtype(), batch, batch).shape));
    return Relabeled(x, std::move(layout), std::move(batch));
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

absl::StatusOr<Level> LevelOf(const Expr& indices) {
  if (indices->batch().size() != 1) return Invalid("the level must be a result of vmap_level");
  return indices->batch()[0];
}

Expr BatchOp(const Expr& x, int64_t dim, const Expr& indices) {
  TD_ASSIGN(const Level level, LevelOf(indices));
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (x.rank() == 0 || x.size(d) != level.size || Find(x->batch(), level) != nullptr)
    return WrongValue("dimension ", dim, " of shape ", Show(x.shape()), " does not hold ",
                      level.size, " examples");
  return Hide(MoveDim(x, d, 0), level);
}

// A copy, as the hidden stride is nothing that a client could foresee.
Expr UnbatchOp(const Expr& x, std::optional<int64_t> dim, const Expr& indices) {
  TD_ASSIGN(const Level level, LevelOf(indices));
  if (!dim)
    return Find(x->batch(), level) == nullptr
               ? x
               : WrongValue("out_axes is None for a result that differs between the examples");
  const Expr stacked = Reveal(x, level);
  TD_CHECK(stacked);
  const Override<Batch> outside(x.context().batch, stacked->batch());
  return MoveDim(CopyAs(stacked, x.dtype(), ContiguousLayout(stacked.shape())), 0, *dim);
}

}  // namespace

Expr SumOverLevel(const Expr& x, const Level& level) {
  const Expr stacked = Reveal(x, level);
  TD_CHECK(stacked);
  const Override<Batch> outside(x.context().batch, stacked->batch());
  return Sum(stacked, Bit(0));
}

Expr MaxOverExamples(const Expr& x) {
  TD_CHECK(x);
  const Override<Batch> outside(x.context().batch, {});
  return Max(Relabeled(x, Revealed(x->layout(), x.dtype(), x->batch(), x->batch()), {}));
}

absl::Status CheckUnbatched(const Tensor& tensor) {
  if (tensor.batch().empty()) return absl::OkStatus();
  return WrongType(
      "inside vmap a tensor has a value for each example, so it cannot be read, branched on or "
      "decide a shape; use where, or return it");
}

void AddBatchingOps(OpList& ops) {
  // clang-format off
  ops.Add("vmap_level(size)", &NewLevel, "Begins a vmap. The result is each example's index, and names the vmap in the next two ops.");
  ops.Add("vmap_batch(input, dim, level)", &BatchOp, "Hides a dimension, so that ops work on each slice along it.");
  ops.Add("vmap_unbatch(input, dim, level)", &UnbatchOp, "Stacks each example's result along a dimension. With None for that, they must share it.");
  // clang-format on
}

}  // namespace tensord
