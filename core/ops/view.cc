#include "core/ops/view.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/families.h"
#include "core/ops/restride.h"

namespace tensord {
namespace {

// `Inverse` turns the view's gradient into that of its input, given the input's shape.
template <typename Inverse>
class ViewPrimitive final : public Primitive {
 public:
  ViewPrimitive(Layout layout, Inverse inverse)
      : layout_(std::move(layout)), inverse_(std::move(inverse)) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Tensor& input = inputs[0].tensor();
    TD_RETURN_IF_ERROR(CheckLayout(layout_, input.storage_size()));
    Tensor view(input.storage(), input.dtype(), layout_);
    if (context.grad_enabled) {
      view.history().base = RootOf(input);
      view.history().epoch = RootOf(input).history().epoch;
    }
    return {context, std::move(view)};
  }

  Expr Pullback(const Saved& saved, const Expr& grad, int /*input*/) const override {
    return inverse_(grad, saved.shape(0));
  }

 private:
  Layout layout_;
  Inverse inverse_;
};

template <typename Inverse>
Expr View(const Expr& x, Layout layout, Inverse inverse) {
  return Apply(ViewPrimitive(std::move(layout), std::move(inverse)), {x});
}

// The inverse that serves any view, at the price of a pass over all the storage between the two.
auto ThroughStorage(const Layout& view, const Layout& input) {
  return [view, input](const Expr& grad, const Dims& /*shape*/) {
    return Restride(grad, view, input);
  };
}

// The inverse of a view that picks some elements: `pick` takes the same view of a tensor of zeros.
template <typename Pick>
auto AmongZeros(Pick pick) {
  return [pick](const Expr& grad, const Dims& shape) {
    Expr zeros = NewFull(grad, shape, 0);
    const Expr written = Assign(pick(zeros), grad);
    return written.ok() ? zeros : written;
  };
}

// For a layout that has the same elements in the same order.
Expr Relabel(const Expr& x, Layout layout) { return View(x, std::move(layout), &Reshape); }

void Erase(Layout& layout, int dim) {
  layout.shape.erase(layout.shape.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
}

absl::StatusOr<Dims> InferShape(const Expr& x, const Dims& wanted) {
  Dims shape = wanted;
  const auto free = std::find(shape.begin(), shape.end(), -1);
  if (std::count(free, shape.end(), -1) > 1)
    return Invalid("shape ", Show(wanted), " has more than one -1");
  if (free != shape.end()) *free = 1;
  TD_RETURN_IF_ERROR(CheckShape(shape));
  if (free != shape.end()) {
    if (Numel(shape) == 0) return Invalid("the -1 in shape ", Show(wanted), " could be any size");
    *free = x.numel() / Numel(shape);
  }
  if (Numel(shape) != x.numel()) {
    return Invalid("shape ", Show(wanted), " does not fit the ", x.numel(), " elements of shape ",
                   Show(x.shape()));
  }
  return shape;
}

Expr ViewAs(const Expr& x, const Dims& wanted) {
  TD_ASSIGN(const Dims shape, InferShape(x, wanted));
  if (std::optional<Layout> layout = Reshaped(x->layout(), shape))
    return Relabel(x, *std::move(layout));
  return Invalid("a tensor of shape ", Show(x.shape()), " and strides ", Show(x->layout().strides),
                 " has no view of shape ", Show(shape), "; use reshape, which can copy");
}

Expr Flatten(const Expr& x, int64_t start_dim, int64_t end_dim) {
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

Expr Squeeze(const Expr& x, const std::optional<Dims>& dims) {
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

Expr Select(const Expr& x, int64_t dim, int64_t index) {
  if (x.rank() == 0) return OutOfRange("a 0-d tensor cannot be indexed");
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  const int64_t size = x.size(d);
  if (index < -size || index >= size) {
    return OutOfRange("index ", index, " is out of bounds for dimension ", d, " with size ", size);
  }
  Layout layout = x->layout();
  layout.offset += (index < 0 ? index + size : index) * layout.strides[d];
  Erase(layout, d);
  return View(x, std::move(layout),
              AmongZeros([=](const Expr& t) { return t.ok() ? Select(t, d, index) : t; }));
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
      auto inverse = ThroughStorage(tensor.layout(), base.layout());
      node = std::make_shared<Node>();
      node->primitive =
          std::make_shared<ViewPrimitive<decltype(inverse)>>(tensor.layout(), inverse);
      node->inputs.push_back({base.history().node, base.dtype(), base.shape()});
    }
    Rebase(tensor, std::move(node));
  }
  return history.node;
}

Expr AsStrided(const Expr& x, Layout layout) {
  TD_CHECK(x);
  auto inverse = ThroughStorage(layout, x->layout());
  return View(x, std::move(layout), std::move(inverse));
}

Expr Reshape(const Expr& x, const Dims& shape) {
  TD_CHECK(x);
  TD_ASSIGN(const Dims inferred, InferShape(x, shape));
  if (std::optional<Layout> layout = Reshaped(x->layout(), inferred))
    return Relabel(x, *std::move(layout));
  return Reshape(Contiguous(x), inferred);
}

Expr Expand(const Expr& x, const Dims& shape) {
  TD_CHECK(x);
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
  TD_CHECK(x);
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
  TD_CHECK(x);
  TD_ASSIGN(const int first, WrapDim(dim0, x.rank()));
  TD_ASSIGN(const int second, WrapDim(dim1, x.rank()));
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  if (first != second) std::swap(order[first], order[second]);
  return Permute(x, order);
}

Expr Slice(const Expr& x, int64_t dim, int64_t start, int64_t length, int64_t step) {
  TD_CHECK(x);
  if (x.rank() == 0) return OutOfRange("a 0-d tensor cannot be sliced");
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (step <= 0) return WrongValue("the step must be greater than zero, not ", step);
  const int64_t size = x.size(d);
  if (start < 0 || start > size || length < 0 ||
      (length > 0 && start + __int128{length - 1} * step >= size)) {
    return OutOfRange(length, " elements from ", start, " in steps of ", step,
                      " do not lie in dimension ", d, " with size ", size);
  }
  Layout layout = x->layout();
  layout.offset += start * layout.strides[d];
  layout.shape[d] = length;
  // A step that is never taken may be of any size.
  if (__int128{layout.strides[d]} * step <= kMaxElements) layout.strides[d] *= step;
  return View(x, std::move(layout),
              AmongZeros([=](const Expr& t) { return Slice(t, d, start, length, step); }));
}

Expr Unsqueeze(const Expr& x, int64_t dim) {
  TD_CHECK(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank() + 1));
  Layout layout = x->layout();
  layout.strides.insert(layout.strides.begin() + d,
                        d < x.rank() ? x.size(d) * layout.strides[d] : 1);
  layout.shape.insert(layout.shape.begin() + d, 1);
  return Relabel(x, std::move(layout));
}

Expr Diagonal(const Expr& x, int64_t offset, int64_t dim1, int64_t dim2) {
  TD_CHECK(x);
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

void AddViewOps(OpList& ops) {
  // clang-format off
  ops.Add("view(input, shape)", &ViewAs, "A view with another shape, in which one size may be -1.");
  ops.Add("reshape(input, shape)", &Reshape, "Like view, but copies where no view has that shape.");
  ops.Add("flatten(input, start_dim=0, end_dim=-1)", &Flatten, "Merges a range of dimensions into one.");
  ops.Add("squeeze(input, dim=None)", &Squeeze, "Drops dimensions of size 1.");
  ops.Add("unsqueeze(input, dim)", &Unsqueeze, "Inserts a dimension of size 1.");
  ops.Add("expand(input, size)", &Expand, "Repeats dimensions of size 1 without copying.");
  ops.Add("permute(input, dims)", &Permute, "Reorders the dimensions.");
  ops.Add("transpose(input, dim0, dim1)", &Transpose, "Swaps two dimensions.");
  ops.Add("t(input)", &MatrixTranspose, "Transposes a matrix.");
  ops.Add("select(input, dim, index: Position)", &Select, "The slice at one index, without that dimension.");
  ops.Add("slice(input, dim, start: Position, length, step=1)", &Slice, "Evenly spaced indices of one dimension.");
  ops.Add("diagonal(input, offset=0, dim1=0, dim2=1)", &Diagonal, "The diagonal of two dimensions, as the last.");
  ops.Add("as_strided(input, size, stride, storage_offset=None)", &AsStridedOp, "Any view that lies within the storage.");
  // clang-format on
}

}  // namespace tensord
