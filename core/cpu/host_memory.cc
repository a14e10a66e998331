#include "core/cpu/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "core/cpu/heap.h"

namespace tensord::cpu {
namespace {

// For gRPC, and for the caches of the libraries and of the heap itself.
constexpr int64_t kLeastTolerance = 48 << 20;
constexpr int64_t kHugePageBytes = 2 << 20;

// Only aligned ranges can have huge pages. Returns null if there is no room.
std::byte* MapAligned(int64_t bytes) {
  size_t room = bytes + kHugePageBytes;
  void* const mapped =
      mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  void* aligned = mapped;
  auto* const data = static_cast<std::byte*>(std::align(kHugePageBytes, bytes, aligned, room));
  if (data != mapped) munmap(mapped, data - static_cast<std::byte*>(mapped));
  munmap(data + bytes, room - bytes);
  return data;
}

}  // namespace

HostMemory::HostMemory(int64_t capacity)
    : slack_(capacity / 50), tolerance_(std::max(kLeastTolerance, capacity / 20)) {}

std::byte* HostMemory::Acquire(int64_t bytes) {
  if (bytes < kMappedBytes) {
    auto* const block = static_cast<std::byte*>(std::aligned_alloc(64, bytes));
    if (block != nullptr) on_heap_ += bytes;
    return block;
  }
  TrimHeap(slack_);  // The room for this may have come from small blocks.
  std::byte* const data = MapAligned(bytes);
  if (data == nullptr) return nullptr;
  // Huge pages make the first touch much cheaper. This is only advice, so its failure is harmless.
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void HostMemory::Release(std::byte* data, int64_t bytes) {
  if (bytes < kMappedBytes) {
    std::free(data);
    on_heap_ -= bytes;
  } else {
    munmap(data, bytes);
  }
}

absl::Status HostMemory::Clear(std::byte* data, int64_t bytes, bool fresh) {
  if (!fresh || bytes < kMappedBytes) std::memset(data, 0, bytes);
  return absl::OkStatus();
}

int64_t HostMemory::Excess(int64_t overhead) {
  TrimHeap(slack_);
  return std::max<int64_t>(0, HeapBytes() - on_heap_ - overhead - tolerance_);
}

void HostMemory::Trim() { TrimHeap(); }

}  // namespace tensord::cpu
