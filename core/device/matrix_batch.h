#ifndef CORE_DEVICE_MATRIX_BATCH_H_
#define CORE_DEVICE_MATRIX_BATCH_H_

#include <cstddef>
#include <cstdint>

#include "core/device/task.h"

namespace tensord {

// The operands of a LapackKernel, one matrix at a time.
class MatrixBatch {
 public:
  explicit MatrixBatch(const Task& task) : task_(task), shape_(task.output().layout.shape) {}

  DType dtype() const { return task_.output().dtype; }
  int64_t count() const { return task_.outputs[1].layout.numel(); }
  int rows() const { return shape_[shape_.size() - 2]; }
  int cols() const { return shape_.back(); }
  int reflectors() const { return task_.inputs[1].layout.shape.back(); }
  // 'A' if U is square, and else 'S'.
  char svd_job() const {
    return task_.outputs[3].layout.numel() / count() / rows() == rows() ? 'A' : 'S';
  }

  std::byte* input(int operand, int64_t matrix) const {
    return Share(task_.inputs[operand], matrix);
  }
  std::byte* output(int operand, int64_t matrix) const {
    return Share(task_.outputs[operand], matrix);
  }
  int* info(int64_t matrix) const { return task_.outputs[1].first<int>() + matrix; }

 private:
  std::byte* Share(const Strided& operand, int64_t matrix) const {
    return operand.address() + operand.layout.numel() / count() * matrix * SizeOf(operand.dtype);
  }

  const Task& task_;
  const Dims& shape_;
};

}  // namespace tensord

#endif  // CORE_DEVICE_MATRIX_BATCH_H_
