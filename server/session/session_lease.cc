#include "server/session/session_lease.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "server/session/image_reader.h"
#include "server/session/sleepers.h"

namespace tensord::server {
namespace {

// A new session expires after this long if its call never starts to serve it, as when the client
// does not read.
constexpr absl::Duration kTimeToHold = absl::Seconds(10);
// Each transfer or other extra call of a session has a thread, and about this much in its buffers.
constexpr int64_t kVisitBytes = 2 * kPieceBytes;
constexpr absl::Duration kPoll = absl::Milliseconds(5);

absl::Status FallingAsleep() { return absl::UnavailableError("the session is falling asleep"); }

std::shared_ptr<SpillFile> NewFile(SharedResources& shared, std::string_view id) {
  if (shared.spill == nullptr) return nullptr;
  return std::make_shared<SpillFile>(*shared.spill, SpillFolder::StemFor(id));
}

}  // namespace

SessionLease::SessionLease(SharedResources& shared, const std::string& id, User user,
                           absl::Duration lease, v1::Client client)
    : SessionLease(shared, id, std::move(user), lease, std::move(client), absl::Now(),
                   NewFile(shared, id)) {}

SessionLease::SessionLease(SharedResources& shared, std::string id, User user, absl::Duration lease,
                           v1::Client client, absl::Time opened, std::shared_ptr<SpillFile> file)
    : id_(std::move(id)),
      user_(std::move(user)),
      lease_(lease),
      client_(std::move(client)),
      opened_(opened),
      shared_(shared),
      session_(shared, user_.name, std::move(file)),
      runner_(session_, lease > absl::ZeroDuration(), shared.limits.queued_bytes),
      deadline_(absl::Now() + kTimeToHold) {}

absl::StatusOr<std::shared_ptr<SessionLease>> SessionLease::Restore(SharedResources& shared,
                                                                    const SessionImage& image) {
  const image::Header& header = image.header;
  v1::SessionSummary summary;
  if (!summary.ParseFromString(header.summary())) return DamagedImage("its summary does not parse");
  std::shared_ptr<SessionLease> lease(
      new SessionLease(shared, header.session(), UserOf(header), shared.limits.lease,
                       summary.client(), absl::FromUnixMicros(header.opened_micros()), image.file));
  TD_RETURN_IF_ERROR(lease->session_.Restore(
      image, [&](const image::Record& record) { return lease->runner_.Restore(record); }));
  return lease;
}

absl::Status SessionLease::Serve(BatchStream& batches, uint64_t confirmed) {
  auto notice = [this] {
    absl::MutexLock lock(mutex_);
    return notice_.ok() ? FallingAsleep() : notice_;
  };
  return Hold(batches, [&](Session&) { return runner_.Run(batches, confirmed, notice); });
}

absl::Status SessionLease::Hold(ActiveCall& caller, Body body) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(Admit());
  if (holder_ != nullptr)
    holder_->HangUp(absl::UnavailableError("another call has taken the session over"));
  holder_ = &caller;
  deadline_ = absl::InfiniteFuture();
  auto decided = [&, this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !is_busy_ || holder_ != &caller;
  };
  mutex_.Await(absl::Condition(&decided));
  if (holder_ != &caller) return absl::OkStatus();

  is_busy_ = true;
  if (notice_.ok()) session_.Pause(Session::When::kNever);
  mutex_.unlock();
  absl::Status status = body(session_);
  mutex_.lock();
  is_busy_ = false;
  if (holder_ == &caller) StartLease();
  return status;
}

absl::Status SessionLease::Visit(ActiveCall& caller, Body body) {
  {
    absl::MutexLock lock(mutex_);
    TD_RETURN_IF_ERROR(Admit());
    if (std::ssize(visitors_) >= shared_.limits.queued_bytes / kVisitBytes) {
      return Exhausted("a session may have ", visitors_.size(),
                       " transfers and other calls at once (--max_queued)");
    }
    visitors_.push_back(&caller);
  }
  session_.queued_bytes() += kVisitBytes;
  const absl::Cleanup leave = [&] {
    session_.queued_bytes() -= kVisitBytes;
    absl::MutexLock lock(mutex_);
    std::erase(visitors_, &caller);
  };
  return body(session_);
}

v1::SessionSummary SessionLease::Summary() {
  v1::SessionSummary summary;
  summary.set_label(label());
  summary.set_user(user_.name);
  *summary.mutable_client() = client_;
  summary.set_age_seconds(absl::ToDoubleSeconds(absl::Now() - opened_));
  summary.set_calls(session_.calls());
  shared_.ReportUsage(*summary.mutable_usage());
  session_.ReportUsage(*summary.mutable_usage());
  summary.set_state(session_.is_running() ? v1::SESSION_STATE_RUNNING : v1::SESSION_STATE_IDLE);
  absl::MutexLock lock(mutex_);
  summary.set_connected(holder_ != nullptr);
  return summary;
}

bool SessionLease::HasExpired(absl::Time now) {
  absl::MutexLock lock(mutex_);
  if (holder_ != nullptr && holder_->IsGone()) StartLease();
  return !is_asleep_ && now >= deadline_;
}

void SessionLease::End(const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  ending_.Update(reason);
  // The callers must hear the reason, and not that their work was cancelled.
  HangUpAll(reason);
  session_.Cancel();
}

void SessionLease::Recall(const absl::Status& notice) {
  absl::MutexLock lock(mutex_);
  notice_ = notice;
  was_recalled_ = true;
  if (!is_asleep_) session_.Pause(Session::When::kOffTape);
}

void SessionLease::BeginSleep() {
  absl::MutexLock lock(mutex_);
  is_asleep_ = true;
  session_.Pause(Session::When::kNow);
  HangUpAll(notice_.ok() ? FallingAsleep() : notice_);
}

absl::Status SessionLease::FallAsleep(absl::Duration patience, absl::Time deadline) {
  uint64_t progress = session_.progress();
  for (absl::Time progressed = absl::Now();; absl::SleepFor(kPoll)) {
    absl::MutexLock lock(mutex_);
    TD_RETURN_IF_ERROR(CheckAsleep());
    if (!is_busy_ && visitors_.empty() && session_.IsQuiet()) break;
    const absl::Time now = absl::Now();
    if (const uint64_t reached = session_.progress(); std::exchange(progress, reached) != reached)
      progressed = now;
    if (now > std::min(progressed + patience, deadline)) session_.Abandon();
  }
  return session_.Spill([this] {
    absl::MutexLock lock(mutex_);
    return CheckAsleep();
  });
}

void SessionLease::Seal() {
  absl::MutexLock lock(mutex_);
  notice_.Update(FallingAsleep());
}

absl::StatusOr<SessionImage> SessionLease::Save() {
  SessionImage image;
  image::Header& header = image.header;
  header.set_was_recalled(was_recalled_);
  header.set_version(SessionImage::kVersion);
  header.set_session(id_);
  header.set_user(user_.name);
  header.set_token_digest(user_.digest);
  header.set_opened_micros(absl::ToUnixMicros(opened_));
  header.set_slept_micros(absl::ToUnixMicros(absl::Now()));
  header.set_summary(Summary().SerializeAsString());
  TD_RETURN_IF_ERROR(
      session_.Save(image, [&](ImageWriter& writer) { return runner_.Save(writer); }));
  return image;
}

bool SessionLease::is_asleep() {
  absl::MutexLock lock(mutex_);
  return is_asleep_;
}

absl::Status SessionLease::Wake() {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(notice_);
  if (std::exchange(is_asleep_, false)) deadline_ = absl::Now() + std::max(lease_, kTimeToHold);
  return absl::OkStatus();
}

absl::Status SessionLease::Admit() const {
  TD_RETURN_IF_ERROR(ending_);
  TD_RETURN_IF_ERROR(notice_);
  return is_asleep_ ? FallingAsleep() : absl::OkStatus();
}

void SessionLease::HangUpAll(const absl::Status& reason) {
  for (ActiveCall* visitor : visitors_) visitor->HangUp(reason);
  if (holder_ != nullptr) std::exchange(holder_, nullptr)->HangUp(reason);
}

void SessionLease::StartLease() {
  holder_ = nullptr;
  deadline_ = absl::Now() + lease_;
}

absl::Status SessionLease::CheckAsleep() const {
  return is_asleep_ && ending_.ok() ? absl::OkStatus() : absl::CancelledError("it has woken");
}

}  // namespace tensord::server
