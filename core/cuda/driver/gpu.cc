#include "core/cuda/driver/gpu.h"

#include "absl/time/clock.h"

namespace tensord::cuda {
namespace {

constexpr int kOldestArchitecture = 75;
// Waking from a sleep takes about this long, so a wait first polls for as long.
constexpr absl::Duration kPollTime = absl::Microseconds(30);

// Sticky errors: after one, every CUDA call in the process fails.
bool IsSticky(CUresult result) {
  switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_UNKNOWN:
      return true;
    default:
      return false;
  }
}

}  // namespace

Gpu::Gpu(const Driver& driver, int ordinal)
    : driver_(driver), name_(absl::StrCat("cuda:", ordinal)) {}

absl::StatusOr<std::unique_ptr<Gpu>> Gpu::Open(const Driver& driver, int ordinal) {
  std::unique_ptr<Gpu> opened(new Gpu(driver, ordinal));
  Gpu& gpu = *opened;
  char model[256] = {};
  int major = 0, minor = 0, has_pools = 0;
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGet, &gpu.device_, ordinal));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetName, model, sizeof(model) - 1, gpu.device_));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetAttribute, &major,
                           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.device_));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetAttribute, &minor,
                           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.device_));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDeviceGetAttribute, &has_pools,
                           CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, gpu.device_));
  gpu.model_ = model;
  gpu.architecture_ = 10 * major + minor;
  if (gpu.architecture_ < kOldestArchitecture) {
    return absl::FailedPreconditionError(absl::StrCat(gpu.name_, " (", model, ") is sm_",
                                                      gpu.architecture_, ", and CUDA 13 needs sm_",
                                                      kOldestArchitecture));
  }
  if (!has_pools) {
    return absl::FailedPreconditionError(absl::StrCat(
        gpu.name_, " (", model,
        ") has no stream-ordered memory pools; a vGPU has them only with unified memory enabled"));
  }
  // The libraries' own waits then sleep too.
  TD_RETURN_IF_ERROR(
      TD_CU(gpu, cuDevicePrimaryCtxSetFlags, gpu.device_, CU_CTX_SCHED_BLOCKING_SYNC));
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuDevicePrimaryCtxRetain, &gpu.context_, gpu.device_));
  size_t total_bytes = 0;
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuMemGetInfo, &gpu.free_bytes_, &total_bytes));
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
  TD_RETURN_IF_ERROR(Drain(memory_stream_));
  return reinterpret_cast<std::byte*>(data);
}

absl::Status Gpu::Clear(std::byte* data, int64_t bytes) {
  TD_RETURN_IF_ERROR(TD_CU(*this, cuMemsetD8Async, Pointer(data), 0, bytes, memory_stream_));
  return Drain(memory_stream_);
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
  if (absl::MutexLock lock(mutex_); !spare_events_.empty()) {
    event = spare_events_.back();
    spare_events_.pop_back();
  }
  if (event == nullptr) {
    TD_RETURN_IF_ERROR(
        TD_CU(*this, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC));
  }
  // Recording it again does not affect a stream that has been told to wait for it.
  Marker marker(event, [this](CUevent done) {
    absl::MutexLock lock(mutex_);
    spare_events_.push_back(done);
  });
  TD_RETURN_IF_ERROR(TD_CU(*this, cuEventRecord, event, stream));
  return marker;
}

absl::StatusOr<bool> Gpu::HasPassed(const Marker& marker) {
  const CUresult result = Enter().cuEventQuery(marker.get());
  if (result == CUDA_ERROR_NOT_READY) return false;
  if (result == CUDA_SUCCESS) return true;
  // The work will count as over, and its memory will be reused, so it must really be.
  driver_.cuEventSynchronize(marker.get());
  return Check(result, "cuEventQuery");
}

absl::Status Gpu::Await(const Marker& marker) {
  for (const absl::Time end = absl::Now() + kPollTime; absl::Now() < end;) {
    TD_ASSIGN(const bool has_passed, HasPassed(marker));
    if (has_passed) return absl::OkStatus();
  }
  return TD_CU(*this, cuEventSynchronize, marker.get());
}

absl::Status Gpu::Drain(CUstream stream) {
  TD_ASSIGN(const Marker marker, Mark(stream));
  return Await(marker);
}

}  // namespace tensord::cuda
