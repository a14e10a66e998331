#include "core/fusion/window.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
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
  values_.assign({0, 1});
  NumberShapes();
  for (const Launch& launch : launches) {
    const int shape = shape_of_[entries_.size()];
    Entry& entry = entries_.emplace_back();
    entry.role = RoleOf(launch);
    const auto* map = entry.role == Role::kMap ? &std::get<MapKernel>(launch.task.kernel) : nullptr;
    AppendNumbers(static_cast<uint16_t>(entry.role), launch.reads.size(), launch.writes.size());
    if (map != nullptr) {
      const auto& instructions = map->program.instructions();
      AppendNumbers(instructions.size(),
                    static_cast<uint16_t>(map->combine.value_or(Opcode::kLoad)), shape);
      AppendNumbers(launch.task.output().layout.rank());
      for (const Instruction& instruction : instructions)
        key_.push_back(std::bit_cast<uint64_t>(instruction));
      if (map->combine) key_.push_back(map->reduced);
    }
    const Detail detail = map == nullptr             ? Detail::kStorage
                          : shapes_[shape].is_summed ? Detail::kStrides
                                                     : Detail::kRegion;
    for (size_t i = 0; i < launch.reads.size(); ++i)
      entry.reads.push_back(Note(launch.reads[i], launch.task.inputs[i], detail));
    for (size_t i = 0; i < launch.writes.size(); ++i)
      entry.writes.push_back(Note(launch.writes[i], launch.task.outputs[i], detail));
    if (map != nullptr) {
      entry.writes[0].whole = !map->combine && Covers(launch.task.output(), *launch.writes[0]);
      entry.preserves = launch.preserves;
      AppendNumbers(entry.writes[0].whole, entry.preserves);
    }
  }
  for (int s = 0; s < storages(); ++s) AppendNumbers(IsObserved(s));
}

// Only maps of one shape can share a kernel.
void Window::NumberShapes() {
  shapes_.clear();
  shape_of_.clear();
  for (const Launch& launch : launches_) {
    int& number = shape_of_.emplace_back(0);
    const auto* map = std::get_if<MapKernel>(&launch.task.kernel);
    if (map == nullptr) continue;
    const Dims& sizes = launch.task.output().layout.shape;
    while (number < std::ssize(shapes_) && *shapes_[number].sizes != sizes) ++number;
    if (number == std::ssize(shapes_)) shapes_.push_back({&sizes});
    shapes_[number].is_summed |= DependsOnOrder(launch);
  }
}

Window::Use Window::Note(const std::shared_ptr<Storage>& storage, const Region& region,
                         Detail detail) {
  int16_t number = -1, place = 0;
  bool is_new = false;
  if (storage) {
    number = numbers_.try_emplace(storage.get(), storages_.size()).first->second;
    if (number == storages()) storages_.emplace_back().other_owners = storage.use_count();
    auto& [other_owners, regions] = storages_[number];
    --other_owners;
    if (detail != Detail::kStorage) {
      place = std::ranges::find_if(regions, [&](const Region* seen) { return *seen == region; }) -
              regions.begin();
      is_new = place == std::ssize(regions);
      if (is_new) regions.push_back(&region);
    }
  }
  AppendNumbers(number, place, static_cast<uint16_t>(region.dtype));
  if (is_new && detail == Detail::kStrides) NoteStrides(region.layout);
  return {number, place};
}

// The order of a sum depends on which strides are equal, aligned or larger, and on which dimensions
// continue each other. It does not depend on their values.
void Window::NoteStrides(const Layout& layout) {
  auto number_of = [&](int64_t value) {
    const auto number = std::ranges::find(values_, value) - values_.begin();
    if (number == std::ssize(values_)) values_.push_back(value);
    return static_cast<uint64_t>(number);
  };
  AppendNumbers(layout.offset == 0, layout.offset % kAlignment == 0);
  for (int d = 0; d < layout.rank(); ++d) {
    const int64_t size = layout.shape[d], stride = layout.strides[d];
    const auto smaller = std::ranges::count_if(
        layout.strides, [&](int64_t other) { return std::abs(other) < std::abs(stride); });
    AppendNumbers(smaller, size == 1, (stride % kAlignment == 0) + 2 * (stride < 0));
    key_.push_back(number_of(stride));
    key_.push_back(number_of(stride * size));
  }
}

}  // namespace tensord
