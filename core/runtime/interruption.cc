#include "core/runtime/interruption.h"

#include <algorithm>

namespace tensord {

void Interruption::Begin() {
  absl::MutexLock lock(mutex_);
  if (state_ != State::kRunning) return;
  state_ = State::kInterrupted;
  // Progress is read before any stream is cancelled. Otherwise one stream could finish work that
  // depends on what another has skipped.
  finished_.clear();
  for (Stream* stream : streams_) finished_.push_back(stream->LastCommitted());
  std::ranges::for_each(streams_, &Stream::Cancel);
}

void Interruption::BeginForGood() {
  absl::MutexLock lock(mutex_);
  state_ = State::kEnded;
  std::ranges::for_each(streams_, &Stream::Cancel);
}

uint64_t Interruption::progress() const {
  uint64_t tickets = 0;
  for (Stream* stream : streams_) tickets += stream->LastCommitted();
  return tickets;
}

void Interruption::End() {
  absl::MutexLock lock(mutex_);
  if (state_ != State::kInterrupted) return;
  for (size_t i = 0; i < streams_.size(); ++i) {
    if (const uint64_t last = streams_[i]->LastCommitted(); last > finished_[i])
      lost_[streams_[i]].push_back({finished_[i], last});
    streams_[i]->Resume();
  }
  state_ = State::kRunning;
}

absl::Status Interruption::Refusal() const {
  return state_ == State::kEnded ? absl::CancelledError("the session has ended")
                                 : absl::AbortedError("the work was cancelled");
}

void Interruption::Inspect(Storage& storage) const {
  const Event write = storage.last_write();
  const auto gaps = lost_.find(write.stream);
  if (gaps == lost_.end()) return;
  const auto gap = std::ranges::lower_bound(gaps->second, write.ticket, {}, &Gap::last);
  if (gap != gaps->second.end() && write.ticket > gap->after && storage.poison().ok())
    storage.set_outcome(Failure(absl::AbortedError("the work on this tensor was cancelled")));
}

}  // namespace tensord
