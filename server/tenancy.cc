#include "server/tenancy.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "server/inbox.h"

namespace tensord::server {
namespace {

// In commands. Beside the time that these take, a switch of threads is nothing.
constexpr int kLongBatch = 1000;
// A client that does not read can keep its call from getting as far as to hold the new session.
constexpr absl::Duration kTimeToHold = absl::Seconds(10);
// A call beside the holder has a thread, and about this much in its buffers.
constexpr int64_t kVisitBytes = 2 * kPieceBytes;

int64_t BytesOf(const v1::SessionResponse& response) {
  constexpr size_t kMessageBytes = 128;
  return static_cast<int64_t>(response.ByteSizeLong() +
                              kMessageBytes * (1 + response.acknowledgement().replies_size()));
}

}  // namespace

Tenancy::Tenancy(Commons& commons, std::string id, User user, absl::Duration lease)
    : id_(std::move(id)),
      user_(std::move(user)),
      lease_(lease),
      opened_(absl::Now()),
      max_queued_bytes_(commons.limits.queued_bytes),
      session_(commons, user_.name),
      deadline_(opened_ + kTimeToHold) {}

absl::Status Tenancy::Serve(Line& line, uint64_t confirmed) {
  return Hold(line, [&](Session&) { return RunBatches(line, confirmed); });
}

absl::Status Tenancy::Hold(Caller& caller, Body body) {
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
  if (holder_ == &caller) Vacate();
  return status;
}

absl::Status Tenancy::Visit(Caller& caller, Body body) {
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

void Tenancy::Summarize(v1::SessionSummary& summary) {
  summary.set_label(label());
  summary.set_user(user_.name);
  summary.set_age_seconds(absl::ToDoubleSeconds(absl::Now() - opened_));
  summary.set_calls(session_.calls());
  session_.ReportUsage(*summary.mutable_usage());
  absl::MutexLock lock(mutex_);
  summary.set_connected(holder_ != nullptr);
}

bool Tenancy::HasLapsed(absl::Time now) {
  absl::MutexLock lock(mutex_);
  if (holder_ != nullptr && holder_->IsGone()) Vacate();
  return now >= deadline_;
}

void Tenancy::End(const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  ending_.Update(reason);
  // The callers must hear the reason, and not that their work was cancelled.
  for (Caller* visitor : visitors_) visitor->HangUp(reason);
  if (holder_ != nullptr) std::exchange(holder_, nullptr)->HangUp(reason);
  session_.Cancel();
}

void Tenancy::Vacate() {
  holder_ = nullptr;
  deadline_ = absl::Now() + lease_;
}

absl::Status Tenancy::RunBatches(Line& line, uint64_t confirmed) {
  if (confirmed < last_dropped_) {
    return Exhausted("the session cannot be resumed: the replies that were missed take more than ",
                     max_queued_bytes_, " bytes (--max_queued)");
  }
  for (const v1::SessionResponse& response : unconfirmed_) {
    if (response.acknowledgement().sequence() > confirmed) line.Write(response);
  }
  Inbox inbox([&](v1::SessionRequest& request) { return line.Read(request); });
  while (const v1::SessionRequest* request = inbox.Next()) {
    const v1::Batch& batch = request->batch();
    if (batch.sequence() == 0 || batch.sequence() > next_sequence_)
      return Invalid("expected batch ", next_sequence_, ", and got ", batch.sequence());
    if (batch.sequence() < next_sequence_) continue;
    ++next_sequence_;
    if (batch.commands_size() >= kLongBatch) inbox.ReadAhead();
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
      line.Write(response);
      if (lease_ > absl::ZeroDuration()) Keep(std::move(response));
    } while (next < batch.commands_size());
  }
  return absl::OkStatus();
}

void Tenancy::Keep(v1::SessionResponse response) {
  const int64_t bytes = BytesOf(unconfirmed_.emplace_back(std::move(response)));
  unconfirmed_bytes_ += bytes;
  session_.queued_bytes() += bytes;
  while (unconfirmed_bytes_ > max_queued_bytes_) DropOldest();
}

void Tenancy::DropOldest() {
  const int64_t bytes = BytesOf(unconfirmed_.front());
  unconfirmed_bytes_ -= bytes;
  session_.queued_bytes() -= bytes;
  last_dropped_ = unconfirmed_.front().acknowledgement().sequence();
  unconfirmed_.pop_front();
}

}  // namespace tensord::server
