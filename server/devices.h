#ifndef SERVER_DEVICES_H_
#define SERVER_DEVICES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/device/device.h"
#include "core/verify/route_guard.h"
#include "server/flags.h"

namespace tensord::server {

// The CPU and the GPUs of this machine, which it finds and logs.
class Devices {
 public:
  explicit Devices(const Flags& flags);

  // The CPU comes first.
  absl::Span<Device* const> all() const { return all_; }
  // For operators.
  const std::vector<std::string>& cuda_notes() const { return cuda_notes_; }
  verify::RouteGuard& guard() { return guard_; }

  // Fails with the cause if there is no GPU, or one that cannot be used.
  absl::Status RequireGpus() const;

 private:
  const std::unique_ptr<Device> cpu_;
  verify::RouteGuard guard_;
  cuda::Discovery gpus_;
  std::vector<Device*> all_;
  std::vector<std::string> cuda_notes_;
};

}  // namespace tensord::server

#endif  // SERVER_DEVICES_H_
