#ifndef CORE_CPU_PATCH_H_
#define CORE_CPU_PATCH_H_

#include <cstddef>
#include <cstdint>

#include "core/types/dtype.h"

namespace tensord::cpu {

// One operand's share of a tile.
struct Patch {
  std::byte* first;
  DType dtype;
  int64_t rows, cols;
  int64_t row_stride, col_stride;

  // Whether it is contiguous and row-major, so that loops can work on it in place.
  bool IsBlock() const {
    return (cols == 1 || col_stride == 1) && (rows == 1 || row_stride == cols);
  }
  void CopyToBlock(void* block) const;
  void CopyFromBlock(const void* block) const;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_PATCH_H_
