// Shapes, and how a tensor's elements lie in its storage.
#ifndef CORE_TYPES_LAYOUT_H_
#define CORE_TYPES_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/types/dtype.h"

namespace tensord {

using Dims = absl::InlinedVector<int64_t, 4>;

// A set of dimensions, one bit each.
using DimMask = uint64_t;
constexpr DimMask Bit(int dim) { return DimMask{1} << dim; }

inline constexpr int kMaxRank = 64;
// Bounds element counts, strides and offsets, so that no count of bytes overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 58;

// Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ... All count elements.
// A stride may be zero or negative.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t numel() const;
  // The lowest position, and one past the highest.
  int64_t begin() const;
  int64_t end() const;
  // Whether the elements are adjacent, in row-major order.
  bool IsContiguous() const;
  // Whether they are adjacent in some order of the dimensions, none of them reversed.
  bool IsDense() const;
  // Whether two elements share a position. Interleaved layouts too large to enumerate count as
  // such.
  bool OverlapsItself() const;

  // For so few sizes, a loop costs far less than the calls of memcmp that the default makes.
  bool operator==(const Layout& other) const {
    bool same = offset == other.offset && rank() == other.rank();
    for (int d = 0; same && d < rank(); ++d)
      same = shape[d] == other.shape[d] && strides[d] == other.strides[d];
    return same;
  }
};

// Writes a shape as Python does: (2, 3) or (5,).
std::string Show(const Dims& dims);

Dims Concatenated(std::initializer_list<Dims> parts);
// The last `count` sizes, and all before those.
Dims Trailing(const Dims& shape, int count);
Dims Leading(const Dims& shape, int count);

// The shape must have passed CheckShape.
int64_t Numel(const Dims& shape);

// Refuses negative sizes, and shapes beyond kMaxRank or kMaxElements.
absl::Status CheckShape(const Dims& shape);

// Also refuses a layout that reaches outside a storage of `storage_size` elements.
absl::Status CheckLayout(const Layout& layout, int64_t storage_size);

// Resolves a negative `dim`. As in PyTorch, a 0-d tensor answers to 0 and -1.
absl::StatusOr<int> WrapDim(int64_t dim, int rank);
absl::StatusOr<DimMask> WrapDims(const Dims& dims, int rank);

absl::StatusOr<Dims> BroadcastShapes(const Dims& a, const Dims& b);
bool BroadcastsTo(const Dims& from, const Dims& to);

// Repeats `layout` with strides of 0. It must broadcast to `shape`.
Layout Broadcast(const Layout& layout, const Dims& shape);

Layout ContiguousLayout(const Dims& shape);

// A dense layout whose dimensions are ordered as in `models`, which all have that shape. Earlier
// models win. A result laid out like its operands is written in the order that they are read.
Layout DenseLayoutLike(const Dims& shape, absl::Span<const Layout* const> models);

// The same elements in another shape, if strides can express that.
std::optional<Layout> Reshaped(const Layout& layout, const Dims& shape);

// The real and imaginary parts of complex elements, along a new last dimension.
Layout PartsOf(Layout layout);

// Some elements of a storage. Views of one storage may differ in dtype.
struct Region {
  DType dtype;
  Layout layout;

  bool operator==(const Region&) const = default;
};

// Whether the ranges of bytes that two regions span have any in common.
bool RangesIntersect(const Region& a, const Region& b);

}  // namespace tensord

#endif  // CORE_TYPES_LAYOUT_H_
