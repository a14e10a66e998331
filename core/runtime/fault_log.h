#ifndef CORE_RUNTIME_FAULT_LOG_H_
#define CORE_RUNTIME_FAULT_LOG_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/device/stream.h"
#include "core/tensor/launch.h"

namespace tensord {

// Works out which storages a failure has poisoned, and keeps the error for the session's next wait.
//
// Kernels are dispatched long before it is known whether earlier ones have met bad data. So from a
// kernel that can fail until its outcome is known, the log notes what each launch reads and writes.
// Then it replays the notes in order. The result is as if each kernel had been checked at once.
class FaultLog {
 public:
  // Notes a launch about to be dispatched. If its task has a Fault, call Started after that.
  void Note(const Launch& launch);
  void Started(Event event);
  // Notes a launch that cannot be dispatched.
  void NoteSkipped(const Launch& launch, const absl::Status& error);
  // Notes a refused command. `spoiled`, if any, is a storage that it should have written.
  void NoteRefusal(const absl::Status& error, Storage* spoiled);

  // Replays the notes as far as outcomes are known. Waits for them only if the log is too long.
  void Advance();
  // Replays all the notes, after which each storage's poison is up to date.
  void Settle();
  // Returns the first error that is not merely the consequence of another, and forgets it.
  absl::Status TakeError();

  int64_t bytes() const { return std::ssize(entries_) * int64_t{sizeof(Entry)}; }

 private:
  using Cell = std::shared_ptr<absl::Status>;

  struct Write {
    Cell cell;
    bool whole = false;               // Writing all of a storage cures it.
    uint64_t sources = ~uint64_t{0};  // A bit for each read that matters to it.
  };

  struct Entry {
    absl::InlinedVector<Cell, 2> reads;
    absl::InlinedVector<Write, 1> writes;
    absl::Status error;              // Of the launch itself.
    absl::Status requirement_error;  // See Launch.
    Origin origin;
    std::shared_ptr<Fault> fault;
    Event event;
    std::optional<int64_t> bound;  // For a kernel that takes indices.
  };

  Entry& Append(const Launch& launch);
  void ReplayOldest();

  std::deque<Entry> entries_;
  absl::Status error_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_FAULT_LOG_H_
