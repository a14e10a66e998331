#ifndef CORE_CPU_STORED_MATRIX_H_
#define CORE_CPU_STORED_MATRIX_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/device/task.h"

namespace tensord::cpu {

// An operand of a product as it lies in memory, which the loops widen as they load it. Its *lines*
// are its rows or its columns, whichever have adjacent elements.
struct StoredMatrix {
  // Those of a quantized matrix. See tuned::QuantizedProduct.
  struct Scales {
    const std::byte* data = nullptr;
    DType dtype = DType::kFloat32;
    int64_t leading = 0;
    int log_group = 0;  // A group has 2 to this power of weights, and at least kMinGroup.
  };
  static constexpr int64_t kMinGroup = 32;

  DType dtype;
  const std::byte* data;
  MatrixOrder order;
  Scales scales;
  // Where in all that the first element is. In a quantized line, that is a multiple of 8.
  int64_t line = 0, place = 0;

  bool is_quantized() const { return scales.data != nullptr; }

  StoredMatrix From(int64_t row, int64_t col) const {
    StoredMatrix rest = *this;
    rest.line += order.column_major ? col : row;
    rest.place += order.column_major ? row : col;
    return rest;
  }

  StoredMatrix Transposed() const {
    StoredMatrix transposed = *this;
    transposed.order.column_major = !order.column_major;
    return transposed;
  }

  // The first element of a line. A uint8_t holds two.
  template <typename T>
  const T* LineAt(int64_t i) const {
    return reinterpret_cast<const T*>(data) + (line + i) * order.leading +
           (std::is_same_v<T, uint8_t> ? place / 2 : place);
  }
};

inline StoredMatrix RowMajor(const float* data, int64_t row_stride) {
  return {DType::kFloat32, reinterpret_cast<const std::byte*>(data), {false, row_stride}};
}

// Whether the loops take a matrix of this dtype, without scales, for float32 sums.
constexpr bool WidensToFloat32(DType dtype) {
  return dtype == DType::kInt8 || Widened(dtype) == DType::kFloat32;
}

// In elements, where one part of `layout` starts if the last `rank` dimensions make a part.
inline int64_t OffsetOfPart(const Layout& layout, int rank, int64_t index) {
  int64_t offset = layout.offset;
  for (int d = layout.rank() - rank - 1; d >= 0 && index > 0; index /= layout.shape[d--])
    offset += index % layout.shape[d] * layout.strides[d];
  return offset;
}

// One of a batch, which MatrixOrderOf must accept.
inline StoredMatrix StoredMatrixAt(const Strided& operand, int64_t batch) {
  return {operand.dtype,
          operand.base + OffsetOfPart(operand.layout, 2, batch) * SizeOf(operand.dtype),
          *MatrixOrderOf(operand.layout)};
}

}  // namespace tensord::cpu

#endif  // CORE_CPU_STORED_MATRIX_H_
