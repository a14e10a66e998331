// The CUDA libraries, loaded at run time so that one binary serves machines with and without them.
#ifndef CORE_CUDA_LIBRARIES_H_
#define CORE_CUDA_LIBRARIES_H_

#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include "absl/status/statusor.h"

// The headers redefine some names to pick a version. Members and symbols follow them.
// clang-format off
#define TD_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) \
  X(cuDeviceCanAccessPeer) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) \
  X(cuDeviceGetDefaultMemPool) X(cuMemPoolSetAccess) X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuMemHostAlloc) \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyPeerAsync) \
  X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)

#define TD_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)

#define TD_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode) X(cublasGetStatusName) \
  X(cublasGemmEx_64) X(cublasGemmStridedBatchedEx_64)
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

#undef TD_DECLARE

}  // namespace tensord::cuda

#endif  // CORE_CUDA_LIBRARIES_H_
