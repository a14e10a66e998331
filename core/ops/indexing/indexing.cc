#include "core/ops/indexing/indexing.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/selection.h"
#include "core/ops/launcher.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

using enum Opcode;
using Combine = std::optional<Opcode>;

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
  TD_PROPAGATE(index);
  const int rank = std::max(x.rank(), 1);
  bool fits = std::max(index.rank(), 1) == rank;
  for (int d = 0; fits && d < rank; ++d)
    fits = d == free || index.size(d) <= x.size(d) || index.numel() == 0;
  if (!fits)
    return Invalid("indices of shape ", Show(index.shape()), " do not fit shape ", Show(x.shape()));
  if (x.numel() == 0 && index.numel() > 0) return OutOfRange("cannot index a dimension of size 0");
  return absl::OkStatus();
}

class GatherPrimitive final : public BackwardRule {
 public:
  explicit GatherPrimitive(IndexedDim along) : along_(along) {}

  Expr Forward(Context& context, Inputs inputs) const {
    const Expr &x = inputs[0], &index = inputs[1];
    TD_RETURN_IF_ERROR(CheckFits(index, x, along_.dim));
    Expr output = Allocate(context, x->device(), x.dtype(), index.shape());
    TD_PROPAGATE(output);
    Launcher launcher(output, Corner(output, index));
    launcher.Read(index.tensor(), Corner(index, index));
    launcher.Read(x.tensor(), Corner(x, index));
    launcher.Run(GatherKernel{along_});
    return output;
  }

  Needs NeedsFor(int /*input*/) const override { return kSecond; }

  absl::Status PullbackAll(const Saved& saved, Cotangents grads, absl::Span<const int> /*wanted*/,
                           Deliver deliver) const override {
    auto add = [along = along_, index = saved.input(1), grad = *grads[0]](const Expr& sum) {
      return ScatterInto(sum, along.dim, index, grad, kAdd, along.wraps);
    };
    return deliver(0, Patch{Patch::Of::kZeros, *grads[0], add});
  }

 private:
  IndexedDim along_;
};

// Fails if an index is out of bounds. Its elements mean nothing.
Expr Checked(const Expr& index, IndexedDim along) {
  Expr output = Allocate(index.context(), index->device(), index.dtype(), index.shape());
  TD_PROPAGATE(output);
  Layout first_only = Corner(index, index);
  std::ranges::fill(first_only.strides, 0);
  Launcher launcher(output, Corner(output, index));
  launcher.Read(index.tensor(), Corner(index, index));
  launcher.Read(index.tensor(), first_only);
  launcher.Run(GatherKernel{along});
  return output;
}

// `checked` is for an output that a bad index must leave as it is.
void LaunchScatter(const ScatterKernel& kernel, const Expr& output, const Expr& index,
                   const Expr& source, const std::optional<Expr>& checked = {}) {
  Launcher launcher(output, Corner(output, index));
  launcher.Read(index.tensor(), Corner(index, index));
  launcher.Read(source.tensor(), Corner(source, index));
  launcher.Read(output.tensor(), Corner(output, index));
  if (checked) launcher.After(checked->tensor());
  launcher.Run(kernel);
}

// The source has the shape of the indices.
class ScatterPrimitive final : public BackwardRule {
 public:
  // With `in_place`, the result is the input, which the caller writes once the call is recorded.
  explicit ScatterPrimitive(ScatterKernel kernel, bool in_place = false)
      : kernel_(kernel), in_place_(in_place) {}

  Expr Forward(Context& /*context*/, Inputs inputs) const {
    if (in_place_) return Detached(inputs[0]);
    Expr output = Packed(inputs[0]);
    if (output.ok()) LaunchScatter(kernel_, output, inputs[1], inputs[2]);
    return output;
  }

  Needs NeedsFor(int input) const override {
    if (kernel_.combine == kAdd) return input == 0 ? kNothing : kSecond;
    return kernel_.combine ? kBoth | kThird | kOutput : kSecond;
  }

  // The input comes last, as its patch takes over the gradient.
  absl::Status PullbackAll(const Saved& saved, Cotangents grads, absl::Span<const int> wanted,
                           Deliver deliver) const override {
    for (auto input = wanted.rbegin(); input != wanted.rend(); ++input)
      TD_RETURN_IF_ERROR(deliver(*input, Pullback(saved, *grads[0], *input)));
    return absl::OkStatus();
  }

 private:
  Share Pullback(const Saved& saved, const Expr& grad, int input) const {
    if (kernel_.combine == kAdd && input == 0) return Patch{Patch::Of::kGrad, grad};
    const Expr index = saved.input(1);
    auto scatter = [&](const Expr& x, const Expr& source, Combine combine) {
      return Scatter(x, kernel_.dim, index, source, combine, kernel_.wraps);
    };
    // What belongs to each place of the output, for the input in question.
    auto own = [&](const Expr& x) {
      return input == 0 ? x : Gather(x, kernel_.dim, index, kernel_.wraps);
    };
    if (!kernel_.combine && input == 0) {
      return Patch{Patch::Of::kGrad, grad, [along = kernel_, index](const Expr& gradient) {
                     return ScatterInto(gradient, along.dim, index, 0, {}, along.wraps);
                   }};
    }
    if (!kernel_.combine || kernel_.combine == kAdd) return own(grad);

    const Expr first = saved.input(0), source = saved.input(2), x = saved.input(input);
    auto over_group = [&](Opcode combine, auto term) {
      return own(scatter(term(first), term(source), combine));
    };
    if (kernel_.combine == kMul) {
      // The product of the others. Zeros are kept out of the division.
      auto is_zero = [](const Expr& v) { return Cast(Equal(v, 0), DType::kInt64); };
      auto or_one = [](const Expr& v) { return Where(Equal(v, 0), 1, v); };
      auto if_zero = [](const Expr& v) { return Where(Equal(v, 0), v, 0); };
      const Expr zeros = over_group(kAdd, is_zero) - is_zero(x),
                 zero = over_group(kAdd, if_zero) - if_zero(x);
      return own(grad) * Conj(over_group(kMul, or_one) / or_one(x) *
                              Where(zeros > 1, 0, Where(zeros > 0, zero, 1)));
    }
    // Ties share the gradient.
    const Expr y = saved.output();
    const Expr first_wins = Cast(Equal(first, y), grad.dtype());
    const Expr source_wins =
        Cast(Equal(source, Gather(y, kernel_.dim, index, kernel_.wraps)), grad.dtype());
    return own(grad / scatter(first_wins, source_wins, kAdd)) *
           (input == 0 ? first_wins : source_wins);
  }

  ScatterKernel kernel_;
  bool in_place_;
};

// The checked operands of a scatter.
struct Scattering {
  ScatterKernel kernel;
  Expr index, source;
};

absl::StatusOr<Scattering> PrepareScatter(const Expr& x, int64_t dim, const Expr& given,
                                          Expr source, Combine combine, bool wraps) {
  TD_PROPAGATE(x);
  TD_PROPAGATE(source);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  const Expr index = AsIndices(given, x);
  TD_RETURN_IF_ERROR(CheckFits(index, x, d));
  if (combine && !(IsDefined(*combine, x.dtype()) && (combine == kAdd || !IsComplex(x.dtype()))))
    return Invalid("this reduction is not defined for ", x.dtype(), " tensors");
  if (source->is_number()) source = Expand(NewFull(x, {}, source->number()), index.shape());
  TD_PROPAGATE(source);
  if (source.dtype() != x.dtype())
    return Invalid("the input is ", x.dtype(), " and src is ", source.dtype());
  TD_RETURN_IF_ERROR(CheckFits(index, source, -1));
  for (int i = 0; i < source.rank() && source.ok(); ++i) {
    if (source.size(i) > index.size(i)) source = Slice(source, i, 0, index.size(i));
  }
  source = Reshape(source, index.shape());
  TD_PROPAGATE(source);
  TD_RETURN_IF_ERROR(CheckSameDevice({x, index, source}));
  return Scattering{{{d, x.size(d), wraps}, combine}, index, source};
}

// Whether a scatter into `x` needs a copy of it: to read it, to round once, or for a derivative.
bool NeedsCopy(const Expr& x, const Scattering& s) {
  const Combine combine = s.kernel.combine;
  if (s.index->storage() == x->storage() || s.source->storage() == x->storage()) return true;
  return combine && (Widened(x.dtype()) != x.dtype() ||
                     (combine != kAdd && ShouldRecord(x.context(), x, {x, s.source})));
}

// What a combining scatter leaves at each of its indices, if that is cheaper to find than a widened
// copy of `x`. The elements that share a place are combined in the place of one of them.
std::optional<Expr> CombinedAtIndices(const Expr& x, const Scattering& s) {
  const auto& [dim, bound, wraps] = static_cast<const IndexedDim&>(s.kernel);
  if (!s.kernel.combine || Widened(x.dtype()) == x.dtype() || !x.context().vmap_dims.empty() ||
      s.index.rank() == 0 || s.index.numel() == 0 || s.index.numel() > x.numel() / 8 ||
      ShouldRecord(x.context(), x, {x, s.source}))
    return std::nullopt;
  const Expr index = WithoutRepeats(s.index, ~Bit(dim));
  Dims places = index.shape(), along(index.rank(), 0);
  places[dim] = bound;
  along[dim] = 1;
  if (Numel(places) > x.numel() / 2) return std::nullopt;
  const Expr chosen = Scatter(NewFull(index, places, 0), dim, index,
                              Positions(index, {index.shape(), along}), {}, wraps);
  const Expr slots = Expand(Gather(chosen, dim, index, wraps), s.index.shape());
  const Expr combined =
      Scatter(Wide(Gather(x, dim, s.index, wraps)), dim, slots, Wide(s.source), s.kernel.combine);
  return Cast(Gather(combined, dim, slots), x.dtype());
}

// The ops below take Scatter or ScatterInto, and so serve both the plain and the in-place form.
using Scatterer = decltype(&Scatter);

template <Scatterer scatter>
Expr ScatterOp(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
               std::optional<std::string_view> reduce) {
  if (reduce && *reduce != "add" && *reduce != "multiply")
    return Invalid("reduce must be None, 'add' or 'multiply'");
  return scatter(x, dim, index, source,
                 !reduce            ? Combine()
                 : *reduce == "add" ? kAdd
                                    : kMul,
                 false);
}

template <Scatterer scatter>
Expr ScatterAdd(const Expr& x, int64_t dim, const Expr& index, const Expr& source) {
  return scatter(x, dim, index, source, kAdd, false);
}

template <Scatterer scatter>
Expr ScatterSlices(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
                   Combine combine, bool wraps) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  const Expr spread = ForSlices(x, d, index);
  TD_PROPAGATE(spread);
  TD_PROPAGATE(source);
  if (!source->is_number() && source.shape() != spread.shape())
    return Invalid(index.numel(), " indices into shape ", Show(x.shape()),
                   " do not fit a source of shape ", Show(source.shape()));
  return scatter(x, d, spread, source, combine, wraps);
}

template <Scatterer scatter>
Expr IndexAdd(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
              std::optional<Scalar> alpha) {
  return ScatterSlices<scatter>(x, dim, index, alpha ? source * *alpha : source, kAdd, false);
}

template <Scatterer scatter>
Expr IndexCopy(const Expr& x, int64_t dim, const Expr& index, const Expr& source) {
  return ScatterSlices<scatter>(x, dim, index, source, {}, false);
}

// Through a mask, so that an index given twice does not count twice in the value's gradient.
Expr IndexFill(const Expr& x, int64_t dim, const Expr& index, const Expr& value) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  TD_RETURN_IF_ERROR(CheckFillValue(value));
  if (index.rank() > 1)
    return OutOfRange("the indices must be a vector, not shape ", Show(index.shape()));
  const Expr chosen = Scatter(Iota(x, x.size(d)) < 0, 0, index, true, {}, /*wraps=*/true);
  return Where(ForSlices(x, d, chosen), Cast(value, x.dtype()), x);
}

Expr IndexFillInto(const Expr& x, int64_t dim, const Expr& index, const Expr& value) {
  if (x.numel() == 0 || ShouldRecord(x.context(), x, {value}))
    return Update(x, [&] { return IndexFill(x, dim, index, value); });
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  TD_RETURN_IF_ERROR(CheckFillValue(value));
  const Expr spread = ForSlices(x, d, index),
             fill = Cast(MoveImplicitly(value, x->device()), x.dtype());
  return ScatterInto(x, d, spread, fill->is_number() ? fill : Expand(Clone(fill), spread.shape()),
                     {},
                     /*wraps=*/true);
}

absl::StatusOr<Opcode> CombineFor(std::string_view reduce) {
  if (reduce == "sum" || reduce == "mean") return kAdd;
  if (reduce == "prod") return kMul;
  if (reduce == "amax") return kMaximum;
  if (reduce == "amin") return kMinimum;
  return Invalid("reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin'");
}

template <Scatterer scatter>
Expr ScatterReduce(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
                   std::string_view reduce, bool include_self) {
  TD_ASSIGN(const Opcode combine, CombineFor(reduce));
  // Integers have no infinity, and no gradient for which any of their own elements would make a
  // tie.
  const Expr neutral = combine == kAdd || combine == kMul ? Expr(combine == kMul)
                       : !IsFloat(x.dtype())              ? source
                       : combine == kMaximum              ? Expr(-kInfinity)
                                                          : Expr(kInfinity);
  const Expr start = include_self ? x : scatter(x, dim, index, neutral, {}, false);
  Expr total = scatter(start, dim, index, source, combine, false);
  if (reduce != "mean") return total;
  const Expr count = Maximum(
      Scatter(Positions(x, Broadcast({}, x.shape())) + include_self, dim, index, 1, kAdd), 1);
  return IsInexact(x.dtype()) ? total / count : Cast(FloorDivide(total, count), x.dtype());
}

// This may write twice, so the operands are checked before the first.
Expr ScatterReduceInto(const Expr& x, int64_t dim, const Expr& index, const Expr& source,
                       std::string_view reduce, bool include_self) {
  TD_ASSIGN(const Opcode combine, CombineFor(reduce));
  TD_ASSIGN(const Scattering s, PrepareScatter(x, dim, index, source, combine, false));
  if (reduce != "mean" && !NeedsCopy(x, s))
    return ScatterReduce<ScatterInto>(x, dim, s.index, s.source, reduce, include_self);
  return Update(
      x, [&] { return ScatterReduce<Scatter>(x, dim, index, source, reduce, include_self); });
}

Expr GatherOp(const Expr& x, int64_t dim, const Expr& index) { return Gather(x, dim, index); }
Expr IndexSelectOp(const Expr& x, int64_t dim, const Expr& index) {
  return IndexSelect(x, dim, index);
}

Expr TakeAlongDim(const Expr& x, const Expr& index, MaybeDim dim) {
  if (!dim) return Flatten(Take(x, index));
  if (x.rank() != index.rank())
    return Invalid("shapes ", Show(x.shape()), " and ", Show(index.shape()), " differ in rank");
  TD_ASSIGN(const int d, WrapDim(*dim, x.rank()));
  TD_ASSIGN(Dims shape, BroadcastShapes(ReducedShape(x.shape(), Bit(d), true),
                                        ReducedShape(index.shape(), Bit(d), true)));
  if (x.rank() > 0) shape[d] = -1;
  return Gather(Expand(x, shape), d, Expand(index, shape), /*wraps=*/true);
}

Expr OneHot(const Expr& labels, int64_t classes) {
  if (labels.dtype() != DType::kInt64)
    return Invalid("the labels must be int64, not ", labels.dtype());
  if (classes == -1) {
    if (labels.numel() == 0) return Invalid("cannot tell the number of classes from no labels");
    TD_ASSIGN(classes, ReadCount(Max(labels) + 1));
  }
  Dims shape = labels.shape();
  shape.push_back(classes);
  return Scatter(NewFull(labels, shape, 0), -1, Unsqueeze(labels, -1), 1);
}

}  // namespace

Expr AsIndices(const Expr& index, const Expr& x) {
  TD_PROPAGATE(index);
  if (!IsInteger(index.dtype())) return OutOfRange("indices must be integers, not ", index.dtype());
  return Cast(MoveImplicitly(index, x->device()), DType::kInt64);
}

Expr ForSlices(const Expr& x, int dim, const Expr& index) {
  TD_PROPAGATE(index);
  if (index.rank() > 1)
    return OutOfRange("the indices must be a vector, not shape ", Show(index.shape()));
  if (x.rank() == 0 && index.numel() != 1)
    return OutOfRange("a 0-d tensor takes one index, not ", index.numel());
  Dims along(x.rank(), 1), shape = x.shape();
  if (x.rank() > 0) along[dim] = shape[dim] = index.numel();
  const Expr placed = IsInteger(index.dtype()) ? AsIndices(index, x) : index;
  return Expand(Reshape(placed, along), shape);
}

Expr Gather(const Expr& x, int64_t dim, const Expr& index, bool wraps) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  return Apply(GatherPrimitive({d, x.size(d), wraps}), {x, AsIndices(index, x)});
}

Expr IndexSelect(const Expr& x, int64_t dim, const Expr& index, bool wraps) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  return Gather(x, d, ForSlices(x, d, index), wraps);
}

Expr Scatter(const Expr& x, int64_t dim, const Expr& index, const Expr& source, Combine combine,
             bool wraps) {
  TD_ASSIGN(const Scattering s, PrepareScatter(x, dim, index, source, combine, wraps));
  auto scatter = [&](const Expr& start) {
    return Apply(ScatterPrimitive(s.kernel),
                 {start, s.index, Cast(s.source, start.ok() ? start.dtype() : x.dtype())});
  };
  return combine ? InFullPrecision(x, scatter) : scatter(x);
}

Expr ScatterInto(const Expr& x, int64_t dim, const Expr& index, const Expr& source, Combine combine,
                 bool wraps) {
  TD_RETURN_IF_ERROR(CheckWritable(x));
  TD_ASSIGN(const Scattering s, PrepareScatter(x, dim, index, source, combine, wraps));
  if (const std::optional<Expr> combined = CombinedAtIndices(x, s))
    return ScatterInto(x, dim, s.index, *combined, {}, wraps);
  if (NeedsCopy(x, s))
    return Update(x, [&] { return Scatter(x, dim, s.index, s.source, combine, wraps); });
  // With one index, as for a cache of keys, the kernel itself writes all or nothing.
  std::optional<Expr> checked;
  if (const Expr distinct = WithoutRepeats(s.index, ~DimMask{0});
      x->storage()->serial() < x.context().preserved_below &&
      distinct.numel() * ExampleCount(distinct->vmap_dims()) > 1) {
    TD_PROPAGATE(checked.emplace(Checked(distinct, s.kernel)));
  }
  TD_PROPAGATE(Update(x, [&] {
    return Apply(ScatterPrimitive(s.kernel, /*in_place=*/true), {x, s.index, s.source});
  }));
  LaunchScatter(s.kernel, x, s.index, s.source, checked);
  return x;
}

void AddIndexingOps(OpList& ops) {
  // clang-format off
  ops.Add("gather(input, dim, index)", &GatherOp, "Picks one element along a dimension for each index.");
  ops.Add("take_along_dim(input, indices, dim=None)", &TakeAlongDim, "Like gather, with broadcasting and negative indices.");
  ops.Add("take(input, index)", &Take, "Picks elements by their row-major positions.");
  ops.Add("index_select(input, dim, index)", &IndexSelectOp, "Picks whole slices along a dimension.");
  ops.Add("scatter(input, dim, index, src: Operand, *, reduce=None)", &ScatterOp<Scatter>, "Puts each element of src at its index along a dimension.").AndInPlace(&ScatterOp<ScatterInto>);
  ops.Add("scatter_add(input, dim, index, src)", &ScatterAdd<Scatter>, "Adds each element of src at its index along a dimension.").AndInPlace(&ScatterAdd<ScatterInto>);
  ops.Add("scatter_reduce(input, dim, index, src, reduce, *, include_self=True)", &ScatterReduce<Scatter>, "Combines the elements at each index by 'sum', 'prod', 'mean', 'amax' or 'amin'.").AndInPlace(&ScatterReduceInto);
  ops.Add("index_add(input, dim, index, source, *, alpha=None)", &IndexAdd<Scatter>, "Adds whole slices at their indices.").AndInPlace(&IndexAdd<ScatterInto>);
  ops.Add("index_copy(input, dim, index, source)", &IndexCopy<Scatter>, "Puts whole slices at their indices.").AndInPlace(&IndexCopy<ScatterInto>);
  ops.Add("index_fill(input, dim, index, value: Operand)", &IndexFill, "Sets the slices at some indices to a value.").AndInPlace(&IndexFillInto);
  ops.Add("one_hot(tensor, num_classes=-1)", &OneHot, "A 1 at each label's index along a new last dimension.").DependsOnData();
  // clang-format on
}

}  // namespace tensord
