#include "core/ops/indexing.h"

#include <algorithm>

#include "core/ops/apply.h"
#include "core/ops/assign.h"
#include "core/ops/creation.h"
#include "core/ops/families.h"
#include "core/ops/kernel.h"
#include "core/ops/view.h"

namespace tensord {
namespace {

// Kernels index a 0-d tensor as a vector of one element.
Layout AtLeastVector(const Layout& layout) {
  return layout.rank() > 0 ? layout : Layout{{1}, {1}, layout.offset};
}

// The part of `x` that lines up with the indices.
Layout Corner(const Expr& x, const Expr& index) {
  Layout layout = AtLeastVector(x->layout());
  layout.shape = AtLeastVector(index->layout()).shape;
  return layout;
}

// `free` is the dimension in which the indices may be longer than `x`, if any.
absl::Status CheckFits(const Expr& index, const Expr& x, int free) {
  if (index.dtype() != DType::kInt64) return Invalid("indices must be int64, not ", index.dtype());
  const int rank = std::max(x.rank(), 1);
  bool fits = std::max(index.rank(), 1) == rank;
  for (int d = 0; fits && d < rank; ++d)
    fits = d == free || index.size(d) <= x.size(d) || index.numel() == 0;
  if (!fits)
    return Invalid("indices of shape ", Show(index.shape()), " do not fit shape ", Show(x.shape()));
  if (x.numel() == 0 && index.numel() > 0) return OutOfRange("cannot index a dimension of size 0");
  return absl::OkStatus();
}

class GatherPrimitive final : public Primitive {
 public:
  explicit GatherPrimitive(int dim) : dim_(dim) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr &x = inputs[0], &index = inputs[1];
    TD_RETURN_IF_ERROR(CheckFits(index, x, dim_));
    Expr output = Allocate(context, x->device(), x.dtype(), index.shape());
    TD_CHECK(output);
    Launcher launcher(output, Corner(output, index));
    launcher.Read(index.tensor(), Corner(index, index));
    launcher.Read(x.tensor(), Corner(x, index));
    launcher.Run(GatherKernel{dim_, x.size(dim_)});
    return output;
  }

  Needs NeedsFor(int /*input*/) const override { return kSecond; }

  Expr Pullback(const Saved& saved, const Expr& grad, int /*input*/) const override {
    return ScatterAdd(Expand(NewFull(grad, {}, 0), saved.shape(0)), dim_, saved.input(1), grad);
  }

 private:
  int dim_;
};

class ScatterAddPrimitive final : public Primitive {
 public:
  explicit ScatterAddPrimitive(int dim) : dim_(dim) {}

  Expr Forward(Context& /*context*/, Inputs inputs) const override {
    const Expr &x = inputs[0], &index = inputs[1], &source = inputs[2];
    TD_RETURN_IF_ERROR(CheckFits(index, x, dim_));
    TD_RETURN_IF_ERROR(CheckFits(index, source, -1));
    Expr output = Packed(x);
    TD_CHECK(output);
    Launcher launcher(output, Corner(output, index));
    launcher.Read(index.tensor(), Corner(index, index));
    launcher.Read(source.tensor(), Corner(source, index));
    launcher.Read(output.tensor(), Corner(output, index));
    launcher.Run(ScatterAddKernel{dim_, x.size(dim_)});
    return output;
  }

  Needs NeedsFor(int input) const override { return input == 0 ? kNothing : kSecond; }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    if (input == 0) return grad;
    Expr used = Gather(grad, dim_, saved.input(1));
    if (!used.ok() || used.shape() == saved.shape(2)) return used;
    Expr all = NewFull(grad, saved.shape(2), 0);
    if (!all.ok() || used.numel() == 0) return all;
    const Expr written = Assign(AsStrided(all, Corner(all, used)), used);
    return written.ok() ? all : written;
  }

 private:
  int dim_;
};

Expr IndexSelect(const Expr& x, int64_t dim, const Expr& index) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (index.rank() > 1)
    return OutOfRange("the indices must be a vector, not shape ", Show(index.shape()));
  Dims along(x.rank(), 1), shape = x.shape();
  if (x.rank() > 0) along[d] = shape[d] = index.numel();
  return Gather(x, d, Expand(Reshape(Accompany(index, x->device()), along), shape));
}

}  // namespace

Expr Gather(const Expr& x, int64_t dim, const Expr& index) {
  TD_CHECK(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  return Apply(GatherPrimitive(d), {x, Accompany(index, x->device())});
}

Expr ScatterAdd(const Expr& x, int64_t dim, const Expr& index, const Expr& source) {
  TD_CHECK(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  TD_CHECK(source);
  if (source.dtype() != x.dtype())
    return Invalid("the input is ", x.dtype(), " and src is ", source.dtype());
  return InFullPrecision(x, [&](const Expr& wide) {
    return Apply(ScatterAddPrimitive(d),
                 {wide, Accompany(index, x->device()), Cast(source, wide.dtype())});
  });
}

void AddIndexingOps(OpList& ops) {
  // clang-format off
  ops.Add("gather(input, dim, index)", &Gather, "Picks one element along a dimension for each index.");
  ops.Add("index_select(input, dim, index)", &IndexSelect, "Picks whole slices along a dimension.");
  ops.Add("scatter_add(input, dim, index, src)", &ScatterAdd, "Adds each element of src at its index along a dimension.").AndInPlace();
  // clang-format on
}

}  // namespace tensord
