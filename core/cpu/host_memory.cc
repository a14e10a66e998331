#include "core/cpu/host_memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <memory>

namespace tensord::cpu {
namespace {

// A process may have only about 65,000 mappings, so small blocks come from the heap.
constexpr int64_t kMappedBytes = 2 << 20;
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

std::byte* HostMemory::Acquire(int64_t bytes) {
  if (bytes < kMappedBytes) return static_cast<std::byte*>(std::aligned_alloc(64, bytes));
  std::byte* const data = MapAligned(bytes);
  if (data == nullptr) return nullptr;
  // Huge pages make the first touch much cheaper. This is only advice, so its failure is harmless.
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void HostMemory::Release(std::byte* data, int64_t bytes) {
  if (bytes < kMappedBytes) {
    std::free(data);
  } else {
    munmap(data, bytes);
  }
}

absl::Status HostMemory::Clear(std::byte* data, int64_t bytes, bool fresh) {
  if (!fresh || bytes < kMappedBytes) std::memset(data, 0, bytes);
  return absl::OkStatus();
}

}  // namespace tensord::cpu
