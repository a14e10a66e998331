#include "server/devices.h"

#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/base/log.h"

namespace tensord::server {
namespace {

void LogTurnedOff(const Device& device, const Route& route, const absl::Status& cause) {
  Log(Severity::kWarning, absl::StrCat(device.name(), ": turned off ", NameOf(route), " in ",
                                       route.dtype, ", so its composite runs: ", cause.message()));
}

}  // namespace

Devices::Devices(const Flags& flags)
    : cpu_(cpu::NewDevice(flags.cpu)),
      // The self-test's table says all that.
      guard_(*cpu_, flags.self_test ? [](const Device&, const Route&, const absl::Status&) {}
                                    : &LogTurnedOff),
      all_{cpu_.get()} {
  cuda::Options options = flags.cuda;
  options.admits = std::bind_front(&verify::RouteGuard::Admits, &guard_);
  gpus_ = cuda::FindDevices(options);
  for (const std::unique_ptr<Device>& gpu : gpus_.devices) all_.push_back(gpu.get());
  for (Device* device : all_) {
    Log(Severity::kInfo, absl::StrCat(device->name(), ": ", device->description(), ", ",
                                      device->allocator().capacity() >> 20, " MiB"));
  }
  if (!gpus_.driver.empty())
    cuda_notes_.push_back(absl::StrCat("the driver supports CUDA ", gpus_.driver));
  for (const std::string& problem : gpus_.problems)
    cuda_notes_.push_back(absl::StrCat("not using CUDA: ", problem));
  if (!gpus_.cudnn.ok()) {
    cuda_notes_.push_back(
        absl::StrCat("attention and convolution are slow without cuDNN: ", gpus_.cudnn.message()));
  }
  for (const std::string& note : cuda_notes_) Log(Severity::kInfo, note);
}

absl::Status Devices::RequireGpus() const {
  if (!gpus_.problems.empty())
    return absl::FailedPreconditionError(absl::StrJoin(gpus_.problems, "; "));
  return gpus_.devices.empty() ? absl::NotFoundError("the driver lists none") : absl::OkStatus();
}

}  // namespace tensord::server
