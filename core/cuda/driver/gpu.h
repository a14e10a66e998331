// One GPU's context, and the driver's objects in it.
#ifndef CORE_CUDA_DRIVER_GPU_H_
#define CORE_CUDA_DRIVER_GPU_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/cuda/driver/libraries.h"

// Calls a function of the driver for a Gpu, and gives the outcome as an absl::Status.
#define TD_CU(gpu, function, ...) (gpu).Check((gpu).Enter().function(__VA_ARGS__), #function)

namespace tensord::cuda {

// Thread-safe. Streams, events and pinned memory are never given back to the driver, because that
// can wait for the whole device. They are kept for reuse.
class Gpu {
 public:
  // Marks a point in a CUDA stream.
  using Marker = std::shared_ptr<CUevent_st>;

  static absl::StatusOr<std::unique_ptr<Gpu>> Open(const Driver& driver, int ordinal);

  const std::string& name() const { return name_; }
  const std::string& model() const { return model_; }
  int architecture() const { return architecture_; }
  // What other processes and this context had left when it was opened.
  int64_t free_bytes() const { return free_bytes_; }
  CUcontext context() const { return context_; }

  // Makes the context this thread's.
  const Driver& Enter() const;
  // Turns a result into a status. A sticky error also becomes the GPU's health.
  absl::Status Check(CUresult result, std::string_view call);
  absl::Status health() const;
  // The libraries hide the driver's error, so this first looks whether that has spoiled the
  // context.
  absl::Status LibraryFailure(CUstream stream, std::string_view message);

  // Memory that any stream may use at once. Nothing may still be using what is freed.
  absl::StatusOr<std::byte*> Allocate(int64_t bytes);
  absl::Status Clear(std::byte* data, int64_t bytes);
  void Free(std::byte* data);
  // Host memory that kernels and copy engines reach at the same address.
  absl::StatusOr<std::byte*> AllocatePinned(int64_t bytes);
  // Lets copies to and from `peer` go directly, if the hardware can.
  void EnablePeerAccess(const Gpu& peer);

  absl::StatusOr<CUstream> NewStream();
  absl::StatusOr<Marker> Mark(CUstream stream);
  absl::StatusOr<bool> HasPassed(const Marker& marker);
  // Sleeps, unless the wait is very short.
  absl::Status Await(const Marker& marker);
  absl::Status Drain(CUstream stream);

 private:
  Gpu(const Driver& driver, int ordinal);

  const Driver driver_;
  const std::string name_;
  std::string model_;
  int architecture_ = 0;
  size_t free_bytes_ = 0;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream memory_stream_ = nullptr;  // It has no other work, so waiting for it takes no time.

  std::atomic<bool> failed_ = false;
  mutable absl::Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::vector<CUevent> spare_events_ ABSL_GUARDED_BY(mutex_);
};

inline CUdeviceptr Pointer(const std::byte* data) { return reinterpret_cast<CUdeviceptr>(data); }

}  // namespace tensord::cuda

#endif  // CORE_CUDA_DRIVER_GPU_H_
