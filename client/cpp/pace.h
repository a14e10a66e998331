#ifndef CLIENT_CPP_PACE_H_
#define CLIENT_CPP_PACE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "absl/time/time.h"

namespace tensord::internal {

// How much a transfer moves in one call, which is kept to about a second. gRPC's pings queue behind
// data, so on a slow link a longer call would make a healthy connection look silent. Thread-safe.
class Pace {
 public:
  int64_t bytes() const { return bytes_; }

  void Note(int64_t moved, absl::Duration time) {
    const auto fitting = static_cast<int64_t>(static_cast<double>(moved) /
                                              std::max(absl::ToDoubleSeconds(time), 1e-6));
    bytes_ = time > absl::Seconds(1) ? std::max(kMinBytes, fitting)
                                     : std::max(bytes(), std::min(fitting, kGrowth * moved));
  }
  void NoteOutage() { bytes_ = kMinBytes; }

 private:
  static constexpr int64_t kMinBytes = 256 << 10, kGrowth = 16;

  std::atomic<int64_t> bytes_ = 2 * kMinBytes;
};

}  // namespace tensord::internal

#endif  // CLIENT_CPP_PACE_H_
