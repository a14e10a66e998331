#include "core/runtime/recording.h"

#include <limits>
#include <utility>

namespace tensord {
namespace {

constexpr int kNone = SequenceStep::kNone;

// With what a stream may prepare for it.
int64_t BytesOf(const SequenceStep& step) {
  const auto* map = std::get_if<MapKernel>(&step.task.kernel);
  int64_t bytes = 2048 + (map != nullptr ? 96 * std::ssize(map->program.instructions()) : 0);
  const int64_t rank = step.task.output().layout.rank();
  bytes += 24 * std::ssize(step.guards);
  return bytes + std::ssize(step.blocks) * (int64_t{sizeof(Strided)} + 24 * rank);
}

}  // namespace

Recorder::Recorder(absl::Span<const Tensor> given) : given_(given) {
  for (const Tensor& tensor : given) {
    const int number = static_cast<int>(values_.size());
    numbers_.try_emplace(tensor.storage()->serial(), number);
    values_.push_back({.block = number});
    recording_.given.push_back({.versions = tensor.storage()->version()});
  }
}

void Recorder::Begin(const FaultLog& log) {
  log_ = &log;
  first_check_ = log.next_number();
}

void Recorder::Note(const Launch& launch, absl::Span<const uint64_t> guards) {
  SequenceStep step = {.task = launch.task, .guards = FaultsOf(guards)};
  step.task.guards.assign(guards.size(), nullptr);
  if (CanFail(launch.task.kernel)) {
    step.fault = static_cast<int>(recording_.faults.size());
    recording_.faults.emplace_back(launch);
  }
  for (const std::shared_ptr<Storage>& input : launch.reads)
    step.blocks.push_back(input ? NoteRead(*input) : kNone);
  for (size_t o = 0; o < launch.writes.size(); ++o)
    step.blocks.push_back(NoteWrite(launch, o, step.blocks));
  for (const int value : step.blocks) {
    if (value != kNone) values_[value].last_use = static_cast<int>(steps_.size());
  }
  recording_.bytes += BytesOf(step);
  ++recording_.launches;
  steps_.push_back(std::move(step));
}

int Recorder::NoteRead(const Storage& storage) {
  const auto found = numbers_.find(storage.serial());
  is_complete_ &= found != numbers_.end();
  return found != numbers_.end() ? found->second : kNone;
}

int Recorder::NoteWrite(const Launch& launch, size_t output, absl::Span<const int> reads) {
  const Storage& storage = *launch.writes[output];
  if (const auto known = numbers_.find(storage.serial()); known != numbers_.end()) {
    if (IsGiven(known->second)) recording_.given[known->second].is_written = true;
    return known->second;
  }
  const int value = NewValue(storage);
  for (size_t i = 0; i < launch.reads.size(); ++i) {
    if (launch.task.inputs[i].base == launch.task.outputs[output].base)
      values_[value].donor = reads[i];
  }
  return value;
}

std::vector<int> Recorder::FaultsOf(absl::Span<const uint64_t> checks) const {
  std::vector<int> faults;
  for (const uint64_t check : checks) faults.push_back(static_cast<int>(check - first_check_));
  return faults;
}

int Recorder::NewValue(const Storage& storage) {
  values_.push_back({storage.bytes()});
  return numbers_[storage.serial()] = static_cast<int>(values_.size()) - 1;
}

int Recorder::NewBlock(int64_t bytes) {
  recording_.new_bytes.push_back(bytes);
  return static_cast<int>(given_.size() + recording_.new_bytes.size()) - 1;
}

// A new storage takes its donor's block, or else the one of its size that was freed last.
void Recorder::AssignBlocks() {
  absl::flat_hash_map<int64_t, std::vector<int>> free;
  for (int s = 0; s < std::ssize(steps_); ++s) {
    const SequenceStep& step = steps_[s];
    for (const int output : absl::MakeSpan(step.blocks).subspan(step.task.inputs.size())) {
      Value& value = values_[output];
      if (value.block == kNone && value.donor != kNone) {
        value.block = values_[value.donor].block;
        values_[value.donor].last_use = -1;
      } else if (value.block == kNone) {
        std::vector<int>& blocks = free[value.bytes];
        if (blocks.empty()) blocks.push_back(NewBlock(value.bytes));
        value.block = blocks.back();
        blocks.pop_back();
      }
    }
    for (int& number : steps_[s].blocks) {
      if (number == kNone) continue;
      Value& value = values_[number];
      if (!IsGiven(number) && value.last_use == s) {
        free[value.bytes].push_back(value.block);
        value.last_use = -1;
      }
      number = value.block;
    }
  }
}

std::shared_ptr<const Recording> Recorder::Finish(absl::Span<const Tensor> results, Device& device,
                                                  Stream& stream) && {
  for (int i = 0; i < std::ssize(given_); ++i) {
    const Storage& storage = *given_[i].storage();
    Recording::Given& given = recording_.given[i];
    given.is_used = values_[i].last_use >= 0;
    given.faults = FaultsOf(log_->OpenChecks(storage.outcome()));
    given.versions = numbers_[storage.serial()] == i ? storage.version() - given.versions : 0;
  }
  for (const Tensor& result : results) {
    const Storage& storage = *result.storage();
    if (!numbers_.contains(storage.serial())) {  // No launch writes an empty one.
      is_complete_ &= storage.bytes() == 0 && &storage.device() == &device;
      values_[NewValue(storage)].block = NewBlock(0);
    }
    values_[numbers_[storage.serial()]].last_use = std::numeric_limits<int>::max();
  }
  if (!is_complete_ || steps_.empty()) return nullptr;  // Fusion may have dropped them all.
  AssignBlocks();
  for (const Tensor& result : results) {
    const int block = values_[numbers_[result.storage()->serial()]].block;
    recording_.results.push_back(
        {block, result.region(), FaultsOf(log_->OpenChecks(result.storage()->outcome()))});
    recording_.bytes += 4 * std::ssize(recording_.results.back().faults);
    recording_.bytes += int64_t{sizeof(Recording::Result)} + 16 * int64_t{result.rank()};
  }
  recording_.bytes += std::ssize(given_) * int64_t{sizeof(Recording::Given)};
  recording_.device = &device;
  recording_.sequence = stream.NewSequence(std::move(steps_));
  return std::make_shared<const Recording>(std::move(recording_));
}

}  // namespace tensord
