#include "core/cuda/driver/staging.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tensord::cuda {
namespace {

constexpr int64_t kSlotBytes = 2 << 20;

}  // namespace

absl::Status Staging::ToDevice(const std::byte* source, std::byte* destination, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kSlotBytes) {
    const int64_t size = std::min(kSlotBytes, bytes - at);
    TD_ASSIGN(Slot* const slot, Take());
    std::memcpy(slot->pinned, source + at, size);
    TD_RETURN_IF_ERROR(
        TD_CU(gpu_, cuMemcpyHtoDAsync, Pointer(destination + at), slot->pinned, size, stream_));
    TD_ASSIGN(slot->copied, gpu_.Mark(stream_));
  }
  return absl::OkStatus();
}

absl::Status Staging::ToHost(const std::byte* source, std::byte* destination, int64_t bytes) {
  // After a failure, `destination` may be gone by the time a slot is next used.
  const absl::Cleanup forget = [this] {
    for (Slot& slot : slots_) slot.destination = nullptr;
  };
  for (int64_t at = 0; at < bytes; at += kSlotBytes) {
    const int64_t size = std::min(kSlotBytes, bytes - at);
    TD_ASSIGN(Slot* const slot, Take());
    TD_RETURN_IF_ERROR(
        TD_CU(gpu_, cuMemcpyDtoHAsync, slot->pinned, Pointer(source + at), size, stream_));
    TD_ASSIGN(slot->copied, gpu_.Mark(stream_));
    slot->destination = destination + at;
    slot->bytes = size;
  }
  for (size_t i = 0; i < slots_.size(); ++i)
    TD_RETURN_IF_ERROR(Finish(slots_[(next_ + i) % slots_.size()]));
  return absl::OkStatus();
}

absl::StatusOr<Staging::Slot*> Staging::Take() {
  Slot& slot = slots_[next_++ % slots_.size()];
  TD_RETURN_IF_ERROR(Finish(slot));
  if (slot.pinned == nullptr) {
    TD_ASSIGN(slot.pinned, gpu_.AllocatePinned(kSlotBytes));
  }
  return &slot;
}

absl::Status Staging::Finish(Slot& slot) {
  if (const Gpu::Marker copied = std::exchange(slot.copied, nullptr)) {
    TD_RETURN_IF_ERROR(gpu_.Await(copied));
  }
  if (std::byte* destination = std::exchange(slot.destination, nullptr))
    std::memcpy(destination, slot.pinned, slot.bytes);
  return absl::OkStatus();
}

}  // namespace tensord::cuda
