// Groups of sessions whose devices exchange tensors directly.
#ifndef CORE_DEVICE_COMMUNICATOR_H_
#define CORE_DEVICE_COMMUNICATOR_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tensord {

class Device;

// What a session gives to become a rank of a group.
struct Membership {
  std::string id;  // From Device::NewGroup, of this daemon or of another.
  std::string user;
  int rank, size;
  absl::Duration timeout;  // For each collective.
};

// One rank's end of a group. Its work is done by CollectiveKernel. Thread-safe.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual Device& device() const = 0;
  virtual const Membership& membership() const = 0;
  // Why the group has ended. After that, every collective fails.
  virtual absl::Status failure() const = 0;
};

}  // namespace tensord

#endif  // CORE_DEVICE_COMMUNICATOR_H_
