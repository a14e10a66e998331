#include "core/ops/indexing/selection.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/indexing/sort.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/reduce/scan.h"
#include "core/ops/shape/blocks.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// The elements that some index tensors pick. Their dimensions are brought together and merged, so
// that one vector of indices serves along one dimension.
struct Selection {
  Dims order;   // Of the tensor's dimensions, with the indexed ones together.
  Dims merged;  // Its shape after that, with those merged into one.
  int dim = 0;  // That one.
  Expr index = 0;
  Dims shape;  // Of the elements picked.
};

absl::Status CheckMask(const Expr& mask, const Expr& x, int dim) {
  if (mask.rank() > 0 && dim + mask.rank() <= x.rank() &&
      std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + dim))
    return absl::OkStatus();
  return OutOfRange("a mask of shape ", Show(mask.shape()), " does not match shape ",
                    Show(x.shape()), " at dimension ", dim);
}

// Counts negative indices from the end. A gather of zeros makes one that is out of bounds fail.
Expr Wrapped(const Expr& index, int64_t size) {
  const Expr zeros =
      Gather(Expand(Positions(index, {}), {size}), 0, Flatten(index), /*wraps=*/true);
  return Where(index < 0, index + size, index) + Reshape(zeros, index.shape());
}

absl::StatusOr<Selection> Resolve(const Expr& x, const Exprs& indices,
                                  const std::optional<Dims>& dims) {
  if (indices.empty() || (dims && dims->size() != indices.size()))
    return OutOfRange("needs some indices, and a dimension for each");
  Selection s;
  Dims indexed;
  Exprs flat;
  Dims sizes;
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t free = indexed.empty() ? 0 : indexed.back() + 1, dim = dims ? (*dims)[i] : free;
    if (dim < free || dim >= x.rank())
      return OutOfRange("too many indices for shape ", Show(x.shape()),
                        ", or their dimensions do not rise");
    const bool is_mask = indices[i].dtype() == DType::kBool;
    if (is_mask) TD_RETURN_IF_ERROR(CheckMask(indices[i], x, dim));
    for (int d = 0; d < (is_mask ? indices[i].rank() : 1); ++d) indexed.push_back(dim + d);
    sizes.push_back(is_mask ? indices[i].numel() : x.size(dim));
    flat.push_back(AsIndices(is_mask ? FlatNonzero(indices[i]) : indices[i], x));
    TD_PROPAGATE(flat.back());
  }
  const bool picks_any = std::ranges::all_of(flat, [](const Expr& e) { return e.numel() > 0; });
  int64_t extent = 1;
  for (size_t i = 0; i < flat.size(); ++i) {
    Expr index = flat[i];
    const int64_t size = sizes[i];
    // Among several, each index is first checked against its own dimension.
    if (picks_any && flat.size() > 1 && indices[i].dtype() != DType::kBool)
      index = Wrapped(index, size);
    TD_PROPAGATE(index);
    if (!BroadcastShapes(s.index.shape(), index.shape()).ok())
      return OutOfRange("indices of shapes ", Show(s.index.shape()), " and ", Show(index.shape()),
                        " do not broadcast");
    s.index = i == 0 ? index : s.index * size + index;
    TD_PROPAGATE(s.index);
    extent *= size;
  }
  // As in NumPy, the indices' shape takes the place of their dimensions if those are adjacent, and
  // comes first otherwise.
  s.dim = indexed.back() - indexed.front() + 1 == std::ssize(indexed) ? indexed.front() : 0;
  for (int d = 0; d < x.rank(); ++d) {
    if (std::ranges::find(indexed, d) != indexed.end()) continue;
    s.order.push_back(d);
    s.shape.push_back(x.size(d));
  }
  s.merged = s.shape;
  s.order.insert(s.order.begin() + s.dim, indexed.begin(), indexed.end());
  s.merged.insert(s.merged.begin() + s.dim, extent);
  s.shape.insert(s.shape.begin() + s.dim, s.index.shape().begin(), s.index.shape().end());
  s.index = Flatten(s.index);
  return s;
}

// The operands of the gather or the scatter that reaches a selection.
struct Access {
  Expr target;
  int dim;
  Expr index;
};

// Indexes the span of storage that `x` lies in, by each element's position there.
Access ByPosition(const Expr& x, const Selection& s) {
  const Layout moved = Permute(x, s.order)->layout();
  const int64_t begin = moved.begin(), last = s.dim + moved.rank() - std::ssize(s.merged);
  Expr rest = Wrapped(s.index, s.merged[s.dim]), offsets = 0;
  for (int64_t d = last; d >= s.dim; rest = FloorDivide(rest, moved.shape[d--]))
    offsets = offsets + Remainder(rest, moved.shape[d]) * moved.strides[d];
  Layout others = {s.merged, moved.strides, moved.offset - begin};
  others.strides.erase(others.strides.begin() + s.dim, others.strides.begin() + last);
  others.shape[s.dim] = s.index.numel();
  others.strides[s.dim] = 0;
  const Expr positions = Positions(x, others);
  return {AsStrided(x, {{moved.end() - begin}, {1}, begin}), 0,
          Flatten(positions + ForSlices(positions, s.dim, offsets))};
}

// Where no view merges the indexed dimensions, the target is a copy of `x`. For a small part of
// it, positions cost less. But a span has elements that are not in `x`, so the tape cannot take
// one.
Access AccessTo(const Expr& x, const Selection& s, bool is_recorded) {
  constexpr int64_t kSmallPart = 8;
  const Expr moved = std::ranges::is_sorted(s.order) ? x : Permute(x, s.order);
  if (!is_recorded && Numel(s.shape) < x.numel() / kSmallPart &&
      !Reshaped(moved->layout(), s.merged))
    return ByPosition(x, s);
  const Expr target = moved.shape() == s.merged ? moved : Reshape(moved, s.merged);
  return {target, s.dim, ForSlices(target, s.dim, s.index)};
}

Expr Pick(const Expr& x, const Selection& s) {
  TD_RETURN_IF_ERROR(CheckShape(s.shape));
  const auto [target, dim, index] = AccessTo(x, s, ShouldRecord(x.context(), x, {x}));
  return Reshape(Gather(target, dim, index, /*wraps=*/true), s.shape);
}

Expr Index(const Expr& x, const Exprs& indices, const std::optional<Dims>& dims) {
  TD_ASSIGN(const Selection s, Resolve(x, indices, dims));
  return Pick(x, s);
}

Expr IndexPutInto(const Expr& x, const Exprs& indices, const Expr& given, bool accumulate,
                  const std::optional<Dims>& dims) {
  TD_RETURN_IF_ERROR(CheckWritable(x));
  Expr values = given->is_number()  ? NewFull(x, {}, given->number())
                : given.rank() == 0 ? MoveImplicitly(given, x->device())
                                    : given;
  values = Cast(values, x.dtype());
  TD_PROPAGATE(values);
  // One value under one mask needs no count of the elements.
  if (const int64_t dim = dims && !dims->empty() ? dims->front() : 0;
      indices.size() == 1 && indices[0].dtype() == DType::kBool && values.rank() == 0 &&
      !accumulate && dim >= 0 && dim < x.rank()) {
    TD_RETURN_IF_ERROR(CheckMask(indices[0], x, dim));
    Dims shape = indices[0].shape();
    shape.resize(x.rank() - dim, 1);
    return Update(x, [&] {
      return Where(Reshape(MoveImplicitly(indices[0], x->device()), shape), values, x);
    });
  }
  TD_ASSIGN(const Selection s, Resolve(x, indices, dims));
  while (values.rank() > std::ssize(s.shape) && values.size(0) == 1) values = Squeeze(values, 0);
  if (!BroadcastsTo(values.shape(), s.shape))
    return Invalid("cannot write a value of shape ", Show(values.shape()), " into shape ",
                   Show(s.shape));
  TD_RETURN_IF_ERROR(CheckShape(s.shape));
  const auto [target, dim, index] = AccessTo(x, s, ShouldRecord(x.context(), x, {x, values}));
  Expr written =
      ScatterInto(target, dim, index, Reshape(Expand(values, s.shape), index.shape()),
                  accumulate ? std::optional(Opcode::kAdd) : std::nullopt, /*wraps=*/true);
  if (target->storage() != x->storage()) {
    const Expr moved = Permute(x, s.order);
    written = Assign(moved, Reshape(written, moved.shape()));
  }
  return written.ok() ? x : written;
}

Expr IndexPut(const Expr& x, const Exprs& indices, const Expr& values, bool accumulate,
              const std::optional<Dims>& dims) {
  return IndexPutInto(Clone(x), indices, values, accumulate, dims);
}

Expr Nonzero(const Expr& x) {
  Expr positions = Unsqueeze(FlatNonzero(x), 1);
  TD_PROPAGATE(positions);
  if (x.rank() == 1) return positions;
  Expr coordinates = NewFull(positions, {positions.size(0), x.rank()}, 0);
  const Dims steps = ContiguousLayout(x.shape()).strides;
  for (int d = 0; d < x.rank() && positions.numel() > 0; ++d)
    TD_PROPAGATE(Assign(Slice(coordinates, 1, d, 1),
                        Remainder(FloorDivide(positions, steps[d]), x.size(d))));
  return coordinates;
}

absl::StatusOr<Dims> ShapeUnder(const Expr& x, const Expr& mask) {
  if (mask.dtype() != DType::kBool) return Invalid("the mask must be bool, not ", mask.dtype());
  return BroadcastShapes(x.shape(), mask.shape());
}

Expr MaskedSelect(const Expr& x, const Expr& mask) {
  TD_ASSIGN(const Dims shape, ShapeUnder(x, mask));
  return Take(Expand(x, shape), FlatNonzero(Expand(mask, shape)));
}

Expr MaskedScatter(const Expr& x, const Expr& mask, const Expr& source) {
  TD_ASSIGN(const Dims shape, ShapeUnder(x, mask));
  if (source.dtype() != x.dtype())
    return Invalid("the input is ", x.dtype(), " and the source is ", source.dtype());
  const Expr flat = Flatten(Expand(mask, shape));
  const Expr places = Where(flat, Scan(Opcode::kAdd, Cast(flat, DType::kInt64), 0) - 1, 0);
  const Expr values = source.numel() > 0 ? Flatten(source) : NewFull(source, {1}, 0) + Sum(source);
  return Require(
      Where(mask,
            Reshape(Gather(values, 0, Minimum(places, std::max<int64_t>(source.numel() - 1, 0))),
                    shape),
            x),
      ~flat | (places < source.numel()),
      Invalid("the source has fewer elements than the mask picks"));
}

Expr RepeatInterleave(const Expr& input, const Expr& repeats, MaybeDim dim,
                      std::optional<int64_t> output_size) {
  const Expr x = dim ? input : Flatten(input);
  TD_PROPAGATE(x);
  if (x.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to repeat along");
  TD_ASSIGN(const int d, WrapDim(dim.value_or(0), x.rank()));
  if (!IsInteger(repeats.dtype()) || repeats.rank() > 1)
    return Invalid("repeats must be an integer or a vector of them");
  if (repeats->is_number()) {
    Dims shape = x.shape();
    shape.insert(shape.begin() + d + 1, repeats->number().As<int64_t>());
    TD_RETURN_IF_ERROR(CheckShape(shape));
    const Expr copies =
        CopyAs(Expand(Unsqueeze(x, d + 1), shape), x.dtype(), ContiguousLayout(shape));
    shape[d] *= shape[d + 1];
    shape.erase(shape.begin() + d + 1);
    return Reshape(copies, shape);
  }
  const Expr counts = Expand(AsIndices(repeats, x), {x.size(d)});
  const Expr total = Require(Sum(counts), counts >= 0, Invalid("repeats must not be negative"));
  if (!output_size) {
    TD_ASSIGN(output_size, ReadCount(total));
  }
  const Expr sources =
      SearchSorted(Scan(Opcode::kAdd, counts, 0), Iota(x, *output_size), /*right=*/true);
  return IndexSelect(x, d,
                     Require(sources, Equal(total, *output_size),
                             Invalid("output_size is not the sum of the repeats")));
}

}  // namespace

// Each element writes its position to the slot of its rank. The zeros all share a spare one.
Expr FlatNonzero(const Expr& x) {
  TD_PROPAGATE(x);
  if (x.numel() == 0) return Iota(x, 0);
  // A mask that is the same for all examples has one count.
  const Override<VmapDims> own(x.context().vmap_dims, x->vmap_dims());
  const Expr mask = Cast(Detached(x), DType::kBool);
  TD_ASSIGN(const int64_t count, ReadCount(CountTrue(mask)));
  if (count == 0) return Iota(x, 0);
  const Expr slots = Iota(x, count + 1);
  Expr last = -1;  // The slot that was filled last.
  int64_t first = 0;
  TD_RETURN_IF_ERROR(ForEachBlock(x.shape(), BlockElements(x), [&](const Block& block) {
    const Expr part = Flatten(Within(mask, block)),
               ranks = Scan(Opcode::kAdd, Cast(part, DType::kInt64), 0);
    const Expr written = ScatterInto(slots, 0, Where(part, last + ranks, count),
                                     Positions(x, {{part.numel()}, {1}, first}));
    last = last + Select(ranks, 0, -1);
    first += part.numel();
    return written.status();
  }));
  return Slice(slots, 0, 0, count);
}

Expr Take(const Expr& x, const Expr& index) {
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  return Pick(x, {order, {x.numel()}, 0, AsIndices(Flatten(index), x), index.shape()});
}

void AddSelectionOps(OpList& ops) {
  // clang-format off
  ops.Add("index(input, indices, dims=None)", &Index, "NumPy's advanced indexing, by integer tensors and masks. dims has the first dimension of each.").DependsOnData();
  ops.Add("index_put(input, indices, values: Operand, accumulate=False, *, dims=None)", &IndexPut, "Writes or adds values to the elements that index would pick.").AndInPlace(&IndexPutInto);
  ops.Add("nonzero(input)", &Nonzero, "The coordinates of each element that is not zero, as a row.").DependsOnData();
  ops.Add("masked_select(input, mask)", &MaskedSelect, "The elements where the mask is true, as a vector.").DependsOnData();
  ops.Add("masked_scatter(input, mask, source)", &MaskedScatter, "Puts the elements of source, in order, where the mask is true.").AndInPlace();
  ops.Add("repeat_interleave(input, repeats: Operand, dim=None, *, output_size=None)", &RepeatInterleave, "Repeats each slice, by one count or by a count for each.").DependsOnData();
  // clang-format on
}

}  // namespace tensord
