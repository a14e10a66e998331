#include "core/cpu/wave.h"

#include <algorithm>
#include <chrono>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/functional/overload.h"
#include "core/cpu/backlog.h"
#include "core/cpu/kernels.h"
#include "core/cpu/plan.h"
#include "core/cpu/vector_products.h"

namespace tensord::cpu {
namespace {

// With this many tasks for each thread, little is lost while the last of them ends.
constexpr int kTasksPerThread = 4;

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// One task, or several products of one matrix with different vectors.
struct TaskGroup {
  double cost = 0;
  absl::InlinedVector<const Task*, 1> tasks;
};
using TaskGroups = absl::InlinedVector<TaskGroup, 4>;

// The cheapest come first.
TaskGroups GroupTasks(absl::Span<const Task> wave) {
  TaskGroups groups;
  for (const Task& task : wave) {
    auto found = !IsJoinable(task) ? groups.end()
                                   : std::ranges::find_if(groups, [&](const TaskGroup& group) {
                                       return CanJoin(group.tasks, task);
                                     });
    TaskGroup& group = found != groups.end() ? *found : groups.emplace_back();
    group.cost += CostOf(task);
    group.tasks.push_back(&task);
  }
  std::ranges::stable_sort(groups, {}, &TaskGroup::cost);
  return groups;
}

double TotalCost(const TaskGroups& groups) {
  double total = 0;
  for (const TaskGroup& group : groups) total += group.cost;
  return total;
}

void RunGroup(absl::Span<const Task* const> tasks, const Workers& workers) {
  tasks.size() > 1 ? RunVectorProducts(tasks, workers) : RunTask(*tasks[0], workers);
}

}  // namespace

void RunTask(const Task& task, const Workers& workers) {
  if (workers.cancelled || task.IsCalledOff()) return;
  std::visit(
      absl::Overload{[&](const auto& kernel) { cpu::Run(kernel, task, workers); },
                     [&](const PlannedKernel& kernel) { PlanOf(kernel).run(task, workers); },
                     [&](const ClockKernel&) { *task.output().first<int64_t>() = Nanoseconds(); },
                     // Only a GPU's streams do these.
                     [](const TransferKernel&) {}, [](const CollectiveKernel&) {}},
      task.kernel);
}

// Threads that take whole groups never wait for each other in between. Only one that is too large a
// part of the wave is shared out among them.
void RunWave(absl::Span<const Task> wave, const Workers& workers) {
  if (wave.size() == 1) return RunTask(wave[0], workers);
  TaskGroups rest = GroupTasks(wave);
  double total = TotalCost(rest);
  const int shares = kTasksPerThread * workers.pool.threads();
  for (; !rest.empty(); rest.pop_back()) {
    const auto& [cost, tasks] = rest.back();
    if (rest.size() > 1 && total > kElementsPerJob &&
        cost <= std::max<double>(kElementsPerJob, total / shares)) {
      break;
    }
    RunGroup(tasks, workers);
    total -= cost;
  }
  workers.ForEach(std::ssize(rest),
                  [&](int64_t i) { RunGroup(rest.rbegin()[i].tasks, workers.Alone()); });
}

bool IsSerial(absl::Span<const Task> wave) {
  const TaskGroups groups = GroupTasks(wave);
  return wave.size() == 1 || (groups.size() == wave.size() && TotalCost(groups) <= kElementsPerJob);
}

}  // namespace tensord::cpu
