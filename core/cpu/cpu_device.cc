#include "core/cpu/cpu_device.h"

#include <atomic>
#include <chrono>
#include <cstring>
#include <string>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "core/cpu/blas.h"
#include "core/cpu/convolution.h"
#include "core/cpu/host_memory.h"
#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"
#include "core/cpu/machine.h"
#include "core/cpu/thread_pool.h"
#include "core/runtime/work_queue.h"

namespace tensord::cpu {
namespace {

// Work up to these sizes takes about as long as handing it to another thread.
constexpr double kInlineElements = 1 << 15;
constexpr double kMultiplyAddsPerElement = 32;
constexpr size_t kInlineBytes = 1 << 20;

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool IsShort(const Task& task) {
  if (std::holds_alternative<ConvolutionKernel>(task.kernel)) return false;
  double elements = task.output().layout.numel();
  if (std::holds_alternative<SortKernel>(task.kernel)) elements = task.inputs[0].layout.numel();
  if (std::holds_alternative<MatmulKernel>(task.kernel)) {
    elements *= task.inputs[0].layout.shape.back() / kMultiplyAddsPerElement;
  }
  return elements <= kInlineElements;
}

class CpuStream final : public Stream {
 public:
  explicit CpuStream(ThreadPool& pool) : workers_{pool, cancelled_} {}

  Event Run(Task&& task, bool awaited) override {
    if ((awaited || IsShort(task)) && queue_.idle()) {
      Execute(task);
      return {this, queue_.CountDoneInline()};
    }
    return {this, queue_.Add([this, task = std::move(task)] { Execute(task); })};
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
  void Execute(const Task& task) {
    if (cancelled_) return;
    std::visit(
        absl::Overload{[&](const auto& kernel) { cpu::Run(kernel, task, workers_); },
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
  WorkQueue queue_;  // Last, so that its thread ends first.
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, int64_t memory_bytes)
      : pool_(threads), allocator_(std::make_unique<HostMemory>(), memory_bytes) {}

  std::string_view name() const override { return "cpu"; }
  std::string description() const override {
    return absl::StrCat(pool_.threads(), " threads, ", SimdTarget());
  }
  bool is_host() const override { return true; }
  absl::StatusOr<int64_t> ScratchBytes(const Task& task) override {
    const auto* sort = std::get_if<SortKernel>(&task.kernel);
    return sort != nullptr ? cpu::ScratchBytes(*sort, task) : 0;
  }
  std::shared_ptr<const ConvolutionPlan> PlanFor(const Convolution& convolution) override {
    return convolutions_.PlanFor(convolution);
  }
  Allocator& allocator() override { return allocator_; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<CpuStream>(pool_); }

 private:
  ThreadPool pool_;
  Allocator allocator_;
  ConvolutionPlanner convolutions_{pool_.threads()};
};

}  // namespace

std::unique_ptr<Device> NewDevice(Options options) {
  InitializeBlas();
  return std::make_unique<CpuDevice>(
      options.threads > 0 ? options.threads : UsableCpus(),
      options.memory_bytes > 0 ? options.memory_bytes : UsableMemory() / 10 * 9);
}

}  // namespace tensord::cpu
