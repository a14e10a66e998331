#include "server/session/session_lease.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "server/session/request_reader.h"

namespace tensord::server {
namespace {

// In commands. Beside the time that these take, a switch of threads is nothing.
constexpr int kLongBatch = 1000;
// A new session expires after this long if its call never starts to serve it, as when the client
// does not read.
constexpr absl::Duration kTimeToHold = absl::Seconds(10);
// Each transfer or other extra call of a session has a thread, and about this much in its buffers.
constexpr int64_t kVisitBytes = 2 * kPieceBytes;

int64_t BytesOf(const v1::SessionResponse& response) {
  constexpr size_t kMessageBytes = 128;
  return static_cast<int64_t>(response.ByteSizeLong() +
                              kMessageBytes * (1 + response.acknowledgement().replies_size()));
}

}  // namespace

SessionLease::SessionLease(SharedResources& shared, std::string id, User user, absl::Duration lease)
    : id_(std::move(id)),
      user_(std::move(user)),
      lease_(lease),
      opened_(absl::Now()),
      max_queued_bytes_(shared.limits.queued_bytes),
      session_(shared, user_.name),
      deadline_(opened_ + kTimeToHold) {}

absl::Status SessionLease::Serve(BatchStream& batches, uint64_t confirmed) {
  return Hold(batches, [&](Session&) { return RunBatches(batches, confirmed); });
}

absl::Status SessionLease::Hold(ActiveCall& caller, Body body) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(ending_);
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
    TD_RETURN_IF_ERROR(ending_);
    if (std::ssize(visitors_) >= max_queued_bytes_ / kVisitBytes) {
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

void SessionLease::Summarize(v1::SessionSummary& summary) {
  summary.set_label(label());
  summary.set_user(user_.name);
  summary.set_age_seconds(absl::ToDoubleSeconds(absl::Now() - opened_));
  summary.set_calls(session_.calls());
  session_.ReportUsage(*summary.mutable_usage());
  absl::MutexLock lock(mutex_);
  summary.set_connected(holder_ != nullptr);
}

bool SessionLease::HasExpired(absl::Time now) {
  absl::MutexLock lock(mutex_);
  if (holder_ != nullptr && holder_->IsGone()) StartLease();
  return now >= deadline_;
}

void SessionLease::End(const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  ending_.Update(reason);
  // The callers must hear the reason, and not that their work was cancelled.
  for (ActiveCall* visitor : visitors_) visitor->HangUp(reason);
  if (holder_ != nullptr) std::exchange(holder_, nullptr)->HangUp(reason);
  session_.Cancel();
}

void SessionLease::StartLease() {
  holder_ = nullptr;
  deadline_ = absl::Now() + lease_;
}

absl::Status SessionLease::RunBatches(BatchStream& batches, uint64_t confirmed) {
  if (confirmed < last_dropped_) {
    return Exhausted("the session cannot be resumed: the replies that were missed take more than ",
                     max_queued_bytes_, " bytes (--max_queued)");
  }
  for (const v1::SessionResponse& response : unconfirmed_) {
    if (response.acknowledgement().sequence() > confirmed) batches.Write(response);
  }
  RequestReader requests([&](v1::SessionRequest& request) { return batches.Read(request); });
  while (const v1::SessionRequest* request = requests.Next()) {
    const v1::Batch& batch = request->batch();
    if (batch.sequence() == 0 || batch.sequence() > next_sequence_)
      return Invalid("expected batch ", next_sequence_, ", and got ", batch.sequence());
    if (batch.sequence() < next_sequence_) continue;
    ++next_sequence_;
    if (batch.commands_size() >= kLongBatch) requests.ReadAhead();
    while (!unconfirmed_.empty() &&
           unconfirmed_.front().acknowledgement().sequence() <= batch.confirmed())
      DropOldest();
    int next = 0;
    do {
      v1::SessionResponse response;
      v1::Acknowledgement& acknowledgement = *response.mutable_acknowledgement();
      next = session_.Run(batch.commands(), next, *acknowledgement.mutable_replies());
      acknowledgement.set_sequence(batch.sequence());
      acknowledgement.set_more(next < batch.commands_size());
      batches.Write(response);
      if (lease_ > absl::ZeroDuration()) Keep(std::move(response));
    } while (next < batch.commands_size());
  }
  return absl::OkStatus();
}

void SessionLease::Keep(v1::SessionResponse response) {
  const int64_t bytes = BytesOf(unconfirmed_.emplace_back(std::move(response)));
  unconfirmed_bytes_ += bytes;
  session_.queued_bytes() += bytes;
  while (unconfirmed_bytes_ > max_queued_bytes_) DropOldest();
}

void SessionLease::DropOldest() {
  const int64_t bytes = BytesOf(unconfirmed_.front());
  unconfirmed_bytes_ -= bytes;
  session_.queued_bytes() -= bytes;
  last_dropped_ = unconfirmed_.front().acknowledgement().sequence();
  unconfirmed_.pop_front();
}

}  // namespace tensord::server
