// The matrices that the CUDA libraries are given.
#ifndef TESTS_EMULATOR_OPERANDS_H_
#define TESTS_EMULATOR_OPERANDS_H_

#include <library_types.h>

#include <cstdint>

#include "core/cpu/lapack.h"
#include "tests/emulator/machine.h"

namespace emulator {

inline tensord::DType DTypeOf(cudaDataType type) {
  using enum tensord::DType;
  if (type == CUDA_R_32F || type == CUDA_R_64F) return type == CUDA_R_32F ? kFloat32 : kFloat64;
  if (type == CUDA_C_32F || type == CUDA_C_64F)
    return type == CUDA_C_32F ? kComplex64 : kComplex128;
  if (type == CUDA_R_32I || type == CUDA_R_64I) return type == CUDA_R_32I ? kInt32 : kInt64;
  return type == CUDA_R_8U ? kUInt8 : kFloat16;
}

inline Use Reads(const void* data, cudaDataType type, int64_t rows, int64_t cols = 1) {
  return {reinterpret_cast<uintptr_t>(data), rows * cols * SizeOf(DTypeOf(type)), false,
          Machine::Current()};
}

inline Use Writes(const void* data, cudaDataType type, int64_t rows, int64_t cols = 1) {
  Use use = Reads(data, type, rows, cols);
  use.writes = true;
  return use;
}

template <typename T = void>
T* OnHost(const void* data) {
  return data == nullptr ? nullptr
                         : reinterpret_cast<T*>(Machine::OnHost(reinterpret_cast<uintptr_t>(data)));
}

inline tensord::cpu::lapack::Matrix MatrixAt(const void* data, cudaDataType type, int rows,
                                             int cols) {
  return {DTypeOf(type), OnHost(data), rows, cols};
}

}  // namespace emulator

#endif  // TESTS_EMULATOR_OPERANDS_H_
