// The CUDA libraries, loaded at run time so that one binary serves machines with and without them.
#ifndef CORE_CUDA_LIBRARIES_H_
#define CORE_CUDA_LIBRARIES_H_

#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include "absl/base/no_destructor.h"
#include "absl/status/statusor.h"
#include "core/types/dtype.h"

// The headers redefine some names to pick a version. Members and symbols follow them.
// clang-format off
#define TD_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) \
  X(cuDeviceCanAccessPeer) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) \
  X(cuDeviceGetDefaultMemPool) X(cuMemPoolSetAccess) X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuMemHostAlloc) \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyPeerAsync) X(cuMemsetD8Async) \
  X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphDestroy) \
  X(cuGraphInstantiate) X(cuGraphExecUpdate) X(cuGraphExecDestroy) X(cuGraphLaunch) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)

#define TD_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)

#define TD_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode) X(cublasGetStatusName) \
  X(cublasGemmEx_64) X(cublasGemmStridedBatchedEx_64) \
  X(cublasStrsm) X(cublasDtrsm) X(cublasCtrsm) X(cublasZtrsm)

#define TD_WITH_BUFFER_SIZE(X, function) X(function) X(function##_bufferSize)
#define TD_CUSOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate) X(cusolverDnCreateParams) X(cusolverDnSetStream) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnXgetrf) TD_WITH_BUFFER_SIZE(X, cusolverDnXpotrf) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnXgeqrf) TD_WITH_BUFFER_SIZE(X, cusolverDnXsyevd) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnXgeev) TD_WITH_BUFFER_SIZE(X, cusolverDnXgesvd) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnSorgqr) TD_WITH_BUFFER_SIZE(X, cusolverDnDorgqr) \
  TD_WITH_BUFFER_SIZE(X, cusolverDnCungqr) TD_WITH_BUFFER_SIZE(X, cusolverDnZungqr)

#define TD_CUFFT_FUNCTIONS(X) \
  X(cufftCreate) X(cufftDestroy) X(cufftSetAutoAllocation) X(cufftMakePlanMany64) \
  X(cufftSetStream) X(cufftSetWorkArea) X(cufftExecC2C) X(cufftExecZ2Z)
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

struct Cusolver {
  static absl::StatusOr<Cusolver> Load();
  TD_CUSOLVER_FUNCTIONS(TD_DECLARE)
};

struct Cufft {
  static absl::StatusOr<Cufft> Load();
  TD_CUFFT_FUNCTIONS(TD_DECLARE)
};

#undef TD_DECLARE

cudaDataType DataTypeOf(DType dtype);

// For cuSOLVER and cuFFT, which are large and which many daemons never need.
template <typename Library>
const absl::StatusOr<Library>& LoadOnce() {
  static const absl::NoDestructor<absl::StatusOr<Library>> library(Library::Load());
  return *library;
}

}  // namespace tensord::cuda

#endif  // CORE_CUDA_LIBRARIES_H_
