#include "core/fusion/window.h"

#include <algorithm>
#include <bit>
#include <variant>

namespace tensord {
namespace {

Window::Role RoleOf(const Launch& launch) {
  if (CanFail(launch.task.kernel)) return Window::Role::kFallible;
  if (std::holds_alternative<MapKernel>(launch.task.kernel)) return Window::Role::kMap;
  return std::holds_alternative<ClockKernel>(launch.task.kernel) ? Window::Role::kBarrier
                                                                 : Window::Role::kOther;
}

}  // namespace

void Window::Reset(absl::Span<const Launch> launches) {
  launches_ = launches;
  entries_.clear();
  storages_.clear();
  numbers_.erase(numbers_.begin(), numbers_.end());  // Unlike clear, this keeps the capacity.
  key_.clear();
  for (const Launch& launch : launches) {
    Entry& entry = entries_.emplace_back();
    entry.role = RoleOf(launch);
    const auto* map = entry.role == Role::kMap ? &std::get<MapKernel>(launch.task.kernel) : nullptr;
    AppendNumbers(static_cast<uint16_t>(entry.role), launch.reads.size(), launch.writes.size());
    if (map != nullptr) {
      const auto& instructions = map->program.instructions();
      AppendNumbers(instructions.size(),
                    static_cast<uint16_t>(map->combine.value_or(Opcode::kLoad)));
      for (const Instruction& instruction : instructions)
        key_.push_back(std::bit_cast<uint64_t>(instruction));
      if (map->combine) key_.push_back(map->reduced);
    }
    for (size_t i = 0; i < launch.reads.size(); ++i)
      entry.reads.push_back(Note(launch.reads[i], launch.task.inputs[i], map != nullptr));
    for (size_t i = 0; i < launch.writes.size(); ++i)
      entry.writes.push_back(Note(launch.writes[i], launch.task.outputs[i], map != nullptr));
    if (map != nullptr) {
      entry.writes[0].whole = !map->combine && Covers(launch.task.output(), *launch.writes[0]);
      AppendNumbers(entry.writes[0].whole);
    }
  }
  for (int s = 0; s < storages(); ++s) AppendNumbers(IsObserved(s));
}

Window::Use Window::Note(const std::shared_ptr<Storage>& storage, const Region& region,
                         bool in_detail) {
  int16_t number = -1, place = 0;
  bool is_new = false;
  if (storage) {
    number = numbers_.try_emplace(storage.get(), storages_.size()).first->second;
    if (number == storages()) storages_.emplace_back().other_owners = storage.use_count();
    auto& [other_owners, regions] = storages_[number];
    --other_owners;
    if (in_detail) {
      place = std::ranges::find_if(regions, [&](const Region* seen) { return *seen == region; }) -
              regions.begin();
      is_new = place == std::ssize(regions);
      if (is_new) regions.push_back(&region);
    }
  }
  AppendNumbers(number, place);
  if (is_new) {
    const Layout& layout = region.layout;
    AppendNumbers(static_cast<uint16_t>(region.dtype), layout.rank(),
                  layout.offset % kAlignment == 0);
    for (int d = 0; d < layout.rank(); ++d) {
      key_.push_back(layout.shape[d]);
      key_.push_back(layout.strides[d]);
    }
  }
  return {number, place};
}

}  // namespace tensord
