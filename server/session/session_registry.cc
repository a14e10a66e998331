#include "server/session/session_registry.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "server/base/crypto.h"
#include "server/base/log.h"

namespace tensord::server {
namespace {

constexpr absl::Duration kRoundInterval = absl::Milliseconds(100), kPoll = absl::Milliseconds(5);
// A freed block goes back to the system after one to two such spans without use.
constexpr int kRoundsPerRelease = 20;
// A session is listed if it takes longer than this to end.
constexpr absl::Duration kQuickEnd = absl::Milliseconds(500);
// The work of an absent client goes on while each kernel takes less than its lease, or than this.
constexpr absl::Duration kLeastPatience = absl::Seconds(2);
// Before a restart, sessions have this long for a backward pass, and then for their queued work.
constexpr absl::Duration kTimeToLeaveTape = absl::Seconds(2), kTimeToFinish = absl::Seconds(10);
constexpr int64_t kMaxDozers = 32, kMaxDozingOverhead = 16 << 20;

bool IsReady(const std::future<void>& task) {
  return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// Clients know this text, and wait longer after it.
absl::Status Restarting() { return absl::UnavailableError("the daemon is restarting"); }

absl::Status NotYours() { return absl::PermissionDeniedError("the session is another user's"); }

v1::SessionSummary SummaryOf(const image::Header& header) {
  v1::SessionSummary summary;
  if (!summary.ParseFromString(header.summary())) summary.set_label(LabelOf(header.session()));
  summary.set_state(v1::SESSION_STATE_ASLEEP);
  summary.set_age_seconds(
      absl::ToDoubleSeconds(absl::Now() - absl::FromUnixMicros(header.opened_micros())));
  v1::Usage& usage = *summary.mutable_usage();
  usage.clear_overhead_bytes();
  for (v1::DeviceUsage& device : *usage.mutable_devices())
    device.set_spilled_bytes(device.live_bytes());
  return summary;
}

}  // namespace

SessionRegistry::SessionRegistry(SharedResources& shared)
    : shared_(shared),
      instance_(RandomName().substr(0, kInstanceDigits)),
      sleepers_(shared),
      housekeeper_(&SessionRegistry::RunHousekeeping, this) {}

SessionRegistry::~SessionRegistry() {
  destroying_.Notify();
  housekeeper_.join();
  Stop(absl::FailedPreconditionError("the daemon is stopping"));
  absl::ReleasableMutexLock lock(mutex_);
  const std::vector<std::future<void>> awaited = std::move(tasks_);
  lock.Release();
}

absl::StatusOr<SessionRegistry::Lease> SessionRegistry::Open(User user, bool resumable,
                                                             v1::Client client) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(refusal_);
  TD_RETURN_IF_ERROR(CheckRoom());
  auto lease = std::make_shared<SessionLease>(
      shared_, instance_ + RandomName(), std::move(user),
      resumable ? shared_.limits.lease : absl::ZeroDuration(), std::move(client));
  entries_[lease->id()] = {lease};
  ++shared_.open_sessions;
  ++shared_.counters.sessions_opened;
  return lease;
}

absl::StatusOr<SessionRegistry::Lease> SessionRegistry::Find(std::string_view id,
                                                             const User& user) {
  if (id.size() != kSessionIdDigits) return absl::NotFoundError("unknown session");
  absl::ReleasableMutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(farewell_);
  if (waking_.contains(id)) return absl::UnavailableError("the session is waking");
  // Its client is told to try again, as its place may come free.
  auto check_room = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const absl::Status room = CheckRoom();
    return room.ok()
               ? room
               : absl::UnavailableError(absl::StrCat("the session cannot wake: ", room.message()));
  };
  if (const auto found = entries_.find(id); found != entries_.end()) {
    auto& [lease, is_in_transit, dozing_since] = found->second;
    if (lease->user().name != user.name) return NotYours();
    if (dozing_since) TD_RETURN_IF_ERROR(check_room());
    TD_RETURN_IF_ERROR(lease->Wake());
    if (std::exchange(dozing_since, std::nullopt)) {
      ++shared_.open_sessions;
      ++shared_.counters.sessions_woken;
    }
    return lease;
  }
  absl::Status refusal = Missing(id);
  std::optional<SessionImage> image = sleepers_.Take([&](const SessionImage& each) {
    mutex_.AssertHeld();
    if (each.header.session() != id) return false;
    refusal = each.header.user() == user.name ? check_room() : NotYours();
    return refusal.ok();
  });
  if (!image) return refusal;
  waking_.emplace(id);
  ++shared_.open_sessions;
  lock.Release();
  return Wake(*std::move(image));
}

absl::StatusOr<SessionRegistry::Lease> SessionRegistry::Wake(SessionImage image) {
  const std::string id = image.header.session();
  absl::StatusOr<Lease> lease = SessionLease::Restore(shared_, image);
  if (lease.ok() || absl::IsDataLoss(lease.status())) sleepers_.Retract(image);
  absl::MutexLock lock(mutex_);
  waking_.erase(id);
  if (lease.ok()) {
    entries_[id] = {*lease};
    ++shared_.counters.sessions_woken;
    Log(Severity::kInfo, "it has woken", LabelOf(id));
    return lease;
  }
  --shared_.open_sessions;
  if (absl::IsDataLoss(lease.status())) {
    Log(Severity::kError, lease.status().message(), LabelOf(id));
    sleepers_.NoteLoss(id, lease.status());
    return lease;
  }
  sleepers_.Add(std::move(image));
  return absl::UnavailableError(
      absl::StrCat("the session cannot wake: ", lease.status().message()));
}

std::vector<v1::SessionSummary> SessionRegistry::Summaries() const {
  std::vector<v1::SessionSummary> all;
  absl::MutexLock lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    all.push_back(entry.lease->Summary());
    if (entry.dozing_since) all.back().set_state(v1::SESSION_STATE_ASLEEP);
  }
  for (const auto& [summary, since, lifetime] : endings_) {
    if (!lifetime.expired() && absl::Now() > since + kQuickEnd) all.push_back(summary);
  }
  sleepers_.ForEach([&](const image::Header& header) { all.push_back(SummaryOf(header)); });
  return all;
}

void SessionRegistry::End(const SessionLease& lease, const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  const auto found = entries_.find(lease.id());
  if (found == entries_.end() || found->second.lease.get() != &lease) return;
  found->second.lease->End(reason);
  Log(Severity::kDebug, absl::StrCat("ended: ", reason.message()), lease.label());
  Remove(lease);
}

absl::Status SessionRegistry::End(std::string_view id, const User& user,
                                  const absl::Status& reason) {
  if (id.size() != kSessionIdDigits) return absl::NotFoundError("unknown session");
  absl::ReleasableMutexLock lock(mutex_);
  const auto found = entries_.find(id);
  const Lease lease = found != entries_.end() ? found->second.lease : nullptr;
  lock.Release();
  if (lease && lease->user().name != user.name) return NotYours();
  if (lease) End(*lease, reason);
  auto is_meant = [&](const image::Header& header) {
    return header.session() == id && header.user() == user.name;
  };
  return sleepers_.DropIf(is_meant, reason) > 0 || lease ? absl::OkStatus() : Missing(id);
}

int SessionRegistry::EndIf(Choice chosen, const absl::Status& reason) {
  std::vector<Lease> ended;
  {
    absl::MutexLock lock(mutex_);
    for (const auto& [id, entry] : entries_) {
      if (chosen(entry.lease->label(), entry.lease->user())) ended.push_back(entry.lease);
    }
  }
  for (Lease& lease : ended) {
    sleepers_.NoteLoss(lease->id(), reason);
    End(*lease, reason);
    absl::MutexLock lock(mutex_);
    Start([last = std::move(lease)] {});
  }
  auto is_chosen = [&](const image::Header& header) {
    return chosen(LabelOf(header.session()), UserOf(header));
  };
  return static_cast<int>(ended.size()) + sleepers_.DropIf(is_chosen, reason);
}

void SessionRegistry::Remove(const SessionLease& lease) {
  Entry entry = std::move(entries_.extract(lease.id()).mapped());
  if (!entry.dozing_since) --shared_.open_sessions;
  endings_.push_back({entry.lease->Summary(), absl::Now(), entry.lease->lifetime()});
  endings_.back().summary.set_state(v1::SESSION_STATE_ENDING);
}

// Destroying a session waits for a kernel that cannot be cut short, so that needs a thread too.
void SessionRegistry::Start(absl::AnyInvocable<void() &&> task) {
  tasks_.push_back(std::async(
      std::launch::async, [task = std::move(task)]() mutable { std::exchange(task, nullptr)(); }));
}

void SessionRegistry::RefuseSessions(const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  refusal_ = reason;
}

void SessionRegistry::SaveAll() {
  shared_.spill->Lift();
  absl::MutexLock lock(mutex_);
  farewell_ = Restarting();
  absl::flat_hash_set<const SessionLease*> recalled;
  const absl::Time start = absl::Now(), deadline = start + kTimeToLeaveTape + kTimeToFinish;
  for (bool is_done = false; !is_done;) {
    is_done = waking_.empty() && !StartCopyingUnpublished();
    for (auto& [id, entry] : entries_) {
      const Lease& lease = entry.lease;
      if (lease->duration() == absl::ZeroDuration()) continue;
      if (recalled.insert(lease.get()).second) lease->Recall(Restarting());
      // One that is still here has a kernel that cannot be cut short.
      if (absl::Now() < deadline + kTimeToFinish || !lease->session().is_running()) is_done = false;
      if (entry.is_in_transit || (lease->session().has_open_tape() && !entry.dozing_since &&
                                  absl::Now() < start + kTimeToLeaveTape))
        continue;
      entry.is_in_transit = true;
      lease->BeginSleep();
      Start([=, this] { PutToSleep(lease, /*may_doze=*/false, deadline); });
    }
    mutex_.unlock();
    absl::SleepFor(kPoll);
    mutex_.lock();
  }
}

bool SessionRegistry::Stop(const absl::Status& reason, absl::Duration patience) {
  absl::MutexLock lock(mutex_);
  refusal_ = reason;
  farewell_.Update(reason);
  while (!entries_.empty()) {
    Lease lease = entries_.begin()->second.lease;
    lease->End(reason);
    Remove(*lease);
    Start([last = std::move(lease)] {});
  }
  for (const absl::Time deadline = absl::Now() + patience;;) {
    std::erase_if(endings_, [](const Ending& ending) { return ending.lifetime.expired(); });
    if (endings_.empty() || absl::Now() >= deadline) return endings_.empty();
    mutex_.unlock();
    absl::SleepFor(kPoll);
    mutex_.lock();
  }
}

absl::Status SessionRegistry::health() const {
  for (Device* device : shared_.devices) TD_RETURN_IF_ERROR(device->health());
  return absl::OkStatus();
}

absl::Status SessionRegistry::refusal() const {
  absl::MutexLock lock(mutex_);
  return refusal_;
}

absl::Status SessionRegistry::CheckRoom() {
  if (shared_.open_sessions < shared_.limits.sessions) return absl::OkStatus();
  ++shared_.counters.sessions_refused;
  return Exhausted("the daemon has its ", shared_.open_sessions.load(),
                   " sessions (--max_sessions)");
}

absl::Status SessionRegistry::Missing(std::string_view id) const {
  TD_RETURN_IF_ERROR(sleepers_.LossOf(id));
  if (id.starts_with(instance_)) return Expired();
  return absl::FailedPreconditionError(
      "the daemon has restarted since the session began, and has no saved copy of it: only SIGTERM "
      "with --data_dir saves sessions, and only if the daemon is given the time");
}

absl::Status SessionRegistry::Expired() const {
  return absl::NotFoundError(
      absl::StrCat("the session has expired: it was closed, or its client was away for more than ",
                   absl::FormatDuration(shared_.limits.lease), " (--lease)"));
}

void SessionRegistry::PutToSleep(const Lease& lease, bool may_doze, absl::Time deadline) {
  absl::Status asleep = lease->FallAsleep(std::max(lease->duration(), kLeastPatience), deadline);
  const bool has_tape = asleep.ok() && may_doze && lease->session().HasLiveTape();
  std::optional<absl::Time> since;
  {
    absl::MutexLock lock(mutex_);
    const auto found = entries_.find(lease->id());
    if (found == entries_.end() || found->second.lease != lease) return;
    Entry& entry = found->second;
    const bool has_woken = !lease->is_asleep() || absl::IsCancelled(asleep);
    if (has_woken || (has_tape && MayDoze(*lease))) {
      entry.is_in_transit = false;
      if (has_woken) return;
      entry.dozing_since = absl::Now();
      --shared_.open_sessions;
      ++shared_.counters.sessions_slept;
      return Log(Severity::kInfo, "it is asleep", lease->label());
    }
    since = entry.dozing_since;
    if (asleep.ok()) lease->Seal();
  }
  if (asleep.ok()) asleep = SaveAway(*lease, since);
  if (asleep.ok()) return;
  const absl::Status loss = absl::NotFoundError(
      absl::StrCat("the session has expired, as it could not be saved: ", asleep.message()));
  Log(Severity::kError, loss.message(), lease->label());
  sleepers_.NoteLoss(lease->id(), loss);
  End(*lease, loss);
}

absl::Status SessionRegistry::SaveAway(SessionLease& lease,
                                       std::optional<absl::Time> asleep_since) {
  TD_ASSIGN(SessionImage image, lease.Save());
  if (asleep_since) image.header.set_slept_micros(absl::ToUnixMicros(*asleep_since));
  absl::Status committed = sleepers_.Commit(image);
  absl::MutexLock lock(mutex_);
  const auto found = entries_.find(lease.id());
  const bool is_listed = found != entries_.end() && found->second.lease.get() == &lease;
  if (!committed.ok() || (!is_listed && !waking_.contains(lease.id()))) {
    sleepers_.Retract(image);
    return committed;
  }
  if (is_listed) Remove(lease);
  sleepers_.Add(std::move(image));
  shared_.counters.sessions_slept += !asleep_since;
  Log(Severity::kInfo, "it is asleep, and saved", lease.label());
  return absl::OkStatus();
}

// A sleeper would keep the memory of what it has looked up, and a restart would lose that.
bool SessionRegistry::StartCopyingUnpublished() {
  std::optional<SessionImage> image = sleepers_.Take([&](const SessionImage& each) {
    return std::ranges::any_of(each.residents, [&](const Residents::Pointer& resident) {
      return resident && shared_.residents.Find(resident->name) != resident;
    });
  });
  if (!image) return false;
  waking_.insert(image->header.session());
  Start([this, taken = *std::move(image)]() mutable { CopyUnpublished(std::move(taken)); });
  return true;
}

void SessionRegistry::CopyUnpublished(SessionImage image) {
  const std::string id = image.header.session();
  sleepers_.Retract(image);
  const absl::Status saved = [&] {
    TD_ASSIGN(const Lease lease, SessionLease::Restore(shared_, image));
    lease->BeginSleep();
    TD_RETURN_IF_ERROR(lease->FallAsleep(kTimeToFinish, absl::InfiniteFuture()));
    return SaveAway(*lease, absl::FromUnixMicros(image.header.slept_micros()));
  }();
  if (!saved.ok()) {
    sleepers_.NoteLoss(
        id, absl::NotFoundError(absl::StrCat("the session has expired, as what it had looked up "
                                             "was unpublished, and could not be saved: ",
                                             saved.message())));
  }
  absl::MutexLock lock(mutex_);
  waking_.erase(id);
}

bool SessionRegistry::MayDoze(SessionLease& lease) const {
  const auto dozers = std::ranges::count_if(
      entries_, [](const auto& entry) { return entry.second.dozing_since.has_value(); });
  // Only an image can be dropped to make room, so dozers become images before that is needed.
  return farewell_.ok() && dozers <= kMaxDozers &&
         shared_.spill->bytes() < shared_.spill->limit() / 4 * 3 &&
         lease.Summary().usage().overhead_bytes() <= kMaxDozingOverhead;
}

void SessionRegistry::Review(absl::Time now) {
  const bool may_sleep = shared_.spill != nullptr && shared_.spill->limit() > 0 &&
                         shared_.limits.keep > absl::ZeroDuration();
  absl::MutexLock lock(mutex_);
  std::erase_if(tasks_, IsReady);
  std::erase_if(endings_, [](const Ending& ending) { return ending.lifetime.expired(); });
  if (!farewell_.ok()) return;
  std::vector<Lease> lapsed;
  for (auto& [id, entry] : entries_) {
    const Lease& lease = entry.lease;
    if (entry.is_in_transit) continue;
    if (entry.dozing_since) {
      if (now < *entry.dozing_since + shared_.limits.keep && MayDoze(*lease)) continue;
    } else {
      if (!lease->HasExpired(now)) continue;
      if (lease->duration() > absl::ZeroDuration()) {
        ++shared_.counters.sessions_expired;
        Log(Severity::kInfo, "its lease has run out", lease->label());
      }
      if (!may_sleep || lease->duration() == absl::ZeroDuration()) {
        lapsed.push_back(lease);
        continue;
      }
    }
    entry.is_in_transit = true;
    lease->BeginSleep();
    Start([this, lease, may_doze = !entry.dozing_since] {
      PutToSleep(lease, may_doze, absl::InfiniteFuture());
    });
  }
  for (Lease& lease : lapsed) {
    lease->End(Expired());
    Remove(*lease);
    Start([last = std::move(lease)] {});
  }
  StartCopyingUnpublished();
}

void SessionRegistry::RunHousekeeping() {
  Allocator& host = shared_.devices[0]->allocator();
  int64_t sessions_at_trim = 0;
  for (uint64_t round = 1; !destroying_.WaitForNotificationWithTimeout(kRoundInterval); ++round) {
    Review(absl::Now());
    sleepers_.DropExpired(absl::Now());
    host.Reconcile();
    if (round % kRoundsPerRelease != 0) continue;
    const int64_t ended =
        shared_.counters.sessions_opened + shared_.counters.sessions_woken - shared_.open_sessions;
    bool released = std::exchange(sessions_at_trim, ended) != ended;
    for (Device* device : shared_.devices) released |= device->allocator().ReleaseIdle() > 0;
    if (released) host.Trim();
  }
}

}  // namespace tensord::server
