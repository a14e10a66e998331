#ifndef CORE_CPU_FLOAT_ROWS_H_
#define CORE_CPU_FLOAT_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "core/cpu/loops.h"
#include "core/cpu/stored_matrix.h"
#include "core/device/task.h"

namespace tensord::cpu {

// The rows of an operand, read and written as float32 whatever it stores. They are numbered through
// all its dimensions but the last.
class FloatRows {
 public:
  // Whether it is absent, or has rows of adjacent floats no wider than float32.
  static bool Suits(const Strided& operand) {
    return !operand.is_given() ||
           (Widened(operand.dtype) == DType::kFloat32 && HasAdjacentRows(operand));
  }
  static bool HasAdjacentRows(const Strided& operand) {
    return operand.layout.strides.back() == 1 || operand.layout.shape.back() == 1;
  }

  explicit FloatRows(const Strided& operand)
      : operand_(operand),
        widen_(FindLoop(Opcode::kCast, operand.dtype, DType::kFloat32)),
        round_(FindLoop(Opcode::kCast, DType::kFloat32, operand.dtype)) {}

  int64_t length() const { return operand_.layout.shape.back(); }

  std::byte* At(int64_t row, int64_t first = 0) const {
    return operand_.base + (OffsetOfPart(operand_.layout, 1, row) + first) * SizeOf(operand_.dtype);
  }

  // Returns the elements where they are, if they are float32, or else widened into `room`.
  const float* Read(int64_t row, int64_t first, int64_t count, float* room) const {
    if (operand_.dtype == DType::kFloat32) return reinterpret_cast<const float*>(At(row, first));
    widen_(At(row, first), nullptr, nullptr, room, count);
    return room;
  }
  const float* Read(int64_t row, float* room) const { return Read(row, 0, length(), room); }

  void Write(int64_t row, int64_t first, int64_t count, const float* values) const {
    round_(values, nullptr, nullptr, At(row, first), count);
  }
  void Write(int64_t row, const float* values) const { Write(row, 0, length(), values); }

 private:
  const Strided& operand_;
  const Loop widen_, round_;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_FLOAT_ROWS_H_
