// Stands in for libcublas: column-major products, with the argument rules of the cuBLAS manual.
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <vector>

#include "tests/emulator/handles.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/operands.h"

using emulator::Machine;
using emulator::Use;

namespace {

using Wide = std::complex<double>;

int SizeOf(cudaDataType type) { return tensord::SizeOf(emulator::DTypeOf(type)); }

// Keeps the highest bits of the significand, rounding to nearest even.
float Shortened(float x, int dropped) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t rounded = bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::isnan(x) ? x : std::bit_cast<float>(rounded >> dropped << dropped);
}

// op(X), for a batch of column-major matrices X.
struct Operand {
  uintptr_t address;
  cudaDataType type;
  bool transposed;
  int64_t rows, cols, leading, stride;

  int64_t stored_rows() const { return transposed ? cols : rows; }
  int64_t Index(int64_t batch, int64_t row, int64_t col) const {
    return batch * stride + (transposed ? row * leading + col : col * leading + row);
  }
  bool IsValid() const {
    return leading >= std::max<int64_t>(1, stored_rows()) && address % SizeOf(type) == 0;
  }
  Use Extent(int64_t batches, bool writes) const {
    return {address, (Index(batches - 1, rows - 1, cols - 1) + 1) * SizeOf(type), writes,
            Machine::Current()};
  }

  template <typename T>
  std::vector<T> Read(int64_t batch, bool as_tf32) const {
    std::vector<T> values(rows * cols);
    for (int64_t i = 0; i < rows * cols; ++i) {
      const char* at = Machine::OnHost(address) + Index(batch, i % rows, i / rows) * SizeOf(type);
      if (type == CUDA_R_64F) values[i] = *reinterpret_cast<const double*>(at);
      if (type == CUDA_R_32F) values[i] = *reinterpret_cast<const float*>(at);
      if (type == CUDA_R_16F) values[i] = *reinterpret_cast<const _Float16*>(at);
      if (type == CUDA_R_16BF)
        values[i] = std::bit_cast<float>(uint32_t{*reinterpret_cast<const uint16_t*>(at)} << 16);
      if (as_tf32) values[i] = Shortened(std::real(values[i]), 13);
      if constexpr (std::is_same_v<T, Wide>)
        values[i] = type == CUDA_C_64F ? *reinterpret_cast<const Wide*>(at)
                                       : Wide(*reinterpret_cast<const std::complex<float>*>(at));
    }
    return values;
  }

  void Write(int64_t batch, int64_t row, int64_t col, Wide sum) const {
    char* at = Machine::OnHost(address) + Index(batch, row, col) * SizeOf(type);
    const double value = sum.real();
    if (type == CUDA_C_64F) *reinterpret_cast<Wide*>(at) = sum;
    if (type == CUDA_C_32F) *reinterpret_cast<std::complex<float>*>(at) = sum;
    if (type == CUDA_R_64F) *reinterpret_cast<double*>(at) = value;
    if (type == CUDA_R_32F) *reinterpret_cast<float*>(at) = value;
    if (type == CUDA_R_16F) *reinterpret_cast<_Float16*>(at) = static_cast<_Float16>(value);
    if (type == CUDA_R_16BF)
      *reinterpret_cast<uint16_t*>(at) = std::bit_cast<uint32_t>(Shortened(value, 16)) >> 16;
  }
};

template <typename T>
void Multiply(const Operand& a, const Operand& b, const Operand& c, int64_t batch, bool tf32) {
  const std::vector<T> left = a.Read<T>(batch, tf32), right = b.Read<T>(batch, tf32);
  for (int64_t col = 0; col < c.cols; ++col) {
    std::vector<T> sums(c.rows);
    for (int64_t k = 0; k < a.cols; ++k) {
      for (int64_t row = 0; row < c.rows; ++row)
        sums[row] += left[k * a.rows + row] * right[col * b.rows + k];
    }
    for (int64_t row = 0; row < c.rows; ++row) c.Write(batch, row, col, sums[row]);
  }
}

bool Suits(cublasComputeType_t compute, cudaDataType type) {
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32) return type == CUDA_R_32F;
  return compute ==
         (type == CUDA_R_64F || type == CUDA_C_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
}

cublasStatus_t Trsm(cudaDataType type, cublasHandle_t handle, cublasSideMode_t side,
                    cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal, int m,
                    int n, bool alpha_is_one, const void* a, int lda, void* b, int ldb) {
  const CUresult result = Machine::Call([&](Machine& machine) {
    if (side != CUBLAS_SIDE_LEFT || op != CUBLAS_OP_N || !alpha_is_one || std::min(m, n) < 1 ||
        lda != m || ldb != m || handle->stream == nullptr)
      return machine.Violation("this call of trsm is wrong, or is not emulated");
    return machine.Enqueue(
        *handle->stream,
        {"trsm", {emulator::Reads(a, type, m, m), emulator::Writes(b, type, m, n)}, [=] {
           tensord::cpu::lapack::Trsm(emulator::OnHost(a), fill == CUBLAS_FILL_MODE_UPPER,
                                      diagonal == CUBLAS_DIAG_UNIT,
                                      emulator::MatrixAt(b, type, m, n));
         }});
  });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

#define TRSM(name, T, type, is_one)                                                        \
  cublasStatus_t name(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, \
                      cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,       \
                      const T* alpha, const T* a, int lda, T* b,                           \
                      int ldb) { /* NOLINT(bugprone-macro-parentheses) */                  \
    return Trsm(type, handle, side, fill, op, diagonal, m, n, is_one, a, lda, b, ldb);     \
  }
TRSM(cublasStrsm, float, CUDA_R_32F, *alpha == 1)
TRSM(cublasDtrsm, double, CUDA_R_64F, *alpha == 1)
TRSM(cublasCtrsm, cuComplex, CUDA_C_32F, alpha->x == 1 && alpha->y == 0)
TRSM(cublasZtrsm, cuDoubleComplex, CUDA_C_64F, alpha->x == 1 && alpha->y == 0)

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext{Machine::Current()};
  return Machine::Current() < 0 ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = reinterpret_cast<emulator::Stream*>(stream);
  handle->workspace = {};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  handle->workspace = {reinterpret_cast<uintptr_t>(workspace), static_cast<int64_t>(bytes), true,
                       handle->device, /*is_workspace=*/true};
  return handle->workspace.address % 256 == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->exact_reductions = (mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) != 0;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE"
                                               : "CUBLAS_STATUS_EXECUTION_FAILED";
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* data_a, cudaDataType type_a, int64_t lda,
    long long stride_a, const void* data_b, cudaDataType type_b, int64_t ldb, long long stride_b,
    const void* beta, void* data_c, cudaDataType type_c, int64_t ldc, long long stride_c,
    int64_t batches, cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const Operand a{
      reinterpret_cast<uintptr_t>(data_a), type_a, op_a != CUBLAS_OP_N, m, k, lda, stride_a};
  const Operand b{
      reinterpret_cast<uintptr_t>(data_b), type_b, op_b != CUBLAS_OP_N, k, n, ldb, stride_b};
  const Operand c{reinterpret_cast<uintptr_t>(data_c), type_c, false, m, n, ldc, stride_c};
  auto scalar = [&](const void* x) {
    return compute == CUBLAS_COMPUTE_64F ? *static_cast<const double*>(x)
                                         : *static_cast<const float*>(x);
  };
  const CUresult result = Machine::Call([&](Machine& machine) {
    if (std::min({m, n, k, batches}) < 1 || !a.IsValid() || !b.IsValid() || !c.IsValid() ||
        (batches > 1 && stride_c < ldc * n)) {
      return machine.Violation(
          "cuBLAS is given a bad size, leading dimension, stride or alignment");
    }
    if (type_a != type_c || type_b != type_c || !Suits(compute, type_c) ||
        !handle->exact_reductions) {
      return machine.Violation(
          "cuBLAS is given types that do not go together, or may add up in 16 bits");
    }
    if (handle->stream == nullptr || handle->workspace.bytes == 0) {
      return machine.Violation("cuBLAS has no stream or no workspace of its own");
    }
    if (scalar(alpha) != 1 || scalar(beta) != 0)
      return machine.Violation("only alpha = 1 and beta = 0 are emulated");
    const std::vector<Use> uses = {a.Extent(batches, false), b.Extent(batches, false),
                                   c.Extent(batches, true), handle->workspace};
    return machine.Enqueue(*handle->stream,
                           {"gemm", uses, [=] {
                              const auto multiply = IsComplex(emulator::DTypeOf(type_c))
                                                        ? Multiply<Wide>
                                                        : Multiply<double>;
                              for (int64_t batch = 0; batch < batches; ++batch)
                                multiply(a, b, c, batch, compute == CUBLAS_COMPUTE_32F_FAST_TF32);
                            }});
  });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                               cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType type_a, int64_t lda,
                               const void* b, cudaDataType type_b, int64_t ldb, const void* beta,
                               void* c, cudaDataType type_c, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b,
                                       type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, compute,
                                       algorithm);
}
