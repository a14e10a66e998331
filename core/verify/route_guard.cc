#include "core/verify/route_guard.h"

#include <algorithm>

namespace tensord::verify {

bool RouteGuard::Admits(Device& device, const Route& route) {
  {
    absl::MutexLock lock(mutex_);
    State& state = states_[{&device, route}];
    if (state.finding) return state.finding->status.ok();
    if (state.checker == std::this_thread::get_id()) return state.was_taken = true;
  }
  return Check(device, route).status.ok();
}

// A probe may need other routes checked, but only a backward one a forward one, so none waits in a
// circle.
Finding RouteGuard::Check(Device& device, const Route& route) {
  mutex_.lock();
  State& state = states_[{&device, route}];
  auto is_free = [&] { return !state.checker; };
  mutex_.Await(absl::Condition(&is_free));
  const std::optional<Finding> known = state.finding;
  if (!known) state = {.checker = std::this_thread::get_id()};
  mutex_.unlock();
  if (known) return *known;

  Finding finding = Compare(ProbeOf(route), host_, device);
  const bool is_final = !absl::IsResourceExhausted(finding.status);
  {
    absl::MutexLock lock(mutex_);
    if (finding.status.ok() && !state.was_taken)
      finding.status =
          absl::UnimplementedError("the library does not take the input that would check it");
    state.checker.reset();
    if (is_final) state.finding = finding;
  }
  if (is_final && !finding.status.ok()) on_turned_off_(device, route, finding.status);
  return finding;
}

int64_t RouteGuard::turned_off(const Device& device) const {
  absl::MutexLock lock(mutex_);
  return std::ranges::count_if(states_, [&](const auto& entry) {
    const std::optional<Finding>& finding = entry.second.finding;
    return entry.first.first == &device && finding && !finding->status.ok();
  });
}

}  // namespace tensord::verify
