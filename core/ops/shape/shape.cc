#include "core/ops/shape/shape.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// As in PyTorch, a tensor of shape (0,) joins tensors of any shape.
bool IsPlaceholder(const Dims& shape) { return shape == Dims{0}; }

class CatPrimitive final : public Primitive {
 public:
  // `starts` has each input's place along `dim`, and then the end of the last.
  CatPrimitive(Dims shape, int dim, std::vector<int64_t> starts)
      : shape_(std::move(shape)), dim_(dim), starts_(std::move(starts)) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    DType dtype = inputs[0].dtype();
    for (const Expr& input : inputs) dtype = Promote(dtype, input.dtype());
    Expr output = Allocate(context, inputs[0]->device(), dtype, shape_);
    TD_PROPAGATE(output);
    const Dims& strides = output->layout().strides;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].numel() == 0) continue;
      CopyInto(output, {inputs[i].shape(), strides, starts_[i] * strides[dim_]},
               inputs[i].tensor());
    }
    return output;
  }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    if (IsPlaceholder(saved.shape(input))) return NewFull(grad, {0}, 0);
    return Slice(grad, dim_, starts_[input], starts_[input + 1] - starts_[input]);
  }

 private:
  Dims shape_;
  int dim_;
  std::vector<int64_t> starts_;
};

Expr Repeat(const Expr& x, const Dims& repeats) {
  const int64_t added = std::ssize(repeats) - x.rank();
  if (added < 0)
    return Invalid("shape ", Show(x.shape()), " has more dimensions than repeats ", Show(repeats));
  TD_RETURN_IF_ERROR(CheckShape(repeats));
  // Each dimension gets a new one before it, which is expanded and then merged with it.
  Dims split, expanded, merged;
  for (int d = 0; d < std::ssize(repeats); ++d) {
    const int64_t size = d < added ? 1 : x.size(d - added);
    split.insert(split.end(), {1, size});
    expanded.insert(expanded.end(), {repeats[d], size});
  }
  TD_RETURN_IF_ERROR(CheckShape(expanded));
  for (size_t d = 0; d < expanded.size(); d += 2) merged.push_back(expanded[d] * expanded[d + 1]);
  return Reshape(CopyAs(Expand(Reshape(x, split), expanded), x.dtype(), ContiguousLayout(expanded)),
                 merged);
}

Expr Tile(const Expr& x, const Dims& repeats) {
  Dims padded(std::max<int64_t>(x.rank() - std::ssize(repeats), 0), 1);
  padded.insert(padded.end(), repeats.begin(), repeats.end());
  return Repeat(x, padded);
}

Expr Diag(const Expr& x, int64_t diagonal) {
  if (x.rank() == 2) return Clone(Diagonal(x, diagonal));
  if (x.rank() != 1) return Invalid("takes a vector or a matrix, not shape ", Show(x.shape()));
  return DiagEmbed(x, diagonal);
}

Expr DiagEmbedOp(const Expr& x, int64_t offset, int64_t dim1, int64_t dim2) {
  if (x.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to make a diagonal of");
  TD_ASSIGN(const DimMask square, WrapDims({dim1, dim2}, x.rank() + 1));
  const int64_t size = x.size(-1) + std::abs(std::clamp(offset, -kMaxElements, kMaxElements));
  Dims shape;
  for (int d = 0, next = 0; d <= x.rank(); ++d)
    shape.push_back(square & Bit(d) ? size : x.size(next++));
  const Expr matrices = NewFull(x, shape, 0);
  return WithWritten(matrices, Diagonal(matrices, offset, dim1, dim2), x);
}

template <bool kUpper>
Expr Triangle(const Expr& x, int64_t diagonal) {
  TD_PROPAGATE(x);
  if (x.rank() < 2) return Invalid("takes matrices, not shape ", Show(x.shape()));
  const Expr above = Positions(x, {{x.size(-2), x.size(-1)}, {-1, 1}});
  return Where(kUpper ? above >= diagonal : above <= diagonal, x, false);
}

Expr Flip(const Expr& x, const Dims& dims) {
  TD_RETURN_IF_ERROR(WrapDims(dims, x.rank()).status());
  Expr view = x;
  for (const int64_t dim : dims) view = Reversed(view, dim);
  return Clone(view);
}

Expr Rotate(const Expr& x, int64_t k, const std::optional<Dims>& dims) {
  const Dims plane = dims.value_or(Dims{0, 1});
  if (plane.size() != 2 || x.rank() < 2) return Invalid("needs two dimensions to rotate in");
  TD_RETURN_IF_ERROR(WrapDims(plane, x.rank()).status());
  Expr view = x;
  for (int turn = 0; turn < (k & 3); ++turn)
    view = Transpose(Reversed(view, plane[1]), plane[0], plane[1]);
  return Clone(view);
}

Expr RollOp(const Expr& x, const Dims& shifts, const std::optional<Dims>& dims) {
  if ((!dims || dims->empty()) && shifts.size() == 1)
    return Reshape(Roll(Flatten(x), shifts[0], 0), x.shape());
  if (!dims || dims->size() != shifts.size() || shifts.empty() || shifts.size() > kMaxRank)
    return Invalid("shifts ", Show(shifts), " need one dimension each");
  Expr rolled = x;
  for (size_t i = 0; i < shifts.size(); ++i) rolled = Roll(rolled, shifts[i], (*dims)[i]);
  return rolled;
}

// The `count` elements to put before a dimension, in a mode that takes them from `x`.
Expr Margin(const Expr& x, int dim, int64_t count, std::string_view mode) {
  const int64_t size = x.size(dim);
  if (mode != "replicate" && count > size - (mode == "reflect"))
    return Invalid("cannot pad a dimension of size ", size, " by ", count, " in mode '", mode, "'");
  if (mode == "circular") return Slice(x, dim, size - count, count);
  if (mode == "reflect") return Slice(x, dim, count, count, -1);
  Dims shape = x.shape();
  shape[dim] = count;
  return Expand(Slice(x, dim, 0, 1), shape);
}

Expr PadOp(const Expr& input, const Dims& pad, std::string_view mode, std::optional<Scalar> value) {
  if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * input.rank())
    return Invalid(Show(pad), " is not a pair of counts for each of the last dimensions of shape ",
                   Show(input.shape()));
  if (mode != "constant" && mode != "reflect" && mode != "replicate" && mode != "circular")
    return absl::UnimplementedError(
        "mode must be 'constant', 'reflect', 'replicate' or 'circular'");
  Expr x = input;
  for (int pair = 0; pair < std::ssize(pad) / 2; ++pair) {
    const int dim = input.rank() - 1 - pair;
    const int64_t before = std::clamp(pad[2 * pair], -kMaxElements, kMaxElements),
                  after = std::clamp(pad[2 * pair + 1], -kMaxElements, kMaxElements);
    const int64_t first = std::max<int64_t>(-before, 0),
                  kept = input.size(dim) - first - std::max<int64_t>(-after, 0);
    if (kept < 0) return Invalid(Show(pad), " cuts more than shape ", Show(input.shape()), " has");
    auto margin = [&](const Expr& from, int64_t count) {
      if (!from.ok() || count <= 0) return Slice(from, dim, 0, 0);
      Dims shape = from.shape();
      shape[dim] = count;
      return mode == "constant" ? Expand(NewFull(from, {}, value.value_or(0)), shape)
                                : Margin(from, dim, count, mode);
    };
    x = Cat({margin(x, before), Slice(x, dim, first, kept),
             Reversed(margin(Reversed(x, dim), after), dim)},
            dim);
  }
  return pad.empty() ? Clone(x) : x;
}

// Gives each tensor `rank` dimensions as atleast_2d and its kin do, and joins them.
template <int kRank, int kDim>
Expr StackAlong(const Exprs& tensors) {
  Exprs parts;
  for (Expr x : tensors) {
    while (x.ok() && x.rank() < kRank)
      x = Unsqueeze(x, x.rank() == 2 || (kRank == 2 && kDim == 1) ? -1 : 0);
    parts.push_back(x);
  }
  return Cat(parts, kRank == 1 && !tensors.empty() && tensors[0].rank() <= 1 ? 0 : kDim);
}

}  // namespace

Expr Cat(const std::vector<Expr>& tensors, int64_t dim) {
  if (tensors.empty()) return WrongValue("the list of tensors is empty");
  Dims shape = {0};
  for (const Expr& tensor : tensors) {
    TD_PROPAGATE(tensor);
    if (tensor.rank() == 0) return Invalid("0-d tensors cannot be concatenated; use stack");
    if (IsPlaceholder(shape)) shape = tensor.shape();
  }
  TD_ASSIGN(const int d, WrapDim(dim, shape.size()));
  std::vector<int64_t> starts = {0};
  for (const Expr& tensor : tensors) {
    const bool counts = !IsPlaceholder(tensor.shape());
    Dims aligned = tensor.shape();
    if (aligned.size() == shape.size()) aligned[d] = shape[d];
    if (counts && aligned != shape) {
      return Invalid("shapes ", Show(shape), " and ", Show(tensor.shape()),
                     " may differ only in dimension ", d);
    }
    starts.push_back(std::min(starts.back() + (counts ? tensor.size(d) : 0), 2 * kMaxElements));
  }
  shape[d] = starts.back();
  return Apply(CatPrimitive(std::move(shape), d, std::move(starts)), tensors);
}

Expr Stack(const std::vector<Expr>& tensors, int64_t dim) {
  std::vector<Expr> slices;
  for (const Expr& tensor : tensors) {
    TD_PROPAGATE(tensor);
    if (tensor.shape() != tensors[0].shape()) {
      return Invalid("shapes ", Show(tensors[0].shape()), " and ", Show(tensor.shape()), " differ");
    }
    slices.push_back(Unsqueeze(tensor, dim));
  }
  return Cat(slices, dim);
}

Expr Triu(const Expr& x, int64_t diagonal) { return Triangle<true>(x, diagonal); }
Expr Tril(const Expr& x, int64_t diagonal) { return Triangle<false>(x, diagonal); }
Expr DiagEmbed(const Expr& x, int64_t offset) {
  return x.ok() ? DiagEmbedOp(x, offset, -2, -1) : x;
}

Expr Pad(const Expr& x, int64_t before, int64_t after, Scalar value) {
  return x.ok() ? PadOp(x, {before, after}, "constant", value) : x;
}

Expr Roll(const Expr& x, int64_t shift, int64_t dim) {
  TD_PROPAGATE(x);
  if (x.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to roll");
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  const int64_t size = x.size(d), moved = size == 0 ? 0 : (shift % size + size) % size;
  return Cat({Slice(x, d, size - moved, moved), Slice(x, d, 0, size - moved)}, d);
}

void AddShapeOps(OpList& ops) {
  // clang-format off
  ops.Add("cat(tensors, dim=0)", &Cat, "Joins tensors along a dimension.");
  ops.Add("stack(tensors, dim=0)", &Stack, "Joins tensors of one shape along a new dimension.");
  ops.Add("hstack(tensors)", &StackAlong<1, 1>, "Joins tensors side by side.");
  ops.Add("vstack(tensors)", &StackAlong<2, 0>, "Joins tensors as rows.");
  ops.Add("dstack(tensors)", &StackAlong<3, 2>, "Joins tensors along the third dimension.");
  ops.Add("column_stack(tensors)", &StackAlong<2, 1>, "Joins tensors as columns.");
  ops.Add("tile(input, dims)", &Tile, "Like repeat, and leading dimensions may be left out.");
  ops.Add("flip(input, dims)", &Flip, "A copy, reversed along some dimensions.");
  ops.Add("rot90(input, k=1, dims=None)", &Rotate, "Rotates by k quarter turns.");
  ops.Add("roll(input, shifts, dims=None)", &RollOp, "Shifts elements, and wraps around those that fall off the end.");
  ops.Add("pad(input, pad, mode='constant', value=None)", &PadOp, "Extends or crops the last dimensions, by a pair of counts each, the last first.");
  ops.Add("tril(input, diagonal=0)", &Tril, "The lower triangle, with zeros above.").AndInPlace();
  ops.Add("triu(input, diagonal=0)", &Triu, "The upper triangle, with zeros below.").AndInPlace();
  ops.Add("diag_embed(input, offset=0, dim1=-2, dim2=-1)", &DiagEmbedOp, "Matrices with the last dimension on their diagonals.");
  ops.Add("repeat(input, repeats)", &Repeat, "Tiles copies of the tensor along each dimension.");
  ops.Add("diag(input, diagonal=0)", &Diag, "A matrix with a vector on its diagonal, or a copy of a matrix's diagonal.");
  // clang-format on
}

}  // namespace tensord
