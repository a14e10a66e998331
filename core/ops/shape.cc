#include "core/ops/shape.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/families.h"
#include "core/ops/kernel.h"
#include "core/ops/view.h"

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
    TD_CHECK(output);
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

Expr Diag(const Expr& x, int64_t diagonal) {
  if (x.rank() == 2) return Clone(Diagonal(x, diagonal, 0, 1));
  if (x.rank() != 1) return Invalid("takes a vector or a matrix, not shape ", Show(x.shape()));
  const int64_t size = x.size(0) + std::abs(std::clamp(diagonal, -kMaxElements, kMaxElements));
  Expr matrix = NewFull(x, {size, size}, 0);
  const Expr written = Assign(Diagonal(matrix, diagonal, 0, 1), x);
  return written.ok() ? matrix : written;
}

}  // namespace

Expr Cat(const std::vector<Expr>& tensors, int64_t dim) {
  if (tensors.empty()) return WrongValue("the list of tensors is empty");
  Dims shape = {0};
  for (const Expr& tensor : tensors) {
    TD_CHECK(tensor);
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
    TD_CHECK(tensor);
    if (tensor.shape() != tensors[0].shape()) {
      return Invalid("shapes ", Show(tensors[0].shape()), " and ", Show(tensor.shape()), " differ");
    }
    slices.push_back(Unsqueeze(tensor, dim));
  }
  return Cat(slices, dim);
}

void AddShapeOps(OpList& ops) {
  // clang-format off
  ops.Add("cat(tensors, dim=0)", &Cat, "Joins tensors along a dimension.");
  ops.Add("stack(tensors, dim=0)", &Stack, "Joins tensors of one shape along a new dimension.");
  ops.Add("repeat(input, repeats)", &Repeat, "Tiles copies of the tensor along each dimension.");
  ops.Add("diag(input, diagonal=0)", &Diag, "A matrix with a vector on its diagonal, or a copy of a matrix's diagonal.");
  // clang-format on
}

}  // namespace tensord
