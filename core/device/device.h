// With stream.h and task.h, this is all that a back end implements.
#ifndef CORE_DEVICE_DEVICE_H_
#define CORE_DEVICE_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/device/allocator.h"
#include "core/device/stream.h"

namespace tensord {

// A processor with its memory. All sessions share it, so it is thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  // What clients call it, such as "cpu".
  virtual std::string_view name() const = 0;
  // The hardware, in words.
  virtual std::string description() const = 0;

  virtual bool is_host() const = 0;
  // Not OK after a failure that only a restart of the process clears.
  virtual absl::Status health() const { return absl::OkStatus(); }

  // How much memory a kernel needs to work in. The task's operands have no addresses yet. Fails if
  // the device cannot run it.
  virtual absl::StatusOr<int64_t> ScratchBytes(const Task& /*task*/) { return 0; }

  // Null if the device has no kernel for `op` on the operands of `task`, which have no addresses
  // yet. The answer depends on nothing else.
  virtual std::shared_ptr<const KernelPlan> PlanFor(const TunedOp& /*op*/, const Task& /*task*/) {
    return nullptr;
  }

  virtual Allocator& allocator() = 0;
  // Cheap: a stream takes up resources only once it is used.
  virtual std::unique_ptr<Stream> NewStream() = 0;
  // Likewise. A device may share its time evenly among users, however many streams each has.
  virtual std::unique_ptr<Stream> NewStreamFor(std::string_view /*user*/) { return NewStream(); }

  // The id of a new group, which only the sessions of `user` may join.
  virtual absl::StatusOr<std::string> NewGroup(std::string_view /*user*/) { return NoGroups(); }
  // Waits for nobody. The first task of the communicator must be its kJoin.
  virtual absl::StatusOr<std::shared_ptr<Communicator>> Join(const Membership& /*membership*/) {
    return NoGroups();
  }

 private:
  static absl::Status NoGroups() {
    return absl::UnimplementedError("only GPUs have collectives; relay these through the clients");
  }
};

}  // namespace tensord

#endif  // CORE_DEVICE_DEVICE_H_
