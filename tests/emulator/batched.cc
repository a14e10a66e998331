// Stands in for the batched routines of cuBLAS and cuSOLVER, by way of LAPACK.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <vector>

#include "tests/emulator/handles.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/operands.h"

using namespace emulator;
namespace lapack = tensord::cpu::lapack;

namespace {

constexpr int kMaxJacobiSide = 32;
constexpr size_t kWorkBytesPerMatrix = 48;

int64_t SizeOf(cudaDataType type) { return tensord::SizeOf(DTypeOf(type)); }
cudaDataType RealOf(cudaDataType type) {
  return type == CUDA_R_32F || type == CUDA_C_32F ? CUDA_R_32F : CUDA_R_64F;
}

// What an array of pointers leads to is known only when the call runs.
struct Pointers {
  const void* array;
  int64_t bytes_each;

  Use Reading(int count) const { return Reads(array, CUDA_R_64I, count); }
  void* At(Machine& machine, int i) const {
    const uintptr_t address = OnHost<uintptr_t>(array)[i];
    if (machine.IsAllocated(address, bytes_each)) return reinterpret_cast<void*>(address);
    machine.Violation("an array of pointers leads outside any allocation");
    return nullptr;
  }
};

// Calls `each` with the place of a matrix in the batch, and its pointers from `arrays`.
bool RunBatch(const char* name, Stream* stream, bool is_valid, int count,
              const std::vector<Pointers>& arrays, std::vector<Use> uses,
              const std::function<void(int, const std::vector<void*>&)>& each) {
  const CUresult result = Machine::Call([&](Machine& machine) {
    if (!is_valid || count < 1 || stream == nullptr)
      return machine.Violation(std::string("this call of ") + name +
                               " is wrong, or is not emulated");
    for (const Pointers& pointers : arrays) uses.push_back(pointers.Reading(count));
    auto run = [=, &machine] {
      for (int i = 0; i < count; ++i) {
        std::vector<void*> at(arrays.size());
        for (size_t a = 0; a < at.size(); ++a) at[a] = arrays[a].At(machine, i);
        if (std::ranges::count(at, nullptr) == 0) each(i, at);
      }
    };
    return machine.Enqueue(*stream, {name, uses, run});
  });
  return result == CUDA_SUCCESS;
}

cublasStatus_t ForCublas(bool ran) {
  return ran ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
cusolverStatus_t ForCusolver(bool ran) {
  return ran ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

bool Getrf(cudaDataType type, Stream* stream, int n, const void* a, int lda, int* pivots, int* info,
           int count) {
  return RunBatch("getrfBatched", stream, lda == n, count, {{a, n * n * SizeOf(type)}},
                  {Writes(pivots, CUDA_R_32I, n, count), Writes(info, CUDA_R_32I, count)},
                  [=](int i, const std::vector<void*>& at) {
                    std::vector<int64_t> wide(n);
                    OnHost<int>(info)[i] = lapack::Getrf(MatrixAt(at[0], type, n, n), wide.data());
                    std::ranges::copy(wide, OnHost<int>(pivots) + i * n);
                  });
}

// This `info` is on the host.
bool Geqrf(cudaDataType type, Stream* stream, int m, int n, const void* a, int lda, const void* tau,
           int* info, int count) {
  *info = 0;
  return RunBatch("geqrfBatched", stream, lda == m, count,
                  {{a, m * n * SizeOf(type)}, {tau, std::min(m, n) * SizeOf(type)}}, {},
                  [=](int, const std::vector<void*>& at) {
                    lapack::Geqrf(MatrixAt(at[0], type, m, n), OnHost(at[1]));
                  });
}

bool Trsm(cudaDataType type, Stream* stream, bool is_valid, cublasFillMode_t fill,
          cublasDiagType_t diagonal, int m, int n, const void* a, const void* b, int count) {
  return RunBatch("trsmBatched", stream, is_valid, count,
                  {{a, m * m * SizeOf(type)}, {b, m * n * SizeOf(type)}}, {},
                  [=](int, const std::vector<void*>& at) {
                    lapack::Trsm(OnHost(at[0]), fill == CUBLAS_FILL_MODE_UPPER,
                                 diagonal == CUBLAS_DIAG_UNIT, MatrixAt(at[1], type, m, n));
                  });
}

bool Potrf(cudaDataType type, Stream* stream, bool is_valid, int n, const void* a, int* info,
           int count) {
  return RunBatch("potrfBatched", stream, is_valid, count, {{a, n * n * SizeOf(type)}},
                  {Writes(info, CUDA_R_32I, count)}, [=](int i, const std::vector<void*>& at) {
                    OnHost<int>(info)[i] = lapack::Potrf(MatrixAt(at[0], type, n, n));
                  });
}

void* Advanced(void* first, cudaDataType type, int64_t elements) {
  return static_cast<char*>(first) + elements * SizeOf(type);
}

// It gives V where LAPACK gives its adjoint.
template <typename T>
bool Gesvdj(cudaDataType type, Stream* stream, bool is_valid, bool vectors, int m, int n, void* a,
            void* s, void* u, void* v, void* work, int work_elements, int* info, int count) {
  const int k = std::min(m, n);
  const int64_t work_bytes = work_elements * SizeOf(type);
  return RunBatch("gesvdjBatched", stream,
                  is_valid && std::max(m, n) <= kMaxJacobiSide &&
                      work_bytes >= static_cast<int64_t>(count * kWorkBytesPerMatrix),
                  count, {},
                  {Writes(a, type, m * n, count), Writes(s, RealOf(type), k, count),
                   Writes(u, type, m * m, count), Writes(v, type, n * n, count),
                   Writes(work, CUDA_R_8U, work_bytes), Writes(info, CUDA_R_32I, count)},
                  [=](int i, const std::vector<void*>&) {
                    std::vector<T> adjoint(n * n);
                    OnHost<int>(info)[i] =
                        lapack::Gesdd(MatrixAt(Advanced(a, type, i * m * n), type, m, n),
                                      vectors ? 'A' : 'N', OnHost(Advanced(s, RealOf(type), i * k)),
                                      OnHost(Advanced(u, type, i * m * m)), adjoint.data());
                    for (int j = 0; j < n * n; ++j) {
                      T& element = OnHost<T>(v)[i * n * n + j] = adjoint[j % n * n + j / n];
                      if constexpr (requires { element.y; }) element.y = -element.y;
                    }
                  });
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter,bugprone-macro-parentheses)

#define BATCHED(X, T, Real, type)                                                                  \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t handle, int n, T* const a[], int lda,      \
                                         int* pivots, int* info, int count) {                      \
    return ForCublas(Getrf(type, handle->stream, n, a, lda, pivots, info, count));                 \
  }                                                                                                \
  cublasStatus_t cublas##X##geqrfBatched(cublasHandle_t handle, int m, int n, T* const a[],        \
                                         int lda, T* const tau[], int* info, int count) {          \
    return ForCublas(Geqrf(type, handle->stream, m, n, a, lda, tau, info, count));                 \
  }                                                                                                \
  cublasStatus_t cublas##X##trsmBatched(                                                           \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op,   \
      cublasDiagType_t diagonal, int m, int n, const T* alpha, const T* const a[], int lda,        \
      T* const b[], int ldb, int count) {                                                          \
    const T one = {1};                                                                             \
    const bool is_valid = side == CUBLAS_SIDE_LEFT && op == CUBLAS_OP_N && lda == m && ldb == m && \
                          std::bit_cast<std::array<char, sizeof(T)>>(*alpha) ==                    \
                              std::bit_cast<std::array<char, sizeof(T)>>(one);                     \
    return ForCublas(Trsm(type, handle->stream, is_valid, fill, diagonal, m, n, a, b, count));     \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t fill,   \
                                               int n, T* a[], int lda, int* info, int count) {     \
    const bool is_valid = fill == CUBLAS_FILL_MODE_LOWER && lda == n;                              \
    return ForCusolver(Potrf(type, handle->stream, is_valid, n, a, info, count));                  \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##gesvdjBatched_bufferSize(                                        \
      cusolverDnHandle_t, cusolverEigMode_t, int, int, const T*, int, const Real*, const T*, int,  \
      const T*, int, int* elements, gesvdjInfo_t, int count) {                                     \
    *elements = count * kWorkBytesPerMatrix / sizeof(T);                                           \
    return CUSOLVER_STATUS_SUCCESS;                                                                \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##gesvdjBatched(cusolverDnHandle_t handle, cusolverEigMode_t mode, \
                                                int m, int n, T* a, int lda, Real* s, T* u,        \
                                                int ldu, T* v, int ldv, T* work, int elements,     \
                                                int* info, gesvdjInfo_t options, int count) {      \
    const bool is_valid = lda == m && ldu == m && ldv == n && options != nullptr;                  \
    return ForCusolver(Gesvdj<T>(type, handle->stream, is_valid, mode == CUSOLVER_EIG_MODE_VECTOR, \
                                 m, n, a, s, u, v, work, elements, info, count));                  \
  }
// NOLINTBEGIN(bugprone-multi-level-implicit-pointer-conversion): any array of pointers will do.
BATCHED(S, float, float, CUDA_R_32F)
BATCHED(D, double, double, CUDA_R_64F)
BATCHED(C, cuComplex, float, CUDA_C_32F)
BATCHED(Z, cuDoubleComplex, double, CUDA_C_64F)
// NOLINTEND(bugprone-multi-level-implicit-pointer-conversion)

cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t* options) {
  static int defaults;
  *options = reinterpret_cast<gesvdjInfo_t>(&defaults);
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                                   cusolverEigMode_t, cublasFillMode_t, int64_t,
                                                   cudaDataType, const void*, int64_t, cudaDataType,
                                                   const void*, cudaDataType, size_t* on_device,
                                                   size_t* on_host, int64_t count) {
  *on_device = count * kWorkBytesPerMatrix;
  *on_host = 0;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t,
                                        cusolverEigMode_t mode, cublasFillMode_t fill, int64_t n,
                                        cudaDataType type, void* a, int64_t lda,
                                        cudaDataType w_type, void* w, cudaDataType compute,
                                        void* work, size_t work_bytes, void*, size_t, int* info,
                                        int64_t count) {
  const bool is_valid = fill == CUBLAS_FILL_MODE_LOWER && lda == n && w_type == RealOf(type) &&
                        compute == type && work_bytes >= count * kWorkBytesPerMatrix;
  return ForCusolver(RunBatch(
      "syevBatched", handle->stream, is_valid, count, {},
      {Writes(a, type, n * n, count), Writes(w, w_type, n, count),
       Writes(work, CUDA_R_8U, work_bytes), Writes(info, CUDA_R_32I, count)},
      [=](int i, const std::vector<void*>&) {
        OnHost<int>(info)[i] =
            lapack::Syevd(MatrixAt(Advanced(a, type, i * n * n), type, n, n),
                          OnHost(Advanced(w, w_type, i * n)), mode == CUSOLVER_EIG_MODE_VECTOR);
      }));
}

// NOLINTEND(readability-named-parameter,bugprone-macro-parentheses)
