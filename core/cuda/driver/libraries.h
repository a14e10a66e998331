// The CUDA libraries, loaded at run time so that one binary serves machines with and without them.
#ifndef CORE_CUDA_DRIVER_LIBRARIES_H_
#define CORE_CUDA_DRIVER_LIBRARIES_H_

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <nccl.h>
#include <nvrtc.h>

#include "absl/base/no_destructor.h"
#include "absl/status/statusor.h"
#include "core/types/dtype.h"

// The headers redefine some names to pick a version. Members and symbols follow them.
// clang-format off
#define TD_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuMemGetInfo) \
  X(cuDeviceCanAccessPeer) X(cuDevicePrimaryCtxSetFlags) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) \
  X(cuDeviceGetDefaultMemPool) X(cuMemPoolSetAccess) X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuMemHostAlloc) \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyPeerAsync) X(cuMemsetD8Async) \
  X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
  X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphDestroy) \
  X(cuGraphInstantiate) X(cuGraphExecUpdate) X(cuGraphExecDestroy) X(cuGraphLaunch) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)

#define TD_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)

// A routine for float, double and their complex numbers.
#define TD_FOUR_TYPES(X, library, routine) \
  X(library##S##routine) X(library##D##routine) X(library##C##routine) X(library##Z##routine)

#define TD_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode) X(cublasGetStatusName) \
  X(cublasGemmEx_64) X(cublasGemmStridedBatchedEx_64) \
  X(cublasStrsm) X(cublasDtrsm) X(cublasCtrsm) X(cublasZtrsm) TD_FOUR_TYPES(X, cublas, trsmBatched) \
  TD_FOUR_TYPES(X, cublas, getrfBatched) TD_FOUR_TYPES(X, cublas, geqrfBatched)

#define TD_CUBLASLT_FUNCTIONS(X) \
  X(cublasLtCreate) X(cublasLtGetStatusName) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul) \
  X(cublasLtMatmulDescInit_internal) X(cublasLtMatmulDescSetAttribute) X(cublasLtMatrixLayoutInit_internal) \
  X(cublasLtMatmulPreferenceInit_internal) X(cublasLtMatmulPreferenceSetAttribute)

#define TD_WITH_BUFFER_SIZE(X, function) X(function) X(function##_bufferSize)
#define TD_CUSOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate) X(cusolverDnCreateParams) X(cusolverDnSetStream) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnXgetrf) TD_WITH_BUFFER_SIZE(X, cusolverDnXpotrf) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnXgeqrf) TD_WITH_BUFFER_SIZE(X, cusolverDnXsyevd) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnXgeev) TD_WITH_BUFFER_SIZE(X, cusolverDnXgesvd) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnSorgqr) TD_WITH_BUFFER_SIZE(X, cusolverDnDorgqr) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnCungqr) TD_WITH_BUFFER_SIZE(X, cusolverDnZungqr) \
  TD_FOUR_TYPES(X, cusolverDn, potrfBatched) TD_WITH_BUFFER_SIZE(X, cusolverDnXsyevBatched) \
  X(cusolverDnCreateGesvdjInfo) TD_FOUR_TYPES(X, cusolverDn, gesvdjBatched) \
  TD_FOUR_TYPES(X, cusolverDn, gesvdjBatched_bufferSize)

#define TD_CUFFT_FUNCTIONS(X) \
  X(cufftCreate) X(cufftDestroy) X(cufftSetAutoAllocation) X(cufftMakePlanMany64) \
  X(cufftSetStream) X(cufftSetWorkArea) X(cufftExecC2C) X(cufftExecZ2Z)

#define TD_NCCL_FUNCTIONS(X) \
  X(ncclGetUniqueId) X(ncclCommInitRankConfig) X(ncclCommGetAsyncError) X(ncclCommAbort) X(ncclGetErrorString) \
  X(ncclGroupStart) X(ncclGroupEnd) X(ncclSend) X(ncclRecv) \
  X(ncclAllReduce) X(ncclBroadcast) X(ncclAllGather) X(ncclReduceScatter)
// clang-format on

namespace tensord::cuda {

#define TD_DECLARE(function) decltype(&::function) function = nullptr;

// A library stays loaded for the life of the process.
struct Driver {
  static absl::StatusOr<Driver> Load();
  TD_DRIVER_FUNCTIONS(TD_DECLARE)
};

struct Nvrtc {
  static absl::StatusOr<Nvrtc> Load();
  TD_NVRTC_FUNCTIONS(TD_DECLARE)
};

struct Cublas {
  static absl::StatusOr<Cublas> Load();
  TD_CUBLAS_FUNCTIONS(TD_DECLARE)
};

struct CublasLt {
  static absl::StatusOr<CublasLt> Load();
  TD_CUBLASLT_FUNCTIONS(TD_DECLARE)
};

struct Cusolver {
  static absl::StatusOr<Cusolver> Load();
  TD_CUSOLVER_FUNCTIONS(TD_DECLARE)
};

struct Cufft {
  static absl::StatusOr<Cufft> Load();
  TD_CUFFT_FUNCTIONS(TD_DECLARE)
};

struct Nccl {
  static absl::StatusOr<Nccl> Load();
  TD_NCCL_FUNCTIONS(TD_DECLARE)
};

#undef TD_DECLARE

inline constexpr const char* kCublasLtFile = "libcublasLt.so.13";
inline constexpr const char* kCudnnFile = "libcudnn.so.9";

// The handle of dlopen.
absl::StatusOr<void*> OpenLibrary(const char* file);

cudaDataType DataTypeOf(DType dtype);

// Calls visit(T(), routine) with the one of a routine's four forms that takes this dtype as T.
template <typename Visit>
auto VisitRoutine(DType dtype, auto for_float, auto for_double, auto for_complex,
                  auto for_double_complex, Visit visit) {
  if (dtype == DType::kFloat32) return visit(float{}, for_float);
  if (dtype == DType::kFloat64) return visit(double{}, for_double);
  if (dtype == DType::kComplex64) return visit(cuComplex{}, for_complex);
  return visit(cuDoubleComplex{}, for_double_complex);
}

// Those four forms, in a library's table.
#define TD_ROUTINE(table, library, routine)                                              \
  (table).library##S##routine, (table).library##D##routine, (table).library##C##routine, \
      (table).library##Z##routine

// For cuSOLVER, cuFFT and NCCL, which are large and which many daemons never need.
template <typename Library>
const absl::StatusOr<Library>& LoadOnce() {
  static const absl::NoDestructor<absl::StatusOr<Library>> library(Library::Load());
  return *library;
}

}  // namespace tensord::cuda

#endif  // CORE_CUDA_DRIVER_LIBRARIES_H_
