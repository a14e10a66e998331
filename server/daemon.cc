#include "server/daemon.h"

#include <malloc.h>

#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "server/log.h"
#include "server/secrets.h"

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

Daemon::Daemon(Commons& commons)
    : commons_(commons),
      instance_(RandomName().substr(0, kInstanceDigits)),
      housekeeper_(&Daemon::KeepHouse, this) {}

Daemon::~Daemon() {
  destroying_.Notify();
  housekeeper_.join();
}

absl::StatusOr<std::shared_ptr<Tenancy>> Daemon::Open(User user, bool resumable) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(refusal_);
  if (std::ssize(tenancies_) >= commons_.limits.sessions) {
    ++commons_.counters.sessions_refused;
    return Exhausted("the daemon has its ", tenancies_.size(), " sessions (--max_sessions)");
  }
  auto tenancy =
      std::make_shared<Tenancy>(commons_, instance_ + RandomName(), std::move(user),
                                resumable ? commons_.limits.lease : absl::ZeroDuration());
  tenancies_[tenancy->id()] = tenancy;
  ++commons_.open_sessions;
  ++commons_.counters.sessions_opened;
  return tenancy;
}

absl::StatusOr<std::shared_ptr<Tenancy>> Daemon::Find(std::string_view id, const User& user) const {
  if (id.size() != kIdDigits) return absl::NotFoundError("unknown session");
  if (!id.starts_with(instance_))
    return absl::FailedPreconditionError("the daemon has restarted since the session began");
  absl::MutexLock lock(mutex_);
  if (has_stopped_) return refusal_;
  const auto found = tenancies_.find(id);
  if (found == tenancies_.end()) return Expired();
  if (found->second->user().name == user.name) return found->second;
  return absl::PermissionDeniedError("the session is another user's");
}

void Daemon::ForEach(absl::FunctionRef<void(Tenancy&)> visit) const {
  absl::MutexLock lock(mutex_);
  for (const auto& [id, tenancy] : tenancies_) visit(*tenancy);
}

void Daemon::End(const Tenancy& tenancy, const absl::Status& reason) {
  absl::ReleasableMutexLock lock(mutex_);
  auto entry = tenancies_.extract(tenancy.id());
  if (entry.empty()) return;
  --commons_.open_sessions;
  entry.mapped()->End(reason);
  lock.Release();
  Log(Severity::kDebug, absl::StrCat("ended: ", reason.message()), tenancy.label());
}

void Daemon::EndIf(absl::FunctionRef<bool(Tenancy&)> chosen, const absl::Status& reason) {
  std::vector<std::shared_ptr<Tenancy>> ended;
  {
    // Holding no pointer to the others, this thread cannot become the one to destroy them.
    absl::MutexLock lock(mutex_);
    for (const auto& [id, tenancy] : tenancies_) {
      if (chosen(*tenancy)) ended.push_back(tenancy);
    }
  }
  for (std::shared_ptr<Tenancy>& tenancy : ended) {
    End(*tenancy, reason);
    // Destroying it waits for a kernel that cannot be cut short, so that gets a thread of its own.
    absl::MutexLock lock(mutex_);
    endings_.push_back(
        std::async(std::launch::async, [last = std::move(tenancy)]() mutable { last = nullptr; }));
  }
}

void Daemon::RefuseSessions(const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  refusal_ = reason;
}

void Daemon::Stop(const absl::Status& reason) {
  {
    absl::MutexLock lock(mutex_);
    refusal_ = reason;
    has_stopped_ = true;
  }
  EndIf([](Tenancy&) { return true; }, reason);
}

absl::Status Daemon::health() const {
  for (Device* device : commons_.devices) TD_RETURN_IF_ERROR(device->health());
  return absl::OkStatus();
}

absl::Status Daemon::refusal() const {
  absl::MutexLock lock(mutex_);
  return refusal_;
}

absl::Status Daemon::Expired() const {
  return absl::NotFoundError(
      absl::StrCat("the session has expired: it was closed, or its client was away for more than ",
                   absl::FormatDuration(commons_.limits.lease), " (--lease)"));
}

void Daemon::KeepHouse() {
  int64_t sessions_at_trim = 0;
  for (uint64_t round = 1; !destroying_.WaitForNotificationWithTimeout(kRoundInterval); ++round) {
    EndIf(
        [this, now = absl::Now()](Tenancy& tenancy) {
          if (!tenancy.HasLapsed(now)) return false;
          if (tenancy.lease() == absl::ZeroDuration()) return true;
          ++commons_.counters.sessions_expired;
          Log(Severity::kInfo, "its lease has run out", tenancy.label());
          return true;
        },
        Expired());
    {
      absl::MutexLock lock(mutex_);
      std::erase_if(endings_, IsReady);
    }
    if (round % kRoundsPerRelease != 0) continue;
    const int64_t ended = commons_.counters.sessions_opened - commons_.open_sessions;
    bool released = std::exchange(sessions_at_trim, ended) != ended;
    for (Device* device : commons_.devices) released |= device->allocator().ReleaseIdle() > 0;
    if (released) malloc_trim(0);
  }
}

}  // namespace tensord::server
