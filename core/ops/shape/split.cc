// Ops that cut a tensor into views.
#include <algorithm>

#include "core/device/loop_nest.h"
#include "core/ops/families.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

absl::StatusOr<int64_t> SizeToCut(const Expr& x, int64_t dim) {
  if (x.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to cut");
  TD_ASSIGN(const int d, WrapDim(dim, x.rank()));
  return x.size(d);
}

absl::Status CheckCount(int64_t count) {
  return count <= kMaxResults ? absl::OkStatus()
                              : Invalid("an op may have ", kMaxResults, " results, not ", count);
}

ExprsOr SplitWithSizes(const Expr& x, const Dims& sizes, int64_t dim) {
  TD_ASSIGN(int64_t left, SizeToCut(x, dim));
  TD_RETURN_IF_ERROR(CheckCount(std::ssize(sizes)));
  const int64_t size = left;
  Exprs pieces;
  for (const int64_t length : sizes) {
    if (length < 0 || length > left) break;
    pieces.push_back(Slice(x, dim, size - left, length));
    left -= length;
  }
  if (left != 0 || pieces.size() != sizes.size())
    return Invalid("sizes ", Show(sizes), " do not add up to ", size);
  return pieces;
}

ExprsOr Split(const Expr& x, int64_t length, int64_t dim) {
  TD_ASSIGN(const int64_t size, SizeToCut(x, dim));
  if (length < 0 || (length == 0 && size > 0))
    return Invalid("cannot cut size ", size, " into pieces of ", length);
  if (length >= size) return SplitWithSizes(x, {size}, dim);
  TD_RETURN_IF_ERROR(CheckCount(CeilDiv(size, length)));
  Dims sizes(size / length, length);
  if (size % length != 0) sizes.push_back(size % length);
  return SplitWithSizes(x, sizes, dim);
}

// The first pieces are one longer than the others.
ExprsOr SplitEvenly(const Expr& x, int64_t count, int64_t dim) {
  TD_ASSIGN(const int64_t size, SizeToCut(x, dim));
  if (count <= 0) return Invalid("the number of pieces must be positive, not ", count);
  TD_RETURN_IF_ERROR(CheckCount(count));
  Dims sizes(count, size / count);
  std::fill_n(sizes.begin(), size % count, size / count + 1);
  return SplitWithSizes(x, sizes, dim);
}

ExprsOr Chunk(const Expr& x, int64_t count, int64_t dim) {
  TD_ASSIGN(const int64_t size, SizeToCut(x, dim));
  return count <= 0 || size == 0 ? SplitEvenly(x, count, dim)
                                 : Split(x, CeilDiv(size, std::min(count, size)), dim);
}

ExprsOr Unbind(const Expr& x, int64_t dim) {
  TD_ASSIGN(const int64_t size, SizeToCut(x, dim));
  TD_RETURN_IF_ERROR(CheckCount(size));
  Exprs slices;
  for (int64_t i = 0; i < size; ++i) slices.push_back(Select(x, dim, i));
  return slices;
}

}  // namespace

void AddSplitOps(OpList& ops) {
  // clang-format off
  ops.Add("split(input, split_size, dim=0) -> *", &Split, "Views of a given length. The last may be shorter.").View();
  ops.Add("split_with_sizes(input, split_sizes, dim=0) -> *", &SplitWithSizes, "Views of the given lengths.").View();
  ops.Add("chunk(input, chunks, dim=0) -> *", &Chunk, "At most that many views of equal length. The last may be shorter.").View();
  ops.Add("tensor_split(input, sections, dim=0) -> *", &SplitEvenly, "Exactly that many views, whose lengths differ by one at most.").View();
  ops.Add("unbind(input, dim=0) -> *", &Unbind, "The slices along a dimension.").View();
  // clang-format on
}

}  // namespace tensord
