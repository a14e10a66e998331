#include "server/daemon.h"

#include <malloc.h>

#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace tensord::server {
namespace {

constexpr absl::Duration kRoundInterval = absl::Milliseconds(100);
// A freed block goes back to the system after one to two such spans without use.
constexpr int kRoundsPerRelease = 20;

// Nobody can guess it, as it is all that a call needs to use the session.
std::string NewSessionId() {
  std::random_device entropy;
  return absl::StrFormat("%08x%08x%08x%08x", entropy(), entropy(), entropy(), entropy());
}

}  // namespace

Daemon::Tenancy::Tenancy(Daemon& daemon, std::function<bool()> gone, Farewell farewell)
    : daemon_(daemon),
      id_(NewSessionId()),
      session_(std::make_shared<Session>(daemon.devices(), daemon.options_)) {
  absl::MutexLock lock(daemon_.mutex_);
  daemon_.sessions_[id_] = {session_, std::move(gone), std::move(farewell)};
}

Daemon::Tenancy::~Tenancy() {
  session_->Cancel();
  absl::MutexLock lock(daemon_.mutex_);
  daemon_.sessions_.erase(id_);
}

Daemon::Daemon(std::vector<std::unique_ptr<Device>> devices, std::unique_ptr<Handover> handover,
               bool fuses)
    : owned_devices_(std::move(devices)),
      handover_(std::move(handover)),
      options_{handover_.get(), fuses} {
  for (const std::unique_ptr<Device>& device : owned_devices_) devices_.push_back(device.get());
  housekeeper_ = std::thread(&Daemon::KeepHouse, this);
}

Daemon::~Daemon() {
  stopping_.Notify();
  housekeeper_.join();
}

absl::StatusOr<std::shared_ptr<Session>> Daemon::FindSession(std::string_view id) const {
  absl::MutexLock lock(mutex_);
  const auto found = sessions_.find(id);
  if (found == sessions_.end())
    return absl::NotFoundError("unknown session: it has ended, or never began");
  return found->second.session;
}

void Daemon::ReportUsage(v1::Usage& usage) const {
  int64_t live = 0, reserved = 0;
  for (Device* device : devices_) {
    live += device->allocator().live_bytes();
    const int64_t held = device->allocator().reserved_bytes();
    usage.add_devices()->set_reserved_bytes(held);
    reserved += held;
  }
  usage.set_daemon_live_bytes(live);
  usage.set_daemon_reserved_bytes(reserved);
  absl::MutexLock lock(mutex_);
  usage.set_daemon_sessions(std::ssize(sessions_));
}

absl::Status Daemon::health() const {
  for (Device* device : devices_) TD_RETURN_IF_ERROR(device->health());
  return absl::OkStatus();
}

void Daemon::KeepHouse() {
  for (uint64_t round = 1; !stopping_.WaitForNotificationWithTimeout(kRoundInterval); ++round) {
    const absl::Status status = health();
    {
      // A session's own thread may be deep in a wait, where it cannot notice that its client left.
      absl::MutexLock lock(mutex_);
      for (auto& [id, entry] : sessions_) {
        if (entry.gone()) entry.session->Cancel();
        if (!status.ok() && entry.farewell) std::exchange(entry.farewell, nullptr)(status);
      }
    }
    if (round % kRoundsPerRelease != 0) continue;
    bool released = false;
    for (Device* device : devices_) released |= device->allocator().ReleaseIdle() > 0;
    if (released) malloc_trim(0);
  }
}

}  // namespace tensord::server
