#include "core/runtime/fault_log.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <variant>

namespace tensord {
namespace {

// Past this, the session waits for its oldest checks.
constexpr int64_t kMaxBytes = 16 << 20;

int64_t BytesOf(const Outcome& outcome) {
  return int64_t{2 * sizeof(Outcome)} + std::ssize(outcome.checks) * int64_t{sizeof(uint64_t)};
}

absl::Status ErrorFor(const Fault& fault, const FaultLog::Meaning& meaning) {
  absl::Status error = meaning.requirement_error;
  if (meaning.communicator) error = meaning.communicator->failure();
  if (meaning.bound) {
    error = OutOfRange("index ", fault.index, " is out of bounds for a dimension of size ",
                       *meaning.bound);
  }
  error.Update(Invalid("integer division by zero"));
  return Blame(error, meaning.origin);
}

}  // namespace

FaultLog::Meaning::Meaning(const Launch& launch)
    : origin(launch.origin),
      requirement_error(launch.requirement_error),
      bound(IndexBound(launch.task.kernel)) {
  if (const auto* collective = std::get_if<CollectiveKernel>(&launch.task.kernel))
    communicator = collective->communicator;
}

uint64_t FaultLog::Add(Check check) {
  checks_.push_back(std::move(check));
  return next_number() - 1;
}

void FaultLog::Report(const absl::Status& error) {
  if (checks_.empty()) return error_.Update(error);
  if (checks_.back().fault) Add({.error = error});
}

absl::Span<const uint64_t> FaultLog::OpenChecks(const SharedOutcome& outcome) const {
  if (!outcome) return {};
  const std::vector<uint64_t>& all = outcome->checks;
  return absl::MakeConstSpan(all).subspan(std::ranges::lower_bound(all, first_open_) - all.begin());
}

SharedOutcome FaultLog::Awaiting(std::vector<uint64_t> checks) {
  if (checks.empty()) return nullptr;
  incomplete_.push_back(std::make_shared<Outcome>(Outcome{.checks = std::move(checks)}));
  outcome_bytes_ += BytesOf(*incomplete_.back());
  return incomplete_.back();
}

SharedOutcome FaultLog::Join(const SharedOutcome& a, const SharedOutcome& b) {
  if (a == b || HasSucceeded(b) || (a && !a->error.ok())) return a;
  if (HasSucceeded(a) || !b->error.ok()) return b;
  const absl::Span<const uint64_t> of_a = OpenChecks(a), of_b = OpenChecks(b);
  if (std::ranges::includes(of_a, of_b)) return a;
  if (std::ranges::includes(of_b, of_a)) return b;
  std::vector<uint64_t> both;
  std::ranges::set_union(of_a, of_b, std::back_inserter(both));
  return Awaiting(std::move(both));
}

void FaultLog::Advance() {
  while (!checks_.empty() && (bytes() > kMaxBytes || checks_.front().event.Reached())) {
    if (absl::Status failure = CloseOldest(); !failure.ok()) return Complete(std::move(failure));
    while (!incomplete_.empty() && OpenChecks(incomplete_.front()).empty()) ForgetOldestOutcome();
  }
}

void FaultLog::Settle() {
  while (!checks_.empty()) {
    if (absl::Status failure = CloseOldest(); !failure.ok()) return Complete(std::move(failure));
  }
  while (!incomplete_.empty()) ForgetOldestOutcome();
}

absl::Status FaultLog::TakeError() { return std::exchange(error_, absl::OkStatus()); }

absl::Status FaultLog::CloseOldest() {
  const Check check = std::move(checks_.front());
  checks_.pop_front();
  ++first_open_;
  check.event.Await();
  error_.Update(check.error);
  if (!check.fault || check.fault->raised == 0) return absl::OkStatus();
  absl::Status failure = ErrorFor(*check.fault, check.meaning);
  error_.Update(failure);
  return failure;
}

void FaultLog::Complete(absl::Status first_failure) {
  const uint64_t first = first_open_ - 1;
  std::vector<absl::Status> results = {std::move(first_failure)};
  while (!checks_.empty()) results.push_back(CloseOldest());
  for (; !incomplete_.empty(); ForgetOldestOutcome()) {
    Outcome& outcome = *incomplete_.front();
    for (const uint64_t check : outcome.checks) {
      if (check >= first) outcome.error.Update(results[check - first]);
    }
  }
}

void FaultLog::ForgetOldestOutcome() {
  outcome_bytes_ -= BytesOf(*incomplete_.front());
  incomplete_.front()->checks = std::vector<uint64_t>();
  incomplete_.pop_front();
}

}  // namespace tensord
