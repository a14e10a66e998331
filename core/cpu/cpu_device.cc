#include "core/cpu/cpu_device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "core/cpu/backlog.h"
#include "core/cpu/blas.h"
#include "core/cpu/host_memory.h"
#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"
#include "core/cpu/machine.h"
#include "core/cpu/plan.h"
#include "core/cpu/thread_pool.h"
#include "core/cpu/vector_products.h"
#include "core/device/work_queue.h"

namespace tensord::cpu {
namespace {

// Work up to these sizes takes about as long as handing it to another thread.
constexpr double kInlineElements = 1 << 15;
constexpr size_t kInlineBytes = 1 << 20;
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
TaskGroups GroupTasks(const std::vector<Task>& wave) {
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

class CpuStream final : public Stream {
 public:
  explicit CpuStream(ThreadPool& pool) : workers_{pool, cancelled_} {}

  Event Run(Task&& task, bool awaited) override {
    if (queue_.idle() && (awaited || CostOf(task) <= kInlineElements)) {
      Execute(task, workers_);
      return {this, queue_.CountDoneInline()};
    }
    const uint64_t ticket = queue_.added() + 1;
    backlog_.Add(ticket, std::move(task));
    return {this, queue_.Add([this, ticket] { RunWave(backlog_.TakeWave(ticket)); })};
  }

  Event Upload(std::string bytes, std::byte* destination) override {
    const size_t size = bytes.size();
    return Copy(size,
                [=, bytes = std::move(bytes)] { std::memcpy(destination, bytes.data(), size); });
  }

  Event Download(const std::byte* source, absl::Span<char> destination) override {
    return Copy(destination.size(),
                [=] { std::memcpy(destination.data(), source, destination.size()); });
  }

  void WaitFor(Event event) override {
    queue_.Add([event] { event.Await(); });
  }

  std::shared_ptr<Fault> NewFault() override { return std::make_shared<Fault>(); }
  bool Reached(uint64_t ticket) override { return queue_.Done(ticket); }
  uint64_t LastReached() override { return queue_.done(); }
  void Await(uint64_t ticket) override { queue_.Await(ticket); }
  void Drain() override { queue_.Await(queue_.added()); }
  void Cancel() override { cancelled_ = true; }
  void Resume() override { cancelled_ = false; }

 private:
  // Threads that take whole groups never wait for each other in between. Only one that is too
  // large a part of the wave is shared out among them.
  void RunWave(const std::vector<Task>& wave) {
    TaskGroups rest = GroupTasks(wave);
    double total = 0;
    for (const TaskGroup& group : rest) total += group.cost;
    const int shares = kTasksPerThread * workers_.pool.threads();
    for (; !rest.empty(); rest.pop_back()) {
      const auto& [cost, tasks] = rest.back();
      if (rest.size() > 1 && total > kElementsPerJob &&
          cost <= std::max<double>(kElementsPerJob, total / shares)) {
        break;
      }
      Execute(tasks, workers_);
      total -= cost;
    }
    workers_.ForEach(std::ssize(rest),
                     [&](int64_t i) { Execute(rest.rbegin()[i].tasks, workers_.Alone()); });
  }

  void Execute(absl::Span<const Task* const> tasks, const Workers& workers) {
    tasks.size() > 1 ? RunVectorProducts(tasks, workers) : Execute(*tasks[0], workers);
  }

  void Execute(const Task& task, const Workers& workers) {
    if (cancelled_) return;
    std::visit(
        absl::Overload{[&](const auto& kernel) { cpu::Run(kernel, task, workers); },
                       [&](const PlannedKernel& kernel) { PlanOf(kernel).run(task, workers); },
                       [&](const ClockKernel&) { *task.output().first<int64_t>() = Nanoseconds(); },
                       [](const TransferKernel&) {}},  // The other device's streams do those.
        task.kernel);
  }

  template <typename Job>
  Event Copy(size_t bytes, Job job) {
    if (bytes > kInlineBytes || !queue_.idle()) return {this, queue_.Add(std::move(job))};
    job();
    return {this, queue_.CountDoneInline()};
  }

  std::atomic<bool> cancelled_ = false;
  const Workers workers_;
  Backlog backlog_;
  WorkQueue queue_;  // Last, so that its thread ends first.
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, int64_t memory_bytes, bool offers_plans)
      : pool_(threads),
        allocator_(std::make_unique<HostMemory>(), memory_bytes),
        offers_plans_(offers_plans) {}

  std::string_view name() const override { return "cpu"; }
  std::string description() const override {
    return absl::StrCat(pool_.threads(), " threads, ", SimdTarget());
  }
  bool is_host() const override { return true; }
  absl::StatusOr<int64_t> ScratchBytes(const Task& task) override {
    const auto* sort = std::get_if<SortKernel>(&task.kernel);
    return sort != nullptr ? cpu::ScratchBytes(*sort, task) : 0;
  }
  std::shared_ptr<const KernelPlan> PlanFor(const TunedOp& op, const Task& task) override {
    if (!offers_plans_) return nullptr;
    return std::visit([&](const auto& x) { return cpu::PlanFor(x, task, pool_.threads()); }, op);
  }
  Allocator& allocator() override { return allocator_; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<CpuStream>(pool_); }

 private:
  ThreadPool pool_;
  Allocator allocator_;
  const bool offers_plans_;
};

}  // namespace

std::unique_ptr<Device> NewDevice(Options options) {
  InitializeBlas();
  return std::make_unique<CpuDevice>(
      options.threads > 0 ? options.threads : UsableCpus(),
      options.memory_bytes > 0 ? options.memory_bytes : UsableMemory() / 10 * 9,
      options.tuned_kernels);
}

}  // namespace tensord::cpu
