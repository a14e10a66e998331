#ifndef CORE_CPU_HOST_MEMORY_H_
#define CORE_CPU_HOST_MEMORY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/device/allocator.h"

namespace tensord::cpu {

// Large blocks are mapped one by one, so that releasing one returns it to the system at once. Their
// sizes are whole pages, as the allocator rounds them.
class HostMemory final : public MemorySource {
 public:
  // A process may have only about 65,000 mappings, so smaller blocks come from the heap.
  static constexpr int64_t kMappedBytes = 2 << 20;

  // What the heap may hold beyond its blocks is a small part of `capacity`.
  explicit HostMemory(int64_t capacity = 0);

  std::byte* Acquire(int64_t bytes) override;
  void Release(std::byte* data, int64_t bytes) override;
  absl::Status Clear(std::byte* data, int64_t bytes, bool fresh) override;
  int64_t Excess(int64_t overhead) override;
  void Trim() override;

 private:
  const int64_t slack_;      // Of free pages.
  const int64_t tolerance_;  // Of all that is not counted.
  std::atomic<int64_t> on_heap_ = 0;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_HOST_MEMORY_H_
