#include "core/cpu/cpu_device.h"

#include <atomic>
#include <cstring>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "core/cpu/backlog.h"
#include "core/cpu/blas.h"
#include "core/cpu/host_memory.h"
#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"
#include "core/cpu/machine.h"
#include "core/cpu/plan.h"
#include "core/cpu/prepared_steps.h"
#include "core/cpu/thread_pool.h"
#include "core/cpu/wave.h"
#include "core/device/work_queue.h"

namespace tensord::cpu {
namespace {

// Work up to these sizes takes about as long as handing it to another thread.
constexpr double kInlineElements = 1 << 15;
constexpr size_t kInlineBytes = 1 << 20;

class CpuStream final : public Stream {
 public:
  CpuStream(ThreadPool& pool, FairShare::User* user) : workers_{pool, cancelled_, user} {}

  Event Run(Task&& task, bool awaited) override {
    if (queue_.idle() && (awaited || CostOf(task) <= kInlineElements)) {
      RunTask(task, workers_);
      return {this, queue_.CountDoneInline()};
    }
    const uint64_t ticket = queue_.added() + 1;
    backlog_.Add(ticket, std::move(task));
    return {this, queue_.Add([this, ticket] { RunWave(backlog_.TakeWave(ticket), workers_); })};
  }

  std::shared_ptr<Sequence> NewSequence(std::vector<SequenceStep>&& steps) override {
    return std::make_shared<PreparedSequence>(*this, std::move(steps));
  }

  Event Upload(std::string bytes, std::byte* destination) override {
    const size_t size = bytes.size();
    return Do(size <= kInlineBytes,
              [=, bytes = std::move(bytes)] { std::memcpy(destination, bytes.data(), size); });
  }

  Event Download(const std::byte* source, absl::Span<char> destination) override {
    return Do(destination.size() <= kInlineBytes,
              [=] { std::memcpy(destination.data(), source, destination.size()); });
  }

  void WaitFor(Event event) override {
    queue_.Add([event] { event.Await(); });
  }

  std::shared_ptr<Fault> NewFault() override { return std::make_shared<Fault>(); }
  bool Reached(uint64_t ticket) override { return queue_.Done(ticket); }
  uint64_t LastCommitted() override { return queue_.done(); }
  void Await(uint64_t ticket) override { queue_.Await(ticket); }
  bool IsIdle() override { return queue_.idle(); }
  void Drain() override { queue_.Await(queue_.added()); }
  void Cancel() override { cancelled_ = true; }
  void Resume() override { cancelled_ = false; }

 private:
  class PreparedSequence final : public Sequence {
   public:
    PreparedSequence(CpuStream& stream, std::vector<SequenceStep> steps)
        : stream_(stream), steps_(std::make_shared<PreparedSteps>(std::move(steps))) {}

    Event Run(Bindings bindings) override {
      return stream_.Do(steps_->max_cost() <= kInlineElements,
                        [steps = steps_, bindings = std::move(bindings),
                         &workers = stream_.workers_] { steps->Run(bindings, workers); });
    }

   private:
    CpuStream& stream_;
    const std::shared_ptr<PreparedSteps> steps_;
  };

  template <typename Job>
  Event Do(bool is_short, Job job) {
    if (!is_short || !queue_.idle()) return {this, queue_.Add(std::move(job))};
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
        allocator_(std::make_unique<HostMemory>(memory_bytes), memory_bytes),
        offers_plans_(offers_plans) {}

  std::string_view name() const override { return "cpu"; }
  std::string description() const override {
    return absl::StrCat(pool_.threads(), " threads, ", SimdTarget());
  }
  bool is_host() const override { return true; }
  absl::StatusOr<int64_t> ScratchBytes(const Task& task) override {
    if (const auto* fourier = std::get_if<FourierKernel>(&task.kernel))
      return cpu::ScratchBytes(*fourier, task);
    if (const auto* matrix = std::get_if<LapackKernel>(&task.kernel))
      return cpu::ScratchBytes(*matrix, task, pool_.threads());
    const auto* sort = std::get_if<SortKernel>(&task.kernel);
    return sort != nullptr ? cpu::ScratchBytes(*sort, task) : 0;
  }
  std::shared_ptr<const KernelPlan> PlanFor(const TunedOp& op, const Task& task) override {
    if (!offers_plans_) return nullptr;
    return std::visit([&](const auto& x) { return cpu::PlanFor(x, task, pool_.threads()); }, op);
  }
  Allocator& allocator() override { return allocator_; }
  std::unique_ptr<Stream> NewStream() override {
    return std::make_unique<CpuStream>(pool_, nullptr);
  }
  std::unique_ptr<Stream> NewStreamFor(std::string_view user) override {
    absl::MutexLock lock(mutex_);
    return std::make_unique<CpuStream>(pool_, &users_[user]);
  }

 private:
  absl::Mutex mutex_;
  absl::node_hash_map<std::string, FairShare::User> users_ ABSL_GUARDED_BY(mutex_);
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
