#include "core/cpu/backlog.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "core/cpu/plan.h"

namespace tensord::cpu {
namespace {

bool Meets(const auto& operands, const auto& blocks) {
  return std::ranges::find_first_of(operands, blocks, {}, &Strided::base) != operands.end();
}

// A clock writes nothing that others use, but it has to be read between them.
bool CanShareWave(const Task& task) {
  return !std::holds_alternative<ClockKernel>(task.kernel) &&
         !std::holds_alternative<LapackKernel>(task.kernel) && CostOf(task) <= Backlog::kMaxCost;
}

}  // namespace

double CostOf(const Task& task) {
  if (const auto* planned = std::get_if<PlannedKernel>(&task.kernel)) return PlanOf(*planned).cost;
  if (std::holds_alternative<SortKernel>(task.kernel)) return task.inputs[0].layout.numel();
  const double elements = task.output().layout.numel();
  if (!std::holds_alternative<MatmulKernel>(task.kernel)) return elements;
  return elements * task.inputs[0].layout.shape.back() / kMultiplyAddsPerElement;
}

bool WaveFormer::TryAdd(const Task& task) {
  if (is_closed_) return false;
  const bool can_share = CanShareWave(task);
  if (count_ > 0 &&
      (!can_share || (can_fail_ && !task.guards.empty()) || Meets(task.inputs, written_) ||
       Meets(task.outputs, written_) || Meets(task.outputs, read_))) {
    return false;
  }
  for (const Strided& input : task.inputs) read_.push_back(input.base);
  for (const Strided& output : task.outputs) written_.push_back(output.base);
  can_fail_ = can_fail_ || CanFail(task.kernel);
  is_closed_ = ++count_ == Backlog::kMaxTasks || !can_share;
  return true;
}

void Backlog::Add(uint64_t ticket, Task&& task) {
  absl::MutexLock lock(mutex_);
  entries_.emplace_back(ticket, std::move(task));
}

std::vector<Task> Backlog::TakeWave(uint64_t ticket) {
  absl::MutexLock lock(mutex_);
  WaveFormer former;
  size_t count = 0;
  while (count < entries_.size() && entries_[count].ticket == ticket + count &&
         former.TryAdd(entries_[count].task)) {
    ++count;
  }
  std::vector<Task> wave;
  wave.reserve(count);
  for (; wave.size() < count; entries_.pop_front())
    wave.push_back(std::move(entries_.front().task));
  return wave;
}

}  // namespace tensord::cpu
