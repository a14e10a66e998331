#include "core/types/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"

namespace tensord {
namespace {

constexpr int64_t kMaxEnumerated = 1 << 20;

// The (stride, size) of each dimension that has several elements, smallest stride first.
auto SortedSteps(const Layout& layout) {
  absl::InlinedVector<std::pair<int64_t, int64_t>, 4> steps;
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.shape[d] > 1) steps.emplace_back(std::abs(layout.strides[d]), layout.shape[d]);
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

bool HasRepeatedPosition(const Layout& layout) {
  std::vector<int64_t> positions = {0};
  for (const auto& [stride, size] : SortedSteps(layout)) {
    const size_t known = positions.size();
    for (size_t i = 0; i < known * (size - 1); ++i) positions.push_back(positions[i] + stride);
  }
  std::sort(positions.begin(), positions.end());
  return std::adjacent_find(positions.begin(), positions.end()) != positions.end();
}

// Positive if dimension `a` should lie outside `b`, negative if inside, and 0 if no model tells.
int CompareDims(int a, int b, absl::Span<const Layout* const> models) {
  for (const Layout* model : models) {
    const int64_t stride_a = std::abs(model->strides[a]), stride_b = std::abs(model->strides[b]);
    if (stride_a == 0 || stride_b == 0) continue;
    if (stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
    if (model->shape[a] > model->shape[b]) return 1;
  }
  return 0;
}

}  // namespace

int64_t Layout::numel() const { return Numel(shape); }

int64_t Layout::begin() const {
  int64_t first = offset;
  for (int d = 0; d < rank(); ++d) {
    if (shape[d] == 0) return offset;
    first += (shape[d] - 1) * std::min<int64_t>(strides[d], 0);
  }
  return first;
}

int64_t Layout::end() const {
  int64_t last = offset;
  for (int d = 0; d < rank(); ++d) {
    if (shape[d] == 0) return offset;
    last += (shape[d] - 1) * std::max<int64_t>(strides[d], 0);
  }
  return last + 1;
}

bool Layout::IsContiguous() const {
  int64_t expected = 1;
  for (int d = rank() - 1; d >= 0; --d) {
    if (shape[d] != 1 && strides[d] != expected) return numel() == 0;
    expected *= shape[d];
  }
  return true;
}

bool Layout::IsDense() const {
  if (IsContiguous()) return true;
  int64_t expected = 1;
  for (const auto& [stride, size] : SortedSteps(*this)) {
    if (stride != expected) return false;
    expected *= size;
  }
  return begin() == offset;
}

bool Layout::OverlapsItself() const {
  if (numel() == 0) return false;
  int64_t reach = 0;
  for (const auto& [stride, size] : SortedSteps(*this)) {
    if (stride <= reach)
      return stride == 0 || numel() > kMaxEnumerated || HasRepeatedPosition(*this);
    reach += stride * (size - 1);
  }
  return false;
}

std::string Show(const Dims& dims) {
  return absl::StrCat("(", absl::StrJoin(dims, ", "), dims.size() == 1 ? ",)" : ")");
}

Dims Concatenated(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Dims Trailing(const Dims& shape, int count) { return {shape.end() - count, shape.end()}; }
Dims Leading(const Dims& shape, int count) { return {shape.begin(), shape.end() - count}; }

int64_t Numel(const Dims& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

absl::Status CheckShape(const Dims& shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("a tensor may have ", kMaxRank, " dimensions, not ", shape.size());
  }
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) return Invalid("shape ", Show(shape), " has a negative size");
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      return Invalid("shape ", Show(shape), " overflows: a tensor may have 2^58 elements");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLayout(const Layout& layout, int64_t storage_size) {
  TD_RETURN_IF_ERROR(CheckShape(layout.shape));
  auto refuse = [&](const auto&... reason) {
    return Invalid("a view with shape ", Show(layout.shape), ", strides ", Show(layout.strides),
                   " and offset ", layout.offset, reason...);
  };
  if (layout.strides.size() != layout.shape.size()) return refuse(" needs one stride per size");
  if (layout.offset < 0) return refuse(" has a negative offset");
  __int128 first = layout.offset, last = layout.offset;
  for (int d = 0; d < layout.rank(); ++d) {
    const int64_t stride = layout.strides[d];
    if (stride > kMaxElements || stride < -kMaxElements) return refuse(" overflows");
    (stride < 0 ? first : last) += __int128{stride} * std::max<int64_t>(layout.shape[d] - 1, 0);
  }
  if (last > kMaxElements || first < -kMaxElements) return refuse(" overflows");
  if (layout.numel() > 0 && first < 0) return refuse(" starts before its storage");
  if (layout.numel() > 0 && last >= storage_size) {
    return refuse(" needs ", layout.end(), " elements, and is outside its storage of ",
                  storage_size);
  }
  return absl::OkStatus();
}

absl::StatusOr<int> WrapDim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) {
    return OutOfRange("dimension ", dim, " is out of range: expected ", -count, " to ", count - 1);
  }
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

absl::StatusOr<DimMask> WrapDims(const Dims& dims, int rank) {
  DimMask mask = 0;
  for (int64_t dim : dims) {
    TD_ASSIGN(const int d, WrapDim(dim, rank));
    if (mask & Bit(d)) return Invalid("dimension ", d, " is listed twice");
    mask |= Bit(d);
  }
  return mask;
}

absl::StatusOr<Dims> BroadcastShapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = shape[shape.size() - shorter.size() + i];
    if (size == 1) {
      size = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != size) {
      return Invalid("cannot broadcast ", Show(a), " with ", Show(b), ": sizes ",
                     std::min(size, shorter[i]), " and ", std::max(size, shorter[i]),
                     " differ, and neither is 1");
    }
  }
  TD_RETURN_IF_ERROR(CheckShape(shape));
  return shape;
}

bool BroadcastsTo(const Dims& from, const Dims& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t have, int64_t want) { return have == 1 || have == want; });
}

Layout Broadcast(const Layout& layout, const Dims& shape) {
  Layout result{shape, Dims(shape.size(), 0), layout.offset};
  const int added = result.rank() - layout.rank();
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.shape[d] == shape[added + d]) result.strides[added + d] = layout.strides[d];
  }
  return result;
}

Layout ContiguousLayout(const Dims& shape) {
  Layout layout{shape, Dims(shape.size())};
  int64_t stride = 1;
  for (int d = layout.rank() - 1; d >= 0; --d) {
    layout.strides[d] = stride;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return layout;
}

Layout DenseLayoutLike(const Dims& shape, absl::Span<const Layout* const> models) {
  if (std::all_of(models.begin(), models.end(),
                  [](auto* model) { return model->IsContiguous(); })) {
    return ContiguousLayout(shape);
  }
  // An insertion sort, innermost dimension first, because the models' order is only partial.
  absl::InlinedVector<int, 8> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (int next = 1; next < std::ssize(order); ++next) {
    for (int moving = next, other = next - 1; other >= 0; --other) {
      const int comparison = CompareDims(order[other], order[moving], models);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  Layout layout{shape, Dims(shape.size())};
  int64_t stride = 1;
  for (int d : order) {
    layout.strides[d] = stride;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return layout;
}

std::optional<Layout> Reshaped(const Layout& layout, const Dims& shape) {
  if (shape == layout.shape) return layout;
  Layout result = ContiguousLayout(shape);
  result.offset = layout.offset;
  if (layout.IsContiguous()) return result;
  // From the inside out, cut the new dimensions from runs of old ones that are evenly spaced.
  int next = layout.rank() - 1;
  int64_t run = 1, stride = 1;
  for (int d = result.rank() - 1; d >= 0; --d) {
    for (; run % shape[d] != 0; --next) {
      if (layout.shape[next] == 1) continue;
      if (run == 1) stride = layout.strides[next];
      if (layout.strides[next] != run * stride) return std::nullopt;
      run *= layout.shape[next];
    }
    result.strides[d] = stride;
    stride *= shape[d];
    run /= shape[d];
  }
  return result;
}

Layout PartsOf(Layout layout) {
  for (int64_t& stride : layout.strides) stride *= 2;
  layout.offset *= 2;
  layout.shape.push_back(2);
  layout.strides.push_back(1);
  return layout;
}

bool RangesIntersect(const Region& a, const Region& b) {
  return std::max(a.layout.begin() * SizeOf(a.dtype), b.layout.begin() * SizeOf(b.dtype)) <
         std::min(a.layout.end() * SizeOf(a.dtype), b.layout.end() * SizeOf(b.dtype));
}

}  // namespace tensord
