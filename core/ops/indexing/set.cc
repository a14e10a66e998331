// Distinct values, and membership.
#include <optional>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/indexing/selection.h"
#include "core/ops/indexing/sort.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/reduce/scan.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// Pairs of ranks below this fit in an int64.
constexpr int64_t kMaxRanked = int64_t{1} << 31;

// The runs of equal elements in a vector, taken in some order.
struct Runs {
  Runs(const Expr& keys, bool sorted)
      : order(sorted ? Argsort(keys, 0) : Iota(keys, keys.numel())), starts(order) {
    const Expr line = Gather(keys, 0, order);
    starts = NotEqual(line, Roll(line, 1, 0)) | Equal(Iota(keys, keys.numel()), 0);
  }

  // For each element in its own place, the number of its run.
  Expr Numbers() const {
    return Scatter(order, 0, order, Scan(Opcode::kAdd, Cast(starts, DType::kInt64), 0) - 1);
  }

  Expr order;
  Expr starts;  // Whether each element, in that order, begins a run.
};

// One key for each row of a matrix, which compares as the rows do. Each round ranks the elements
// and joins the columns in pairs.
Expr RowKeys(Expr rows) {
  TD_PROPAGATE(rows);
  const int64_t count = rows.size(0);
  if (IsComplex(rows.dtype())) rows = Reshape(ViewAsReal(rows), {count, 2 * rows.size(1)});
  while (rows.ok() && rows.size(1) != 1) {
    if (rows.numel() == 0) return NewFull(rows, {count}, 0);
    if (rows.numel() > kMaxRanked)
      return Invalid("cannot compare slices of more than 2^31 elements in all");
    const Expr flat = Flatten(rows);
    TD_PROPAGATE(flat);
    const int64_t half = (rows.size(1) + 1) / 2;
    const Expr ranks = Pad(Reshape(Runs(flat, true).Numbers(), rows.shape()), 0, rows.size(1) % 2);
    rows = Slice(ranks, 1, 0, half, 2) * kMaxRanked + Slice(ranks, 1, 1, half, 2);
  }
  return Flatten(rows);
}

ExprsOr Distinct(const Expr& input, bool sorted, bool return_inverse, bool return_counts,
                 MaybeDim dim) {
  if (dim && input.rank() == 0)
    return OutOfRange("a 0-d tensor has no dimension to take slices along");
  TD_ASSIGN(const int d, WrapDim(dim.value_or(0), input.rank()));
  const Expr x = dim ? Detached(input) : Flatten(Detached(input));
  TD_PROPAGATE(x);
  const int64_t count = x.size(d);
  const Expr keys = RowKeys(Reshape(MoveDim(x, d, 0), {count, Extent(x.shape(), ~Bit(d))}));
  TD_PROPAGATE(keys);
  const Runs runs(keys, sorted);
  const Expr firsts = FlatNonzero(runs.starts);
  Exprs results = {IndexSelect(x, d, Gather(runs.order, 0, firsts))};
  if (return_inverse) results.push_back(Reshape(runs.Numbers(), dim ? Dims{count} : input.shape()));
  if (return_counts)
    results.push_back(count == 0 ? Clone(firsts) : Pad(firsts, -1, 1, count) - firsts);
  return results;
}

ExprsOr Unique(const Expr& x, bool /*sorted*/, bool return_inverse, bool return_counts,
               MaybeDim dim) {
  return Distinct(x, true, return_inverse, return_counts, dim);
}

ExprsOr UniqueConsecutive(const Expr& x, bool return_inverse, bool return_counts, MaybeDim dim) {
  return Distinct(x, false, return_inverse, return_counts, dim);
}

Expr IsIn(const Expr& elements, const Expr& tests, bool /*assume_unique*/, bool invert) {
  if (elements->is_number() || tests->is_number()) {
    const Expr equal = Equal(elements, tests), found = tests->is_number() ? equal : Sum(equal);
    return invert ? ~found : found;
  }
  // With few to test against, comparing each costs less than a sort.
  if (constexpr int64_t kFewTests = 16; tests.numel() > 0 && tests.numel() <= kFewTests) {
    const Expr found =
        Max(Equal(Unsqueeze(Flatten(elements), 0), Unsqueeze(Flatten(tests), 1)), Bit(0));
    return Reshape(invert ? ~found : found, elements.shape());
  }
  const Expr keys =
      RowKeys(Unsqueeze(Cat({Flatten(Detached(elements)), Flatten(Detached(tests))}, 0), 1));
  TD_PROPAGATE(keys);
  const Expr numbers = Runs(keys, true).Numbers();
  const Expr table = Scatter(Equal(Iota(keys, keys.numel()), -1) | invert, 0,
                             Slice(numbers, 0, elements.numel(), tests.numel()), !invert);
  return Reshape(Gather(table, 0, Slice(numbers, 0, 0, elements.numel())), elements.shape());
}

}  // namespace

void AddSetOps(OpList& ops) {
  // clang-format off
  ops.Add("unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None) -> ?", &Unique, "The distinct elements or slices in order and, if asked, where each of the input's went and how often each occurs.").DependsOnData();
  ops.Add("unique_consecutive(input, return_inverse=False, return_counts=False, dim=None) -> ?", &UniqueConsecutive, "Like unique, but only for runs of equal neighbours.").DependsOnData();
  ops.Add("isin(elements: Operand, test_elements: Operand, *, assume_unique=False, invert=False)", &IsIn, "Whether each element is among the test elements.");
  // clang-format on
}

}  // namespace tensord
