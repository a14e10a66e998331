#include "core/ops/shape/view.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/families.h"
#include "core/ops/shape/restride.h"

namespace tensord {
namespace {

absl::StatusOr<Tensor> AliasAt(const Context& context, const Tensor& input, const Region& region) {
  const auto& [dtype, layout] = region;
  TD_RETURN_IF_ERROR(CheckLayout(layout, input.storage()->bytes() / SizeOf(dtype)));
  if (const VmapDims all = Joined(input.vmap_dims(), context.vmap_dims); !all.empty()) {
    TD_RETURN_IF_ERROR(CheckLayout(WithVmapDims(layout, dtype, input.vmap_dims(), all),
                                   input.storage()->bytes() / SizeOf(dtype)));
    if (std::ranges::any_of(input.vmap_dims(), [&](const VmapLevel& level) {
          return level.stride % SizeOf(region.dtype) != 0;
        }))
      return Invalid("the examples of this vmap do not line up with ", dtype,
                     " elements; clone the tensor first");
  }
  return Tensor(input.storage(), dtype, layout, input.vmap_dims());
}

// `Inverse` turns the view's gradient into that of its input, given the input's shape.
template <typename Inverse>
class ViewPrimitive final : public BackwardRule {
 public:
  ViewPrimitive(Region region, Inverse inverse)
      : region_(std::move(region)), inverse_(std::move(inverse)) {}

  Expr Forward(Context& context, Inputs inputs) const {
    const Tensor& input = inputs[0].tensor();
    TD_ASSIGN(Tensor view, AliasAt(context, input, region_));
    if (context.grad_enabled) {
      view.history().base = RootOf(input);
      view.history().epoch = RootOf(input).history().epoch;
    }
    return {context, std::move(view)};
  }

  absl::Status PullbackAll(const Saved& saved, Cotangents grads, absl::Span<const int> /*wanted*/,
                           Deliver deliver) const override {
    return deliver(0, inverse_(*grads[0], saved.shape(0)));
  }

 private:
  Region region_;
  Inverse inverse_;
};

template <typename Inverse>
Expr View(const Expr& x, Layout layout, Inverse inverse) {
  return Apply(ViewPrimitive(Region{x.dtype(), std::move(layout)}, std::move(inverse)), {x});
}

// The inverse that serves any view. At worst it takes a pass over all the storage between the two.
auto ThroughStorage(const Region& view, const Region& input) {
  return [view, input](const Expr& grad, const Dims& /*shape*/) {
    return ShareOfView(grad, view, input);
  };
}

// The inverse of a view that picks some elements: `pick` takes the same view of the gradient.
template <typename Pick>
auto AmongZeros(Pick pick) {
  return [pick](const Expr& grad, const Dims& /*shape*/) {
    return Patch{Patch::Of::kZeros, grad,
                 [=](const Expr& sum) { return AddInto(pick(sum), grad); }};
  };
}

// For a layout that has the same elements in the same order.
Expr Relabel(const Expr& x, Layout layout) { return View(x, std::move(layout), &Reshape); }

void Erase(Layout& layout, int dim) {
  layout.shape.erase(layout.shape.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
}

absl::StatusOr<Dims> InferShape(const Dims& given, const Dims& wanted) {
  Dims shape = wanted;
  const auto free = std::find(shape.begin(), shape.end(), -1);
  if (std::count(free, shape.end(), -1) > 1)
    return Invalid("shape ", Show(wanted), " has more than one -1");
  if (free != shape.end()) *free = 1;
  TD_RETURN_IF_ERROR(CheckShape(shape));
  if (free != shape.end()) {
    if (Numel(shape) == 0) return Invalid("the -1 in shape ", Show(wanted), " could be any size");
    *free = Numel(given) / Numel(shape);
  }
  if (Numel(shape) != Numel(given)) {
    return Invalid("shape ", Show(wanted), " does not fit the ", Numel(given),
                   " elements of shape ", Show(given));
  }
  return shape;
}

Expr ViewAs(const Expr& x, const Dims& wanted) {
  TD_ASSIGN(const Dims shape, InferShape(x.shape(), wanted));
  if (std::optional<Layout> layout = Reshaped(x->layout(), shape))
    return Relabel(x, *std::move(layout));
  return Invalid("a tensor of shape ", Show(x.shape()), " and strides ", Show(x->layout().strides),
                 " has no view of shape ", Show(shape), "; use reshape, which can copy");
}

Expr FlattenOp(const Expr& x, int64_t start_dim, int64_t end_dim) {
  TD_ASSIGN(const int first, WrapDim(start_dim, x.rank()));
  TD_ASSIGN(const int last, WrapDim(end_dim, x.rank()));
  if (first > last) return Invalid("start_dim ", first, " comes after end_dim ", last);
  if (x.rank() == 0) return Reshape(x, {1});
  if (first == last) return x;
  Dims shape = x.shape();
  for (int d = first + 1; d <= last; ++d) shape[first] *= shape[d];
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return Reshape(x, shape);
}

Expr Unflatten(const Expr& x, int64_t dim, const Dims& sizes) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (x.rank() == 0 || sizes.empty())
    return Invalid("needs a dimension, and sizes to split it into");
  TD_ASSIGN(const Dims parts, InferShape({x.size(d)}, sizes));
  Dims shape = x.shape();
  shape.insert(shape.erase(shape.begin() + d), parts.begin(), parts.end());
  return Reshape(x, shape);
}

Expr MoveDims(const Expr& x, const Dims& from, const Dims& to) {
  if (from.size() != to.size()) return Invalid(Show(from), " and ", Show(to), " differ in length");
  TD_ASSIGN(const DimMask moved, WrapDims(from, x.rank()));
  TD_RETURN_IF_ERROR(WrapDims(to, x.rank()).status());
  Dims order(x.rank(), -1);
  for (size_t i = 0; i < from.size() && x.rank() > 0; ++i)
    order[*WrapDim(to[i], x.rank())] = from[i] < 0 ? from[i] + x.rank() : from[i];
  auto free = order.begin();
  for (int d = 0; d < x.rank(); ++d) {
    if (!(moved & Bit(d))) *(free = std::find(free, order.end(), -1)) = d;
  }
  return Permute(x, order);
}

Expr Unfold(const Expr& x, int64_t dim, int64_t size, int64_t step) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (size < 0 || size > x.size(d) || step <= 0)
    return Invalid("windows of ", size, " in steps of ", step,
                   " do not fit in a dimension of size ", x.size(d));
  auto windows_of = [&](Layout layout) {
    layout.shape.push_back(size);
    layout.strides.push_back(x.rank() == 0 ? 1 : layout.strides[d]);
    if (x.rank() > 0) {
      layout.shape[d] = (x.size(d) - size) / step + 1;
      layout.strides[d] *= std::min(step, x.size(d));
    }
    return layout;
  };
  // The gradient is that of a packed `x`, however far apart its elements lie.
  const Layout packed = ContiguousLayout(x.shape());
  return View(x, windows_of(x->layout()),
              ThroughStorage({x.dtype(), windows_of(packed)}, {x.dtype(), packed}));
}

Expr SqueezeOp(const Expr& x, const std::optional<Dims>& dims) {
  TD_ASSIGN(const DimMask mask, dims ? WrapDims(*dims, x.rank()) : ~DimMask{0});
  Layout layout = x->layout();
  for (int d = x.rank() - 1; d >= 0; --d) {
    if (layout.shape[d] == 1 && (mask & Bit(d))) Erase(layout, d);
  }
  return Relabel(x, std::move(layout));
}

Expr MatrixTranspose(const Expr& x) {
  if (x.rank() > 2)
    return Invalid("takes at most 2 dimensions, not shape ", Show(x.shape()), "; use transpose");
  return Transpose(x, 0, -1);
}

// The layout of the same bytes in elements of another size. The last dimension takes up the change.
absl::StatusOr<Layout> LayoutForDType(const Region& region, DType dtype) {
  Layout layout = region.layout;
  const int64_t from = SizeOf(region.dtype), to = SizeOf(dtype);
  if (from == to) return layout;
  bool fits = layout.rank() > 0 &&
              (layout.strides.back() == 1 || layout.shape.back() == 1 || layout.numel() == 0);
  auto scale = [&](int64_t& count, bool matters) {
    fits &= !matters || count * from % to == 0;
    count = count * from / to;
  };
  for (int d = 0; d + 1 < layout.rank(); ++d) scale(layout.strides[d], layout.shape[d] > 1);
  scale(layout.offset, true);
  if (fits) scale(layout.shape.back(), true);
  if (!fits) {
    return Invalid("a ", region.dtype, " tensor of shape ", Show(region.layout.shape), ", strides ",
                   Show(region.layout.strides), " and offset ", region.layout.offset,
                   " does not line up with ", dtype, " elements; clone it first");
  }
  layout.strides.back() = 1;
  return layout;
}

Expr AsStridedOp(const Expr& x, const Dims& size, const Dims& stride,
                 std::optional<int64_t> offset) {
  return AsStrided(x, {size, stride, offset.value_or(x->layout().offset)});
}

}  // namespace

const std::shared_ptr<Node>& NodeOf(const Tensor& tensor) {
  const History& history = tensor.history();
  const Tensor& base = history.base;
  if (base && history.epoch != base.history().epoch) {
    std::shared_ptr<Node> node;
    if (RequiresGrad(base)) {
      auto inverse = ThroughStorage(tensor.region(), base.region());
      node = std::make_shared<Node>();
      node->rule = std::make_shared<ViewPrimitive<decltype(inverse)>>(tensor.region(), inverse);
      node->inputs.push_back({base.history().node, base.dtype(), base.shape(), base.vmap_dims()});
    }
    Rebase(tensor, std::move(node));
  }
  return history.node;
}

Expr AsStrided(const Expr& x, Layout layout) {
  TD_PROPAGATE(x);
  auto inverse = ThroughStorage({x.dtype(), layout}, x->region());
  return View(x, std::move(layout), std::move(inverse));
}

Expr Reshape(const Expr& x, const Dims& shape) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const Dims inferred, InferShape(x.shape(), shape));
  if (std::optional<Layout> layout = Reshaped(x->layout(), inferred))
    return Relabel(x, *std::move(layout));
  return Reshape(Contiguous(x), inferred);
}

Expr Expand(const Expr& x, const Dims& shape) {
  TD_PROPAGATE(x);
  Dims sizes = shape;
  const int64_t added = std::ssize(sizes) - x.rank();
  for (int d = 0; d < x.rank() && added >= 0; ++d) {
    if (sizes[added + d] == -1) sizes[added + d] = x.size(d);
  }
  TD_RETURN_IF_ERROR(CheckShape(sizes));
  if (!BroadcastsTo(x.shape(), sizes)) {
    return Invalid("cannot expand ", Show(x.shape()), " to ", Show(shape),
                   ": only sizes of 1 can grow");
  }
  return View(x, Broadcast(x->layout(), sizes),
              [](const Expr& grad, const Dims& /*shape*/) { return grad; });
}

Expr Permute(const Expr& x, const Dims& dims) {
  TD_PROPAGATE(x);
  if (std::ssize(dims) != x.rank()) {
    return Invalid(Show(dims), " is not an order of the dimensions of shape ", Show(x.shape()));
  }
  TD_RETURN_IF_ERROR(WrapDims(dims, x.rank()).status());
  Layout layout = x->layout();
  Dims back(dims.size());
  for (int d = 0; d < x.rank(); ++d) {
    const int from = *WrapDim(dims[d], x.rank());
    layout.shape[d] = x.size(from);
    layout.strides[d] = x->layout().strides[from];
    back[from] = d;
  }
  return View(x, std::move(layout),
              [back](const Expr& grad, const Dims& /*shape*/) { return Permute(grad, back); });
}

Expr Transpose(const Expr& x, int64_t dim0, int64_t dim1) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int first, WrapDim(dim0, x.rank()));
  TD_ASSIGN(const int second, WrapDim(dim1, x.rank()));
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  if (first != second) std::swap(order[first], order[second]);
  return Permute(x, order);
}

Expr WithoutRepeats(const Expr& x, DimMask dims) {
  TD_PROPAGATE(x);
  Expr distinct = x;
  for (int d = 0; d < x.rank(); ++d) {
    if ((dims & Bit(d)) != 0 && x->layout().strides[d] == 0 && x.size(d) > 1)
      distinct = Slice(distinct, d, 0, 1);
  }
  return distinct;
}

Expr Slice(const Expr& x, int64_t dim, int64_t start, int64_t length, int64_t step) {
  TD_PROPAGATE(x);
  if (x.rank() == 0) return OutOfRange("a 0-d tensor cannot be sliced");
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (step == 0) return WrongValue("the step cannot be zero");
  const int64_t size = x.size(d);
  const __int128 last = start + (__int128{length} - 1) * step,
                 stride = __int128{x->layout().strides[d]} * step;
  if (start < 0 || start > size || length < 0 ||
      (length > 0 && (start == size || last < 0 || last >= size))) {
    return OutOfRange(length, " elements from ", start, " in steps of ", step,
                      " do not lie in dimension ", d, " with size ", size);
  }
  Layout layout = x->layout();
  layout.offset = std::max<int64_t>(layout.offset + start * layout.strides[d], 0);
  layout.shape[d] = length;
  // The step of a slice with one element may be any size, and must not overflow the stride.
  if (stride <= kMaxElements && stride >= -kMaxElements) layout.strides[d] = stride;
  return View(x, std::move(layout),
              AmongZeros([=](const Expr& t) { return Slice(t, d, start, length, step); }));
}

Expr Unsqueeze(const Expr& x, int64_t dim) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank() + 1));
  Layout layout = x->layout();
  layout.strides.insert(layout.strides.begin() + d,
                        d < x.rank() ? x.size(d) * layout.strides[d] : 1);
  layout.shape.insert(layout.shape.begin() + d, 1);
  return Relabel(x, std::move(layout));
}

Expr Diagonal(const Expr& x, int64_t offset, int64_t dim1, int64_t dim2) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int row, WrapDim(dim1, x.rank()));
  TD_ASSIGN(const int col, WrapDim(dim2, x.rank()));
  if (row == col) return Invalid("dim1 and dim2 are both dimension ", row);
  offset = std::clamp(offset, -x.size(row), x.size(col));
  const int64_t down = std::max<int64_t>(-offset, 0), across = std::max<int64_t>(offset, 0);
  Layout layout = x->layout();
  const int64_t length = std::min(x.size(row) - down, x.size(col) - across);
  if (length > 0) layout.offset += down * layout.strides[row] + across * layout.strides[col];
  layout.shape.push_back(length);
  layout.strides.push_back(layout.strides[row] + layout.strides[col]);
  Erase(layout, std::max(row, col));
  Erase(layout, std::min(row, col));
  return View(x, std::move(layout),
              AmongZeros([=](const Expr& t) { return Diagonal(t, offset, row, col); }));
}

Expr Select(const Expr& x, int64_t dim, int64_t index) {
  TD_PROPAGATE(x);
  if (x.rank() == 0) return OutOfRange("a 0-d tensor cannot be indexed");
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  const int64_t size = x.size(d);
  if (index < -size || index >= size) {
    return OutOfRange("index ", index, " is out of bounds for dimension ", d, " with size ", size);
  }
  Layout layout = x->layout();
  layout.offset += (index < 0 ? index + size : index) * layout.strides[d];
  Erase(layout, d);
  return View(x, std::move(layout), AmongZeros([=](const Expr& t) { return Select(t, d, index); }));
}

Expr Flatten(const Expr& x) { return x.ok() ? Reshape(x, {x.numel()}) : x; }
Expr Squeeze(const Expr& x, int64_t dim) { return x.ok() ? SqueezeOp(x, Dims{dim}) : x; }

Expr MoveDim(const Expr& x, int64_t from, int64_t to) {
  return x.ok() ? MoveDims(x, {from}, {to}) : x;
}

Expr Reversed(const Expr& x, int64_t dim) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  return x.size(d) <= 1 ? x : Slice(x, d, x.size(d) - 1, x.size(d), -1);
}

Expr ViewAsReal(const Expr& x) {
  TD_PROPAGATE(x);
  if (!IsComplex(x.dtype())) return Invalid("needs a complex dtype, not ", x.dtype());
  return Apply(
      ViewPrimitive(Region{RealOf(x.dtype()), PartsOf(x->layout())},
                    [](const Expr& grad, const Dims& /*shape*/) { return FromParts(grad); }),
      {x});
}

Expr ViewAsComplex(const Expr& x) {
  TD_PROPAGATE(x);
  if (x.dtype() != RealOf(ComplexOf(x.dtype())) || x.rank() == 0 || x.size(-1) != 2) {
    return Invalid("needs float32 or float64 with a last dimension of size 2, not ", x.dtype(),
                   " of shape ", Show(x.shape()));
  }
  TD_ASSIGN(Layout layout, LayoutForDType(x->region(), ComplexOf(x.dtype())));
  Erase(layout, x.rank() - 1);
  return Apply(
      ViewPrimitive(Region{ComplexOf(x.dtype()), std::move(layout)},
                    [](const Expr& grad, const Dims& /*shape*/) { return ViewAsReal(grad); }),
      {x});
}

Expr Reinterpreted(const Expr& x, DType dtype) {
  TD_PROPAGATE(x);
  TD_ASSIGN(Layout layout, LayoutForDType(x->region(), dtype));
  TD_ASSIGN(Tensor alias, AliasAt(x.context(), x.tensor(), {dtype, std::move(layout)}));
  return {x.context(), std::move(alias)};
}

void AddViewOps(OpList& ops) {
  // clang-format off
  ops.Add("view(input, shape)", &ViewAs, "A view with another shape, in which one size may be -1.").View();
  ops.Add("reshape(input, shape)", &Reshape, "Like view, but copies where no view has that shape.");
  ops.Add("flatten(input, start_dim=0, end_dim=-1)", &FlattenOp, "Merges a range of dimensions into one.");
  ops.Add("squeeze(input, dim=None)", &SqueezeOp, "Drops dimensions of size 1.").View();
  ops.Add("unsqueeze(input, dim)", &Unsqueeze, "Inserts a dimension of size 1.").View();
  ops.Add("unflatten(input, dim, sizes)", &Unflatten, "Splits one dimension into several.").View();
  ops.Add("expand(input, size)", &Expand, "Repeats dimensions of size 1 without copying.").View();
  ops.Add("permute(input, dims)", &Permute, "Reorders the dimensions.").View();
  ops.Add("transpose(input, dim0, dim1)", &Transpose, "Swaps two dimensions.").View();
  ops.Add("movedim(input, source, destination)", &MoveDims, "Moves dimensions to new places.").View();
  ops.Add("t(input)", &MatrixTranspose, "Transposes a matrix.").View();
  ops.Add("select(input, dim, index: Position)", &Select, "The slice at one index, without that dimension.").View();
  ops.Add("slice(input, dim, start: Position, length, step=1)", &Slice, "Evenly spaced indices of one dimension.").View();
  ops.Add("diagonal(input, offset=0, dim1=0, dim2=1)", &Diagonal, "The diagonal of two dimensions, as the last.").View();
  ops.Add("unfold(input, dimension, size, step)", &Unfold, "Sliding windows, along a new last dimension.").View();
  ops.Add("view_dtype(input, dtype)", &Reinterpreted, "The same bytes as another dtype, cut off from autograd.").View();
  ops.Add("as_strided(input, size, stride, storage_offset=None)", &AsStridedOp, "Any view that lies within the storage.").View();
  // clang-format on
}

}  // namespace tensord
