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

void Recorder::Note(const Launch& launch) {
  Recording::Flow flow = {.bound = IndexBound(launch.task.kernel),
                          .requirement_error = launch.requirement_error,
                          .origin = launch.origin};
  if (CanFail(launch.task.kernel)) flow.fault = recording_.faults++;
  for (const std::shared_ptr<Storage>& input : launch.reads)
    flow.reads.push_back(input ? NoteRead(*input) : kNone);
  for (size_t o = 0; o < launch.writes.size(); ++o)
    flow.writes.push_back(NoteWrite(launch, o, flow.reads));

  SequenceStep step = {launch.task, {flow.reads.begin(), flow.reads.end()}, flow.fault};
  for (const Recording::Flow::Write& write : flow.writes) step.blocks.push_back(write.block);
  for (const int value : step.blocks) {
    if (value != kNone) values_[value].last_use = static_cast<int>(steps_.size());
  }
  recording_.bytes += BytesOf(step);
  steps_.push_back(std::move(step));
  recording_.flows.push_back(std::move(flow));
}

int Recorder::NoteRead(const Storage& storage) {
  const auto found = numbers_.find(storage.serial());
  is_complete_ &= found != numbers_.end();
  return found != numbers_.end() ? found->second : kNone;
}

Recording::Flow::Write Recorder::NoteWrite(const Launch& launch, size_t output,
                                           absl::Span<const int> reads) {
  const Storage& storage = *launch.writes[output];
  const uint64_t sources = launch.sources.empty() ? ~uint64_t{0} : launch.sources[output];
  if (const auto known = numbers_.find(storage.serial()); known != numbers_.end()) {
    if (IsGiven(known->second)) recording_.given[known->second].is_written = true;
    return {known->second, Covers(launch.task.outputs[output], storage), sources};
  }
  const int value = NewValue(storage);
  for (size_t i = 0; i < reads.size(); ++i) {
    if (launch.task.inputs[i].base == storage.data()) values_[value].donor = reads[i];
  }
  return {value, true, sources};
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
    Recording::Flow& flow = recording_.flows[s];
    for (Recording::Flow::Write& write : flow.writes) {
      Value& value = values_[write.block];
      if (value.block == kNone && value.donor != kNone) {
        value.block = values_[value.donor].block;
        values_[value.donor].last_use = -1;
      } else if (value.block == kNone) {
        std::vector<int>& blocks = free[value.bytes];
        if (blocks.empty()) blocks.push_back(NewBlock(value.bytes));
        value.block = blocks.back();
        blocks.pop_back();
      }
      write.block = value.block;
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
    std::copy_n(steps_[s].blocks.begin(), flow.reads.size(), flow.reads.begin());
  }
}

std::shared_ptr<const Recording> Recorder::Finish(absl::Span<const Tensor> results, Device& device,
                                                  Stream& stream) && {
  for (int i = 0; i < std::ssize(given_); ++i) {
    const Storage& storage = *given_[i].storage();
    Recording::Given& given = recording_.given[i];
    given.is_used = values_[i].last_use >= 0;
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
  if (!is_complete_) return nullptr;
  AssignBlocks();
  for (const Tensor& result : results) {
    const int block = values_[numbers_[result.storage()->serial()]].block;
    recording_.results.push_back({block, result.region()});
    recording_.bytes += int64_t{sizeof(Recording::Result)} + 16 * int64_t{result.rank()};
  }
  recording_.bytes += std::ssize(given_) * int64_t{sizeof(Recording::Given)};
  recording_.device = &device;
  recording_.sequence = stream.NewSequence(std::move(steps_));
  return std::make_shared<const Recording>(std::move(recording_));
}

}  // namespace tensord
