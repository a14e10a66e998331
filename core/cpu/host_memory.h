#ifndef CORE_CPU_HOST_MEMORY_H_
#define CORE_CPU_HOST_MEMORY_H_

#include <cstddef>
#include <cstdint>

#include "core/device/allocator.h"

namespace tensord::cpu {

// Large blocks are mapped one by one, so that releasing one returns it to the system at once. Their
// sizes are whole pages, as the allocator rounds them.
class HostMemory final : public MemorySource {
 public:
  std::byte* Acquire(int64_t bytes) override;
  void Release(std::byte* data, int64_t bytes) override;
  absl::Status Clear(std::byte* data, int64_t bytes, bool fresh) override;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_HOST_MEMORY_H_
