#ifndef CORE_CUDA_DRIVER_STAGING_H_
#define CORE_CUDA_DRIVER_STAGING_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "core/cuda/driver/gpu.h"

namespace tensord::cuda {

// Copies between ordinary host memory and a GPU, on one CUDA stream. Only pinned memory lets a copy
// overlap kernels, so the bytes pass through a ring of pinned slots: the host works on one while
// the copy engine works on another.
class Staging {
 public:
  Staging(Gpu& gpu, CUstream stream) : gpu_(gpu), stream_(stream) {}

  // Returns once `source` has been read, which may be before the bytes have arrived.
  absl::Status ToDevice(const std::byte* source, std::byte* destination, int64_t bytes);
  // Returns once the bytes have arrived.
  absl::Status ToHost(const std::byte* source, std::byte* destination, int64_t bytes);

 private:
  struct Slot {
    std::byte* pinned = nullptr;
    Gpu::Marker copied;
    // Where its bytes are to go on the host, once they are here.
    std::byte* destination = nullptr;
    int64_t bytes = 0;
  };

  // Waits until the oldest slot is free.
  absl::StatusOr<Slot*> Take();
  absl::Status Finish(Slot& slot);

  Gpu& gpu_;
  CUstream stream_;
  std::array<Slot, 4> slots_;
  size_t next_ = 0;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_DRIVER_STAGING_H_
