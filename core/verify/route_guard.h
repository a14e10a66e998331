#ifndef CORE_VERIFY_ROUTE_GUARD_H_
#define CORE_VERIFY_ROUTE_GUARD_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "core/device/device.h"
#include "core/device/route.h"
#include "core/verify/probe.h"

namespace tensord::verify {

// Lets a device take a route only once the route has agreed with the composite on a small input.
// Callers wait for that check, so which kernel computes a result never depends on timing.
// Thread-safe.
class RouteGuard {
 public:
  using Listener = std::function<void(const Device&, const Route&, const absl::Status&)>;

  RouteGuard(Device& host, Listener on_turned_off)
      : host_(host), on_turned_off_(std::move(on_turned_off)) {}

  // A RouteFilter.
  bool Admits(Device& device, const Route& route);
  // Unimplemented if the library is missing, or refuses the probe. A lack of memory is not
  // remembered, so the next use tries again.
  Finding Check(Device& device, const Route& route);

  int64_t turned_off(const Device& device) const;

 private:
  struct State {
    std::optional<Finding> finding;
    std::optional<std::thread::id> checker;
    bool was_taken = false;  // By the checker's probe.
  };

  Device& host_;
  const Listener on_turned_off_;
  mutable absl::Mutex mutex_;
  std::map<std::pair<const Device*, Route>, State> states_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::verify

#endif  // CORE_VERIFY_ROUTE_GUARD_H_
