#include "core/runtime/fault_log.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "core/runtime/recording.h"

namespace tensord {
namespace {

constexpr size_t kMaxEntries = 1 << 16;

// Takes any kind of pointer to a storage.
constexpr auto kIsPoisoned = [](const auto& storage) { return storage && !storage->poison().ok(); };

}  // namespace

void FaultLog::Note(const Launch& launch) {
  if (entries_.empty() && !launch.task.fault && std::ranges::none_of(launch.writes, kIsPoisoned) &&
      std::ranges::none_of(launch.reads, kIsPoisoned)) {
    return;
  }
  Entry& entry = Append(launch);
  entry.fault = launch.task.fault;
  entry.requirement_error = launch.requirement_error;
  entry.bound = IndexBound(launch.task.kernel);
}

void FaultLog::Started(Event event) { entries_.back().event = event; }

void FaultLog::NoteReplay(std::shared_ptr<const Recording> recording,
                          absl::Span<Storage* const> blocks,
                          std::vector<std::shared_ptr<Fault>> faults, Event event) {
  if (entries_.empty() && faults.empty() && std::ranges::none_of(blocks, kIsPoisoned)) return;
  auto replay = std::make_unique<Replay>(Replay{std::move(recording), {}, std::move(faults)});
  replay->cells.reserve(blocks.size());
  for (Storage* storage : blocks)
    replay->cells.push_back(storage ? storage->poison_cell() : nullptr);
  replay_bytes_ += replay->bytes();
  entries_.push_back({.event = event, .replay = std::move(replay)});
}

void FaultLog::NoteSkipped(const Launch& launch, const absl::Status& error) {
  Append(launch).error = Blame(error, launch.origin);
}

void FaultLog::NoteRefusal(const absl::Status& error, Storage* spoiled) {
  if (spoiled == nullptr) {
    entries_.push_back({.error = error});
  } else {
    entries_.push_back(
        {.reads = {std::make_shared<absl::Status>(error)}, .writes = {{spoiled->poison_cell()}}});
  }
}

void FaultLog::Advance() {
  while (!entries_.empty() && (entries_.size() > kMaxEntries || entries_.front().event.Reached())) {
    ResolveOldest();
  }
}

void FaultLog::Settle() {
  while (!entries_.empty()) ResolveOldest();
}

absl::Status FaultLog::TakeError() { return std::exchange(error_, absl::OkStatus()); }

FaultLog::Entry& FaultLog::Append(const Launch& launch) {
  Entry& entry = entries_.emplace_back();
  for (const std::shared_ptr<Storage>& storage : launch.reads)
    entry.reads.push_back(storage ? storage->poison_cell() : nullptr);
  for (size_t i = 0; i < launch.writes.size(); ++i) {
    entry.writes.push_back(
        {launch.writes[i]->poison_cell(), Covers(launch.task.outputs[i], *launch.writes[i])});
    if (!launch.sources.empty()) entry.writes.back().sources = launch.sources[i];
  }
  entry.origin = launch.origin;
  return entry;
}

void FaultLog::ResolveOldest() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  entry.event.Await();
  if (!entry.replay) return Resolve(entry);
  replay_bytes_ -= entry.replay->bytes();
  Resolve(*entry.replay);
}

// Its launches are looked at one by one only if something has gone wrong.
void FaultLog::Resolve(const Replay& replay) {
  if (std::ranges::none_of(replay.faults, &Fault::raised) &&
      std::ranges::all_of(replay.cells, [](const Cell& cell) { return !cell || cell->ok(); })) {
    return;
  }
  for (const Recording::Flow& flow : replay.recording->flows) {
    Entry entry = {
        .requirement_error = flow.requirement_error, .origin = flow.origin, .bound = flow.bound};
    if (flow.fault != SequenceStep::kNone) entry.fault = replay.faults[flow.fault];
    for (const int block : flow.reads)
      entry.reads.push_back(block != SequenceStep::kNone ? replay.cells[block] : nullptr);
    for (const auto& [block, whole, sources] : flow.writes)
      entry.writes.push_back({replay.cells[block], whole, sources});
    Resolve(entry);
  }
}

void FaultLog::Resolve(Entry& entry) {
  if (entry.fault && entry.fault->raised) {
    if (entry.bound) {
      entry.requirement_error = OutOfRange(
          "index ", entry.fault->index, " is out of bounds for a dimension of size ", *entry.bound);
    }
    entry.requirement_error.Update(Invalid("integer division by zero"));
    entry.error = Blame(entry.requirement_error, entry.origin);
  }
  // A storage may be both read and written, so all outcomes are found before any is kept.
  auto inherited = [&](uint64_t sources) {
    absl::Status status;
    for (size_t i = 0; i < entry.reads.size(); ++i) {
      if (entry.reads[i] && (sources >> i & 1)) status.Update(*entry.reads[i]);
    }
    return status;
  };
  absl::Status own = inherited(entry.error.ok() ? 0 : ~uint64_t{0});
  if (own.ok()) error_.Update(own = entry.error);
  absl::InlinedVector<absl::Status, 1> outcomes;
  for (const Write& write : entry.writes)
    outcomes.push_back(own.ok() ? inherited(write.sources) : own);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (entry.writes[i].whole || entry.writes[i].cell->ok()) *entry.writes[i].cell = outcomes[i];
  }
}

}  // namespace tensord
