#include "core/cuda/gpu.h"

namespace tensord::cuda {
namespace {

constexpr int kOldestArchitecture = 75;

// Sticky errors: after one, every CUDA call in the process fails.
bool IsSticky(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
         result == CUDA_ERROR_UNKNOWN ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

}  // namespace

Gpu::Gpu(const Driver& driver, int ordinal)
    : driver_(driver), name_(absl::StrCat("cuda:", ordinal)) {}

absl::StatusOr<std::unique_ptr<Gpu>> Gpu::Open(const Driver& driver, int ordinal) {
  std::unique_ptr<Gpu> opened(new Gpu(driver, ordinal));
  Gpu& gpu = *opened;
  char model[256] = {};
  int major = 0, minor = 0;
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGet, &gpu.device_, ordinal));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetName, model, sizeof(model) - 1, gpu.device_));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetAttribute, &major,
                           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.device_));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetAttribute, &minor,
                           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.device_));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceTotalMem, &gpu.memory_bytes_, gpu.device_));
  gpu.model_ = model;
  gpu.architecture_ = 10 * major + minor;
  if (gpu.architecture_ < kOldestArchitecture) {
    return absl::FailedPreconditionError(absl::StrCat(gpu.name_, " (", model, ") is sm_",
                                                      gpu.architecture_, ", and CUDA 13 needs sm_",
                                                      kOldestArchitecture));
  }
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDevicePrimaryCtxRetain, &gpu.context_, gpu.device_));
  TD_ASSIGN(gpu.memory_stream_, gpu.NewStream());
  return opened;
}

const Driver& Gpu::Enter() const {
  driver_.cuCtxSetCurrent(context_);
  return driver_;
}

absl::Status Gpu::Check(CUresult result, std::string_view call) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* error = nullptr;
  driver_.cuGetErrorName(result, &error);
  const std::string message =
      absl::StrCat(name_, ": ", call, " gave ", error ? error : "an unknown error");
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return absl::ResourceExhaustedError(message);
  if (!IsSticky(result)) return absl::InternalError(message);
  absl::MutexLock lock(mutex_);
  failure_.Update(absl::UnavailableError(
      absl::StrCat(message, "; the GPU is unusable until the daemon restarts")));
  failed_ = true;
  return failure_;
}

absl::Status Gpu::health() const {
  if (!failed_) return absl::OkStatus();
  absl::MutexLock lock(mutex_);
  return failure_;
}

absl::Status Gpu::LibraryFailure(CUstream stream, std::string_view message) {
  TD_RETURN_IF_ERROR(
      TD_CU(*this, cuStreamSynchronize, stream != nullptr ? stream : memory_stream_));
  return absl::InternalError(absl::StrCat(name_, ": ", message));
}

// Unlike cuMemAlloc and cuMemFree, the stream-ordered calls never wait for other streams' work.
absl::StatusOr<std::byte*> Gpu::Allocate(int64_t bytes) {
  CUdeviceptr data = 0;
  TD_RETURN_IF_ERROR(TD_CU(*this, cuMemAllocAsync, &data, bytes, memory_stream_));
  TD_RETURN_IF_ERROR(TD_CU(*this, cuStreamSynchronize, memory_stream_));
  return reinterpret_cast<std::byte*>(data);
}

absl::Status Gpu::Clear(std::byte* data, int64_t bytes) {
  TD_RETURN_IF_ERROR(TD_CU(*this, cuMemsetD8Async, Pointer(data), 0, bytes, memory_stream_));
  return TD_CU(*this, cuStreamSynchronize, memory_stream_);
}

// The driver's pool has a release threshold of 0, so the wait returns its spare memory to the card.
void Gpu::Free(std::byte* data) {
  TD_CU(*this, cuMemFreeAsync, Pointer(data), memory_stream_).IgnoreError();
  TD_CU(*this, cuStreamSynchronize, memory_stream_).IgnoreError();
}

absl::StatusOr<std::byte*> Gpu::AllocatePinned(int64_t bytes) {
  void* data = nullptr;
  TD_RETURN_IF_ERROR(TD_CU(*this, cuMemHostAlloc, &data, bytes,
                           CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  return static_cast<std::byte*>(data);
}

// If this fails, the driver takes such copies through the host.
void Gpu::EnablePeerAccess(const Gpu& peer) {
  int possible = 0;
  CUmemoryPool pool = nullptr;
  if (TD_CU(*this, cuDeviceCanAccessPeer, &possible, peer.device_, device_).ok() && possible &&
      TD_CU(*this, cuDeviceGetDefaultMemPool, &pool, device_).ok()) {
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, peer.device_},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    TD_CU(*this, cuMemPoolSetAccess, pool, &access, 1).IgnoreError();
  }
}

absl::StatusOr<CUstream> Gpu::NewStream() {
  CUstream stream = nullptr;
  TD_RETURN_IF_ERROR(TD_CU(*this, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

absl::StatusOr<Gpu::Marker> Gpu::Mark(CUstream stream) {
  CUevent event = nullptr;
  TD_RETURN_IF_ERROR(TD_CU(*this, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
  Marker marker(event, [this](CUevent done) { driver_.cuEventDestroy(done); });
  TD_RETURN_IF_ERROR(TD_CU(*this, cuEventRecord, event, stream));
  return marker;
}

}  // namespace tensord::cuda
