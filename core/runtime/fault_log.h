#ifndef CORE_RUNTIME_FAULT_LOG_H_
#define CORE_RUNTIME_FAULT_LOG_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/device/stream.h"
#include "core/tensor/launch.h"

namespace tensord {

struct Recording;

// Works out which storages a failure has poisoned, and keeps the error for the session's next wait.
//
// Kernels are dispatched long before it is known whether earlier ones have met bad data. So from a
// kernel that can fail until its outcome is known, the log notes what each launch reads and writes.
// Then it resolves the notes in order. The result is as if each kernel had been checked at once.
class FaultLog {
 public:
  // Notes a launch about to be dispatched. If its task has a Fault, call Started after that.
  void Note(const Launch& launch);
  void Started(Event event);
  // Notes all the launches of a recording that end at `event`. `blocks` has the storage of each
  // block that they use.
  void NoteReplay(std::shared_ptr<const Recording> recording, absl::Span<Storage* const> blocks,
                  std::vector<std::shared_ptr<Fault>> faults, Event event);
  // Notes a launch that cannot be dispatched.
  void NoteSkipped(const Launch& launch, const absl::Status& error);
  // Notes a refused command. `spoiled`, if any, is a storage that it should have written.
  void NoteRefusal(const absl::Status& error, Storage* spoiled);

  // Resolves the notes as far as outcomes are known. Waits for them only if the log is too long.
  void Advance();
  // Resolves all the notes, after which each storage's poison is up to date.
  void Settle();
  // Returns the first error that is not merely the consequence of another, and forgets it.
  absl::Status TakeError();

  int64_t bytes() const { return std::ssize(entries_) * int64_t{sizeof(Entry)} + replay_bytes_; }

 private:
  using Cell = std::shared_ptr<absl::Status>;

  struct Write {
    Cell cell;
    bool whole = false;               // Writing all of a storage cures it.
    uint64_t sources = ~uint64_t{0};  // A bit for each read that matters to it.
  };

  struct Replay {
    std::shared_ptr<const Recording> recording;
    std::vector<Cell> cells;  // For each block.
    std::vector<std::shared_ptr<Fault>> faults;

    int64_t bytes() const { return 64 * (std::ssize(cells) + std::ssize(faults)); }
  };

  struct Entry {
    absl::InlinedVector<Cell, 2> reads;
    absl::InlinedVector<Write, 1> writes;
    absl::Status error;              // Of the launch itself.
    absl::Status requirement_error;  // See Launch.
    Origin origin;
    std::shared_ptr<Fault> fault;
    Event event;
    std::optional<int64_t> bound;    // For a kernel that takes indices.
    std::unique_ptr<Replay> replay;  // With this, only the event counts.
  };

  Entry& Append(const Launch& launch);
  void ResolveOldest();
  void Resolve(Entry& entry);
  void Resolve(const Replay& replay);

  std::deque<Entry> entries_;
  int64_t replay_bytes_ = 0;
  absl::Status error_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_FAULT_LOG_H_
