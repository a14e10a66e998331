#include "core/runtime/fault_log.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace tensord {
namespace {

constexpr size_t kMaxEntries = 1 << 16;

bool IsPoisoned(const std::shared_ptr<Storage>& storage) {
  return storage && !storage->poison().ok();
}

}  // namespace

void FaultLog::Note(const Launch& launch) {
  if (entries_.empty() && !launch.task.fault && std::ranges::none_of(launch.writes, IsPoisoned) &&
      std::ranges::none_of(launch.reads, IsPoisoned)) {
    return;
  }
  Entry& entry = Append(launch);
  entry.fault = launch.task.fault;
  entry.requirement_error = launch.requirement_error;
  entry.bound = IndexBound(launch.task.kernel);
}

void FaultLog::Started(Event event) { entries_.back().event = event; }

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
    ReplayOldest();
  }
}

void FaultLog::Settle() {
  while (!entries_.empty()) ReplayOldest();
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

void FaultLog::ReplayOldest() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  entry.event.Await();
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
