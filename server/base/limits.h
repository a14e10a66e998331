#ifndef SERVER_BASE_LIMITS_H_
#define SERVER_BASE_LIMITS_H_

#include <cstdint>

#include "absl/time/time.h"

namespace tensord::server {

// What one session or one user may take. Each has a flag, whose default this is.
struct Limits {
  int64_t sessions = 256;
  int64_t handles = 1 << 22;
  int64_t program = 1 << 21;
  int64_t queued_bytes = 256 << 20;
  int64_t session_bytes = 0;   // Of each device. 0 means nine tenths of it.
  int64_t resident_bytes = 0;  // Of each device. 0 means half of it.
  int64_t user_bytes = 0;      // Of each device. 0 means no limit.
  absl::Duration lease = absl::Seconds(30);
  absl::Duration keep = absl::Hours(24);
};

}  // namespace tensord::server

#endif  // SERVER_BASE_LIMITS_H_
