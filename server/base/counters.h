#ifndef SERVER_BASE_COUNTERS_H_
#define SERVER_BASE_COUNTERS_H_

#include <atomic>
#include <cstdint>

namespace tensord::server {

// What has happened since the daemon started. metrics.cc describes each.
struct Counters {
  std::atomic<int64_t> sessions_opened, sessions_resumed, sessions_expired, sessions_refused;
  std::atomic<int64_t> sessions_slept, sessions_woken, sleepers_dropped;
  std::atomic<int64_t> commands, failed_commands, cancellations, unauthenticated_calls;
  std::atomic<int64_t> uploaded_bytes, downloaded_bytes, recalled_bytes;
};

}  // namespace tensord::server

#endif  // SERVER_BASE_COUNTERS_H_
