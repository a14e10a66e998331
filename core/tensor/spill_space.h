#ifndef CORE_TENSOR_SPILL_SPACE_H_
#define CORE_TENSOR_SPILL_SPACE_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord {

// A smaller storage is never spilled.
inline constexpr int64_t kMinSpillBytes = 4096;

// Where a storage's contents lie in a SpillSpace.
struct Extent {
  int64_t offset = 0;
  uint32_t checksum = 0;  // Their CRC-32C.
};

// The disk, as one session's storages see it. Thread-safe.
class SpillSpace {
 public:
  virtual ~SpillSpace() = default;

  // Returns an offset.
  virtual absl::StatusOr<int64_t> Allocate(int64_t bytes) = 0;
  virtual void Free(int64_t offset, int64_t bytes) = 0;
  virtual absl::Status Write(int64_t offset, std::string_view bytes) = 0;
  virtual absl::Status Read(int64_t offset, absl::Span<char> bytes) = 0;
};

// What all sessions have moved since the daemon started.
struct SpillCounters {
  std::atomic<int64_t> spilled_bytes, restored_bytes, nanoseconds;
};

}  // namespace tensord

#endif  // CORE_TENSOR_SPILL_SPACE_H_
