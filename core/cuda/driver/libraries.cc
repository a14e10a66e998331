#include "core/cuda/driver/libraries.h"

#include <dlfcn.h>

#include "core/base/status.h"

namespace tensord::cuda {
namespace {

template <typename Function>
absl::Status Resolve(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(dlerror(), "; the library is older than CUDA 13"));
}

}  // namespace

absl::StatusOr<void*> OpenLibrary(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return absl::NotFoundError(dlerror());
  return library;
}

#define TD_QUOTE(symbol) #symbol
#define TD_RESOLVE(function) \
  TD_RETURN_IF_ERROR(Resolve(library, TD_QUOTE(function), table.function));

absl::StatusOr<Driver> Driver::Load() {
  TD_ASSIGN(void* const library, OpenLibrary("libcuda.so.1"));
  Driver table;
  TD_DRIVER_FUNCTIONS(TD_RESOLVE)
  return table;
}

absl::StatusOr<Nvrtc> Nvrtc::Load() {
  TD_ASSIGN(void* const library, OpenLibrary("libnvrtc.so.13"));
  Nvrtc table;
  TD_NVRTC_FUNCTIONS(TD_RESOLVE)
  return table;
}

absl::StatusOr<Cublas> Cublas::Load() {
  // cuBLAS needs this one, and would not search where we do. So it could find another version.
  TD_RETURN_IF_ERROR(OpenLibrary(kCublasLtFile).status());
  TD_ASSIGN(void* const library, OpenLibrary("libcublas.so.13"));
  Cublas table;
  TD_CUBLAS_FUNCTIONS(TD_RESOLVE)
  return table;
}

absl::StatusOr<CublasLt> CublasLt::Load() {
  TD_ASSIGN(void* const library, OpenLibrary(kCublasLtFile));
  CublasLt table;
  TD_CUBLASLT_FUNCTIONS(TD_RESOLVE)
  return table;
}

absl::StatusOr<Cusolver> Cusolver::Load() {
  TD_ASSIGN(void* const library, OpenLibrary("libcusolver.so.12"));
  Cusolver table;
  TD_CUSOLVER_FUNCTIONS(TD_RESOLVE)
  return table;
}

absl::StatusOr<Cufft> Cufft::Load() {
  TD_ASSIGN(void* const library, OpenLibrary("libcufft.so.12"));
  Cufft table;
  TD_CUFFT_FUNCTIONS(TD_RESOLVE)
  return table;
}

absl::StatusOr<Nccl> Nccl::Load() {
  TD_ASSIGN(void* const library, OpenLibrary("libnccl.so.2"));
  Nccl table;
  TD_NCCL_FUNCTIONS(TD_RESOLVE)
  return table;
}

cudaDataType DataTypeOf(DType dtype) {
  if (IsComplex(dtype)) return dtype == DType::kComplex64 ? CUDA_C_32F : CUDA_C_64F;
  if (SizeOf(dtype) == 2) return dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == DType::kFloat32 ? CUDA_R_32F : CUDA_R_64F;
}

}  // namespace tensord::cuda
