#include "core/cpu/patch.h"

#include <algorithm>
#include <cstdlib>

#include "core/cpu/loops.h"
#include "core/types/element.h"

namespace tensord::cpu {
namespace {

// A shorter column is not worth a loop of its own.
constexpr int64_t kMinColumn = 4;
// The L1 cache holds this many lines wherever they lie.
constexpr int64_t kCacheWays = 8;

template <typename T>
void CopyLine(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t count) {
  if (to_stride == 1 && from_stride == 1) {
    std::copy_n(from, count, to);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

// A patch and its block, cut into rows or into columns.
struct Lines {
  int64_t count, length;
  struct {
    int64_t gap, stride;  // Between lines, and along one.
  } in_patch, in_block;
};

// A transposed patch is copied by columns, which finishes with each cache line at once. Columns
// that lie a power of two apart would evict each other before the next row came back to them.
Lines LinesOf(const Patch& patch) {
  const auto& [first, dtype, rows, cols, row_stride, col_stride] = patch;
  if (row_stride == 1 && std::abs(col_stride) > 1 && rows >= kMinColumn && cols > kCacheWays)
    return {cols, rows, {col_stride, 1}, {1, cols}};
  return {rows, cols, {row_stride, col_stride}, {cols, 1}};
}

}  // namespace

void Patch::CopyToBlock(void* block) const {
  if (col_stride == 0) return FillRows(dtype, first, row_stride, block, rows, cols);
  VisitBits(dtype, [&]<typename T>(T) {
    const Lines lines = LinesOf(*this);
    for (int64_t i = 0; i < lines.count; ++i) {
      CopyLine(reinterpret_cast<const T*>(first) + i * lines.in_patch.gap, lines.in_patch.stride,
               static_cast<T*>(block) + i * lines.in_block.gap, lines.in_block.stride,
               lines.length);
    }
  });
}

void Patch::CopyFromBlock(const void* block) const {
  VisitBits(dtype, [&]<typename T>(T) {
    const Lines lines = LinesOf(*this);
    for (int64_t i = 0; i < lines.count; ++i) {
      CopyLine(static_cast<const T*>(block) + i * lines.in_block.gap, lines.in_block.stride,
               reinterpret_cast<T*>(first) + i * lines.in_patch.gap, lines.in_patch.stride,
               lines.length);
    }
  });
}

}  // namespace tensord::cpu
