#include "server/session/session_registry.h"

#include <malloc.h>

#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "server/base/crypto.h"
#include "server/base/log.h"

namespace tensord::server {
namespace {

constexpr absl::Duration kRoundInterval = absl::Milliseconds(100);
// A freed block goes back to the system after one to two such spans without use.
constexpr int kRoundsPerRelease = 20;
constexpr size_t kInstanceDigits = 16, kIdDigits = 48;

bool IsReady(const std::future<void>& ending) {
  return ending.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

SessionRegistry::SessionRegistry(SharedResources& shared)
    : shared_(shared),
      instance_(RandomName().substr(0, kInstanceDigits)),
      housekeeper_(&SessionRegistry::RunHousekeeping, this) {}

SessionRegistry::~SessionRegistry() {
  destroying_.Notify();
  housekeeper_.join();
}

absl::StatusOr<std::shared_ptr<SessionLease>> SessionRegistry::Open(User user, bool resumable) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(refusal_);
  if (std::ssize(leases_) >= shared_.limits.sessions) {
    ++shared_.counters.sessions_refused;
    return Exhausted("the daemon has its ", leases_.size(), " sessions (--max_sessions)");
  }
  auto lease =
      std::make_shared<SessionLease>(shared_, instance_ + RandomName(), std::move(user),
                                     resumable ? shared_.limits.lease : absl::ZeroDuration());
  leases_[lease->id()] = lease;
  ++shared_.open_sessions;
  ++shared_.counters.sessions_opened;
  return lease;
}

absl::StatusOr<std::shared_ptr<SessionLease>> SessionRegistry::Find(std::string_view id,
                                                                    const User& user) const {
  if (id.size() != kIdDigits) return absl::NotFoundError("unknown session");
  if (!id.starts_with(instance_))
    return absl::FailedPreconditionError("the daemon has restarted since the session began");
  absl::MutexLock lock(mutex_);
  if (has_stopped_) return refusal_;
  const auto found = leases_.find(id);
  if (found == leases_.end()) return Expired();
  if (found->second->user().name == user.name) return found->second;
  return absl::PermissionDeniedError("the session is another user's");
}

void SessionRegistry::ForEach(absl::FunctionRef<void(SessionLease&)> visit) const {
  absl::MutexLock lock(mutex_);
  for (const auto& [id, lease] : leases_) visit(*lease);
}

void SessionRegistry::End(const SessionLease& lease, const absl::Status& reason) {
  absl::ReleasableMutexLock lock(mutex_);
  auto entry = leases_.extract(lease.id());
  if (entry.empty()) return;
  --shared_.open_sessions;
  entry.mapped()->End(reason);
  lock.Release();
  Log(Severity::kDebug, absl::StrCat("ended: ", reason.message()), lease.label());
}

void SessionRegistry::EndIf(absl::FunctionRef<bool(SessionLease&)> chosen,
                            const absl::Status& reason) {
  std::vector<std::shared_ptr<SessionLease>> ended;
  {
    // Holding no pointer to the others, this thread cannot become the one to destroy them.
    absl::MutexLock lock(mutex_);
    for (const auto& [id, lease] : leases_) {
      if (chosen(*lease)) ended.push_back(lease);
    }
  }
  for (std::shared_ptr<SessionLease>& lease : ended) {
    End(*lease, reason);
    // Destroying it waits for a kernel that cannot be cut short, so that gets a thread of its own.
    absl::MutexLock lock(mutex_);
    endings_.push_back(
        std::async(std::launch::async, [last = std::move(lease)]() mutable { last = nullptr; }));
  }
}

void SessionRegistry::RefuseSessions(const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  refusal_ = reason;
}

void SessionRegistry::Stop(const absl::Status& reason) {
  {
    absl::MutexLock lock(mutex_);
    refusal_ = reason;
    has_stopped_ = true;
  }
  EndIf([](SessionLease&) { return true; }, reason);
}

absl::Status SessionRegistry::health() const {
  for (Device* device : shared_.devices) TD_RETURN_IF_ERROR(device->health());
  return absl::OkStatus();
}

absl::Status SessionRegistry::refusal() const {
  absl::MutexLock lock(mutex_);
  return refusal_;
}

absl::Status SessionRegistry::Expired() const {
  return absl::NotFoundError(
      absl::StrCat("the session has expired: it was closed, or its client was away for more than ",
                   absl::FormatDuration(shared_.limits.lease), " (--lease)"));
}

void SessionRegistry::RunHousekeeping() {
  int64_t sessions_at_trim = 0;
  for (uint64_t round = 1; !destroying_.WaitForNotificationWithTimeout(kRoundInterval); ++round) {
    EndIf(
        [this, now = absl::Now()](SessionLease& lease) {
          if (!lease.HasExpired(now)) return false;
          if (lease.duration() == absl::ZeroDuration()) return true;
          ++shared_.counters.sessions_expired;
          Log(Severity::kInfo, "its lease has run out", lease.label());
          return true;
        },
        Expired());
    {
      absl::MutexLock lock(mutex_);
      std::erase_if(endings_, IsReady);
    }
    if (round % kRoundsPerRelease != 0) continue;
    const int64_t ended = shared_.counters.sessions_opened - shared_.open_sessions;
    bool released = std::exchange(sessions_at_trim, ended) != ended;
    for (Device* device : shared_.devices) released |= device->allocator().ReleaseIdle() > 0;
    if (released) malloc_trim(0);
  }
}

}  // namespace tensord::server
