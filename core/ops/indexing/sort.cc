#include "core/ops/indexing/sort.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/launcher.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

Expr ArgsortOp(const Expr& x, int64_t dim, bool descending, bool /*stable*/) {
  return Argsort(x, dim, descending);
}

ExprsOr Sort(const Expr& x, int64_t dim, bool descending, bool /*stable*/) {
  const Expr indices = Argsort(x, dim, descending);
  return Exprs{Gather(x, dim, indices), indices};
}

ExprsOr TopK(const Expr& x, int64_t k, int64_t dim, bool largest, bool /*sorted*/) {
  const Expr indices = Argsort(x, dim, largest, k);
  return Exprs{Gather(x, dim, indices), indices};
}

ExprsOr KthValue(const Expr& x, int64_t k, int64_t dim, bool keepdim) {
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (k < 1 || k > x.size(d)) return OutOfRange("k must be from 1 to ", x.size(d), ", not ", k);
  const Expr first = Argsort(x, d, false, k),
             index = x.rank() == 0 ? first : Clone(Slice(first, d, k - 1, 1));
  const Expr value = Gather(x, d, index);
  return keepdim ? Exprs{value, index} : Exprs{Squeeze(value, d), Squeeze(index, d)};
}

Expr SearchSortedOp(const Expr& sequence, const Expr& values, bool out_int32, bool right,
                    std::optional<std::string_view> side, const std::optional<Expr>& sorter) {
  if (side && *side != "right" && (*side != "left" || right))
    return Invalid("side must be 'left' or 'right', and agree with right");
  if (sorter && sorter->shape() != sequence.shape())
    return Invalid("a sorter of shape ", Show(sorter->shape()), " does not fit shape ",
                   Show(sequence.shape()));
  const Expr places = SearchSorted(sorter ? Gather(sequence, -1, *sorter) : sequence, values,
                                   right || side == "right");
  return Cast(places, out_int32 ? DType::kInt32 : DType::kInt64);
}

Expr Bucketize(const Expr& values, const Expr& boundaries, bool out_int32, bool right) {
  if (boundaries.rank() != 1)
    return Invalid("the boundaries must be a vector, not shape ", Show(boundaries.shape()));
  return SearchSortedOp(boundaries, values, out_int32, right, {}, {});
}

}  // namespace

Expr Argsort(const Expr& x, int64_t dim, bool descending, std::optional<int64_t> count) {
  TD_PROPAGATE(x);
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  if (IsComplex(x.dtype())) return Invalid("complex numbers have no order");
  if (count && (*count < 0 || *count > x.size(d)))
    return Invalid("k must be from 0 to ", x.size(d), ", not ", *count);
  if (x.rank() == 0) return Positions(x, {});
  const Expr rows = AsRows(MoveDim(Detached(x), d, -1), Widened(x.dtype()));
  TD_PROPAGATE(rows);
  Dims shape = rows.shape();
  shape.back() = count.value_or(x.size(d));
  const Expr indices = Allocate(x.context(), x->device(), DType::kInt64, shape);
  TD_PROPAGATE(indices);
  Launcher launcher(indices);
  launcher.Read(rows.tensor(), rows->layout());
  TD_RETURN_IF_ERROR(launcher.RunWithScratch(SortKernel{descending}));
  return Contiguous(MoveDim(indices, -1, d));
}

// A binary search, with all values taking each step together.
Expr SearchSorted(const Expr& sorted, const Expr& values, bool right) {
  TD_PROPAGATE(sorted);
  TD_PROPAGATE(values);
  const int rank = sorted.rank();
  if (rank == 0 || (rank > 1 && (values.rank() != rank ||
                                 !std::equal(sorted.shape().begin(), sorted.shape().end() - 1,
                                             values.shape().begin())))) {
    return Invalid("cannot search rows of shape ", Show(sorted.shape()), " for values of shape ",
                   Show(values.shape()));
  }
  if (IsComplex(ResultType(sorted.context(), {sorted, values})))
    return Invalid("complex numbers have no order");
  const Expr wanted = rank == 1 && !values->is_number() ? Flatten(values) : values;
  TD_PROPAGATE(wanted);
  const int64_t length = sorted.size(-1);
  Expr count = Positions(sorted, Broadcast({}, values->is_number() ? Dims{1} : wanted.shape()));
  for (int64_t step = std::bit_floor<uint64_t>(length); step > 0; step /= 2) {
    const Expr next = Minimum(count + step, length), probe = Gather(Detached(sorted), -1, next - 1);
    const Expr before = right ? (probe <= wanted) | IsNan(wanted)
                              : (probe < wanted) | (IsNan(wanted) & ~IsNan(probe));
    count = Where(before, next, count);
  }
  return Reshape(count, values.shape());
}

void AddSortOps(OpList& ops) {
  // clang-format off
  ops.Add("sort(input, dim=-1, descending=False, *, stable=False) -> values, indices", &Sort, "The sorted elements, and where they were. It is always stable, and NaN is the largest.");
  ops.Add("argsort(input, dim=-1, descending=False, *, stable=False)", &ArgsortOp, "The indices that sort a dimension.");
  ops.Add("topk(input, k, dim=-1, largest=True, sorted=True) -> values, indices", &TopK, "The k largest or smallest elements, in order.");
  ops.Add("kthvalue(input, k, dim=-1, keepdim=False) -> values, indices", &KthValue, "The kth smallest element.");
  ops.Add("searchsorted(sorted_sequence, values: Operand, *, out_int32=False, right=False, side=None, sorter=None)", &SearchSortedOp, "Where each value would go in its sorted row.");
  ops.Add("bucketize(input: Operand, boundaries, *, out_int32=False, right=False)", &Bucketize, "Which of the intervals between sorted boundaries each element is in.");
  // clang-format on
}

}  // namespace tensord
