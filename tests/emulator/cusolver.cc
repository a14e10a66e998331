// Stands in for libcusolver, by way of LAPACK. Matrices with gaps are not emulated.
#include <cusolverDn.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "tests/emulator/handles.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/operands.h"

using namespace emulator;
namespace lapack = tensord::cpu::lapack;

namespace {

// The workspace that every routine asks for.
size_t DeviceBytes(int64_t rows) { return 64 * rows; }
constexpr size_t kHostBytes = 16;

cusolverStatus_t Size(int64_t rows, size_t* on_device, size_t* on_host) {
  *on_device = DeviceBytes(rows);
  *on_host = rows % 2 * kHostBytes;
  return CUSOLVER_STATUS_SUCCESS;
}

// What all calls have in common.
struct Call {
  cusolverDnHandle_t handle;
  int64_t rows, cols;
  cudaDataType type;
  void* a;
  int64_t lda;
  void* work;
  size_t work_bytes;
  int* info;

  cusolverStatus_t Run(bool valid, std::vector<Use> uses,
                       const std::function<int(lapack::Matrix)>& routine) const {
    const CUresult result = Machine::Call([&](Machine& machine) {
      if (!valid || std::min(rows, cols) < 1 || lda != rows || work_bytes < DeviceBytes(rows) ||
          handle->stream == nullptr)
        return machine.Violation("cuSOLVER is given a bad argument, or too small a workspace");
      std::erase_if(uses, [](const Use& use) { return use.address == 0; });
      uses.insert(uses.end(), {Writes(a, type, rows, cols), Writes(work, CUDA_R_8U, work_bytes),
                               Writes(info, CUDA_R_32I, 1)});
      return machine.Enqueue(*handle->stream, {"cusolver", uses, [*this, routine] {
                                                 *OnHost<int>(info) =
                                                     routine(MatrixAt(a, type, rows, cols));
                                               }});
    });
    return result == CUDA_SUCCESS ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
  }
};

bool IsRealOf(cudaDataType real, cudaDataType type) {
  return DTypeOf(real) == RealOf(DTypeOf(type));
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter,bugprone-macro-parentheses)

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return Machine::Current() < 0 ? CUSOLVER_STATUS_NOT_INITIALIZED : CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  static int defaults;
  *params = reinterpret_cast<cusolverDnParams_t>(&defaults);
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = reinterpret_cast<Stream*>(stream);
  return CUSOLVER_STATUS_SUCCESS;
}

// The parameters that the 64-bit routines and their queries share.
#define HANDLES cusolverDnHandle_t handle [[maybe_unused]], cusolverDnParams_t
#define MATRIX cudaDataType type, void *a, int64_t lda
#define ANY_MATRIX cudaDataType, const void*, int64_t
#define ANY_VECTOR cudaDataType, const void*
#define WORK \
  cudaDataType compute, void *work, size_t work_bytes, void *, size_t host_bytes, int *info
#define SIZES cudaDataType, size_t *on_device, size_t *on_host
#define RUN(rows, cols, valid, ...)                                   \
  Call{handle, rows, cols, type, a, lda, work, work_bytes, info}.Run( \
      compute == type && host_bytes >= (rows) % 2 * kHostBytes && (valid), __VA_ARGS__)

cusolverStatus_t cusolverDnXgetrf_bufferSize(HANDLES, int64_t m, int64_t, ANY_MATRIX, SIZES) {
  return Size(m, on_device, on_host);
}

cusolverStatus_t cusolverDnXgetrf(HANDLES, int64_t m, int64_t n, MATRIX, int64_t* pivots, WORK) {
  return RUN(m, n, true, {Writes(pivots, CUDA_R_64I, std::min(m, n))},
             [=](auto x) { return lapack::Getrf(x, OnHost<int64_t>(pivots)); });
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(HANDLES, cublasFillMode_t, int64_t n, ANY_MATRIX,
                                             SIZES) {
  return Size(n, on_device, on_host);
}

cusolverStatus_t cusolverDnXpotrf(HANDLES, cublasFillMode_t fill, int64_t n, MATRIX, WORK) {
  return RUN(n, n, fill == CUBLAS_FILL_MODE_LOWER, {}, lapack::Potrf);
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(HANDLES, int64_t m, int64_t, ANY_MATRIX, ANY_VECTOR,
                                             SIZES) {
  return Size(m, on_device, on_host);
}

cusolverStatus_t cusolverDnXgeqrf(HANDLES, int64_t m, int64_t n, MATRIX, cudaDataType tau_type,
                                  void* tau, WORK) {
  return RUN(m, n, tau_type == type, {Writes(tau, type, std::min(m, n))},
             [=](auto x) { return lapack::Geqrf(x, OnHost(tau)); });
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(HANDLES, cusolverEigMode_t, cublasFillMode_t,
                                             int64_t n, ANY_MATRIX, ANY_VECTOR, SIZES) {
  return Size(n, on_device, on_host);
}

cusolverStatus_t cusolverDnXsyevd(HANDLES, cusolverEigMode_t mode, cublasFillMode_t fill, int64_t n,
                                  MATRIX, cudaDataType w_type, void* w, WORK) {
  return RUN(n, n, fill == CUBLAS_FILL_MODE_LOWER && IsRealOf(w_type, type), {Writes(w, w_type, n)},
             [=](auto x) { return lapack::Syevd(x, OnHost(w), mode == CUSOLVER_EIG_MODE_VECTOR); });
}

cusolverStatus_t cusolverDnXgeev_bufferSize(HANDLES, cusolverEigMode_t, cusolverEigMode_t,
                                            int64_t n, ANY_MATRIX, ANY_VECTOR, ANY_MATRIX,
                                            ANY_MATRIX, SIZES) {
  return Size(n, on_device, on_host);
}

cusolverStatus_t cusolverDnXgeev(HANDLES, cusolverEigMode_t left, cusolverEigMode_t right,
                                 int64_t n, MATRIX, cudaDataType w_type, void* w, cudaDataType,
                                 void*, int64_t, cudaDataType v_type, void* v, int64_t ldv, WORK) {
  const bool valid = left == CUSOLVER_EIG_MODE_NOVECTOR &&
                     (right == CUSOLVER_EIG_MODE_VECTOR) == (v != nullptr) &&
                     DTypeOf(w_type) == ComplexOf(DTypeOf(type)) && v_type == type && ldv == n;
  return RUN(n, n, valid, {Writes(w, w_type, n), Writes(v, type, n, n)},
             [=](auto x) { return lapack::Geev(x, OnHost(w), OnHost(v)); });
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(HANDLES, signed char, signed char, int64_t m, int64_t,
                                             ANY_MATRIX, ANY_VECTOR, ANY_MATRIX, ANY_MATRIX,
                                             SIZES) {
  return Size(m, on_device, on_host);
}

cusolverStatus_t cusolverDnXgesvd(HANDLES, signed char job, signed char job_vh, int64_t m,
                                  int64_t n, MATRIX, cudaDataType s_type, void* s,
                                  cudaDataType u_type, void* u, int64_t ldu, cudaDataType vh_type,
                                  void* vh, int64_t ldvh, WORK) {
  const bool valid = m >= n && job == job_vh && IsRealOf(s_type, type) && u_type == type &&
                     vh_type == type && ldu == m && ldvh == n;
  return RUN(m, n, valid,
             {Writes(s, s_type, n), Writes(u, type, m, job == 'A' ? m : n), Writes(vh, type, n, n)},
             [=](auto x) { return lapack::Gesdd(x, job, OnHost(s), OnHost(u), OnHost(vh)); });
}

#define ORGQR(name, T, type)                                                                       \
  cusolverStatus_t name##_bufferSize(cusolverDnHandle_t, int m, int, int, const T*, int, const T*, \
                                     int* elements) {                                              \
    *elements = DeviceBytes(m) / sizeof(T);                                                        \
    return CUSOLVER_STATUS_SUCCESS;                                                                \
  }                                                                                                \
  cusolverStatus_t name(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda,             \
                        const T* tau, T* work, int elements, int* info) {                          \
    return Call{handle, m, n, type, a, lda, work, elements * sizeof(T), info}.Run(                 \
        m >= n && n >= k, {Reads(tau, type, k)},                                                   \
        [=](auto x) { return lapack::Orgqr(x, OnHost(tau), k); });                                 \
  }
ORGQR(cusolverDnSorgqr, float, CUDA_R_32F)
ORGQR(cusolverDnDorgqr, double, CUDA_R_64F)
ORGQR(cusolverDnCungqr, cuComplex, CUDA_C_32F)
ORGQR(cusolverDnZungqr, cuDoubleComplex, CUDA_C_64F)

// NOLINTEND(readability-named-parameter,bugprone-macro-parentheses)
