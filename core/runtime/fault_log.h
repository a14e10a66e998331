#ifndef CORE_RUNTIME_FAULT_LOG_H_
#define CORE_RUNTIME_FAULT_LOG_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/device/stream.h"
#include "core/tensor/launch.h"
#include "core/tensor/outcome.h"

namespace tensord {

// Follows a session's kernels that can fail, and keeps the first error for its next wait.
//
// Kernels are dispatched long before it is known whether earlier ones have met bad data. So each
// that can fail is a numbered *check*, and a storage's Outcome lists the open checks that it
// depends on. Once a check has failed, the log completes all outcomes. So a check that is no longer
// open has passed, for any outcome that still lists it.
class FaultLog {
 public:
  // What turns a raised Fault into an error.
  struct Meaning {
    explicit Meaning(const Launch& launch);
    Meaning() = default;

    Origin origin;
    absl::Status requirement_error;  // See Launch.
    std::optional<int64_t> bound;    // For a kernel that takes indices.
    std::shared_ptr<Communicator> communicator;
  };

  struct Check {
    std::shared_ptr<Fault> fault;
    Event event;  // After this, the fault may be read.
    const Device* device = nullptr;
    Meaning meaning;
    absl::Status error;  // Without a fault, it stands for this error, and no outcome lists it.
  };

  // Returns its number.
  uint64_t Add(Check check);
  uint64_t next_number() const { return first_open_ + checks_.size(); }
  const Check& operator[](uint64_t number) const { return checks_[number - first_open_]; }
  // Keeps an error that is known already, in its place among those of the open checks.
  void Report(const absl::Status& error);

  absl::Span<const uint64_t> OpenChecks(const SharedOutcome& outcome) const;
  bool HasSucceeded(const SharedOutcome& outcome) const {
    return !outcome || (outcome->error.ok() && OpenChecks(outcome).empty());
  }
  // The outcome that awaits these checks, which are in order.
  SharedOutcome Awaiting(std::vector<uint64_t> checks);
  // The outcome of what depends on both.
  SharedOutcome Join(const SharedOutcome& a, const SharedOutcome& b);

  // Closes the checks whose kernels have finished. Waits only if one has failed, or there are many.
  void Advance();
  // Closes all checks, after which each storage's poison is up to date.
  void Settle();
  // Returns the first error, and forgets it.
  absl::Status TakeError();

  int64_t bytes() const { return std::ssize(checks_) * int64_t{sizeof(Check)} + outcome_bytes_; }

 private:
  // Returns its error, if it has failed.
  absl::Status CloseOldest();
  void Complete(absl::Status first_failure);
  void ForgetOldestOutcome();

  std::deque<Check> checks_;
  uint64_t first_open_ = 0;
  std::deque<SharedOutcome> incomplete_;
  int64_t outcome_bytes_ = 0;
  absl::Status error_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_FAULT_LOG_H_
