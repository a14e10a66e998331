#include "core/cuda/timeline.h"

#include <algorithm>
#include <iterator>
#include <limits>

namespace tensord::cuda {
namespace {

constexpr uint64_t kAllTickets = std::numeric_limits<uint64_t>::max();
// The issuing thread looks for finished runs each time that it has added this many.
constexpr size_t kRunsBeforePoll = 16;

}  // namespace

void Timeline::Begin(int64_t weight) {
  if (weight >= kHeavy) CloseNow();
}

void Timeline::End(uint64_t ticket, int64_t weight, CUstream stream, Held held) {
  {
    absl::MutexLock lock(mutex_);
    if (!open_) open_ = Run{ticket, stream};
    std::ranges::move(held, std::back_inserter(open_->held));
    open_weight_ += weight;
    if (open_weight_ < kHeavy) return;
  }
  CloseNow();
  absl::MutexLock lock(mutex_);
  if (marked_.size() % kRunsBeforePoll == 0) Poll(ticket);
}

bool Timeline::HasFinished(uint64_t ticket) {
  if (ticket <= finished_) return true;
  {
    absl::MutexLock lock(mutex_);
    if (!Poll(ticket)) return false;
    if (!open_ || open_->first_ticket > ticket) {
      finished_ = std::max<uint64_t>(finished_, ticket);
      return true;
    }
  }
  // Only the open run is left, so the stream is not full.
  if (!closing_mutex_.try_lock()) return false;
  Close(ticket);
  closing_mutex_.unlock();
  absl::MutexLock lock(mutex_);
  return Poll(ticket);
}

void Timeline::Await(uint64_t ticket) {
  if (ticket <= finished_) return;
  if (const Gpu::Marker marker = MarkerOf(ticket)) {
    if (const absl::Status status = gpu_.Await(marker); !status.ok()) on_failure_(status);
  }
  absl::MutexLock lock(mutex_);
  while (!marked_.empty() && marked_.front().first_ticket <= ticket) marked_.pop_front();
  finished_ = std::max<uint64_t>(finished_, ticket);
}

Gpu::Marker Timeline::MarkerOf(uint64_t ticket) {
  while (true) {
    {
      absl::MutexLock lock(mutex_);
      if (!open_ || open_->first_ticket > ticket) {
        const auto after = std::ranges::upper_bound(marked_, ticket, {}, &Run::first_ticket);
        if (after == marked_.begin()) return nullptr;
        if (std::prev(after)->marker) return std::prev(after)->marker;
      }
    }
    absl::MutexLock closing(closing_mutex_);
    Close(ticket);
  }
}

std::optional<uint64_t> Timeline::FirstInFlight() {
  absl::MutexLock lock(mutex_);
  if (!Poll(kAllTickets)) return marked_.front().first_ticket;
  // A heavy job is open for a moment too.
  return open_weight_ >= kHeavy ? std::optional(open_->first_ticket) : std::nullopt;
}

void Timeline::Close(uint64_t ticket) {
  CUstream stream = nullptr;
  {
    absl::MutexLock lock(mutex_);
    if (!open_ || open_->first_ticket > ticket) return;
    stream = open_->stream;
    marked_.push_back(*std::exchange(open_, std::nullopt));
    open_weight_ = 0;
  }
  absl::StatusOr<Gpu::Marker> marker = gpu_.Mark(stream);
  if (!marker.ok()) {
    on_failure_(marker.status());
    // The run will count as finished, so its work must really be over.
    TD_CU(gpu_, cuStreamSynchronize, stream).IgnoreError();
  }
  absl::MutexLock lock(mutex_);
  if (!marker.ok()) return marked_.clear();
  marked_.back().marker = *std::move(marker);
}

void Timeline::CloseNow() {
  absl::MutexLock closing(closing_mutex_);
  Close(kAllTickets);
}

bool Timeline::Poll(uint64_t ticket) {
  for (; !marked_.empty() && marked_.front().first_ticket <= ticket; marked_.pop_front()) {
    if (!marked_.front().marker) return false;
    const absl::StatusOr<bool> has_passed = gpu_.HasPassed(marked_.front().marker);
    if (!has_passed.ok()) on_failure_(has_passed.status());
    if (!has_passed.value_or(true)) return false;
  }
  return true;
}

}  // namespace tensord::cuda
