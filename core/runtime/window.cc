#include "core/runtime/window.h"

#include <algorithm>
#include <variant>

#include "core/runtime/fault_log.h"

namespace tensord {
namespace {

Window::Role RoleOf(const Launch& launch) {
  if (FaultLog::CanFail(launch)) return Window::Role::kFallible;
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
      Append(instructions.data(), instructions.size());
      if (map->combine) Append(&map->reduced, 1);
    }
    for (size_t i = 0; i < launch.reads.size(); ++i)
      Note(launch.reads[i], launch.task.inputs[i], map != nullptr, entry.reads.emplace_back());
    for (size_t i = 0; i < launch.writes.size(); ++i)
      Note(launch.writes[i], launch.task.outputs[i], map != nullptr, entry.writes.emplace_back());
    if (map != nullptr) {
      entry.writes[0].whole = !map->combine && Covers(launch.task.output(), *launch.writes[0]);
      key_ += static_cast<char>(entry.writes[0].whole);
    }
  }
  for (int s = 0; s < storages(); ++s) key_ += static_cast<char>(IsObserved(s));
}

void Window::Note(const std::shared_ptr<Storage>& storage, const Region& region, bool in_detail,
                  Use& use) {
  bool is_new = false;
  if (storage) {
    use.storage = numbers_.try_emplace(storage.get(), storages_.size()).first->second;
    if (use.storage == storages()) storages_.push_back({storage.use_count()});
    Known& known = storages_[use.storage];
    --known.other_owners;
    if (in_detail) {
      use.region =
          std::ranges::find_if(known.regions, [&](const Region* seen) { return *seen == region; }) -
          known.regions.begin();
      is_new = use.region == std::ssize(known.regions);
      if (is_new) known.regions.push_back(&region);
    }
  }
  AppendNumbers(use.storage, use.region);
  if (is_new) {
    const Layout& layout = region.layout;
    AppendNumbers(static_cast<uint16_t>(region.dtype), layout.rank(),
                  layout.offset % kAlignment == 0);
    Append(layout.shape.data(), layout.rank());
    Append(layout.strides.data(), layout.rank());
  }
}

}  // namespace tensord
