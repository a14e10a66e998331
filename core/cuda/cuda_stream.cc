#include "core/cuda/cuda_stream.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/cuda/encoder.h"
#include "core/cuda/recurring_tasks.h"
#include "core/cuda/timeline.h"
#include "core/device/sequence.h"
#include "core/device/work_queue.h"

namespace tensord::cuda {
namespace {

// A task that waits or that the host takes part in is heavy, whatever its size.
int64_t WeightOf(const Task& task) {
  if (!Encoder::CanCapture(task)) return Timeline::kHeavy;
  int64_t weight = Timeline::kLaunch;
  auto add = [&](const Strided& x) {
    weight += std::min(x.layout.numel(), Timeline::kHeavy) * SizeOf(x.dtype);
  };
  std::ranges::for_each(task.inputs, add);
  std::ranges::for_each(task.outputs, add);
  // A product of integers is a reduction, which Cancel cuts short.
  const bool is_reduction =
      std::holds_alternative<MatmulKernel>(task.kernel) && !IsInexact(task.output().dtype);
  return is_reduction ? Timeline::kHeavy : weight;
}

// A thread of its own feeds the CUDA stream. So compiling a kernel, staging a copy or waiting for
// the CPU never holds up the session's commands.
class CudaStream final : public Stream {
 public:
  explicit CudaStream(Backend& backend) : backend_(backend), gpu_(backend.gpu()) {}

  ~CudaStream() override {
    Drain();
    if (resources_ && gpu_.Drain(resources_->stream).ok())
      backend_.ReturnResources(std::move(resources_));
  }

  Event Run(Task&& task, bool /*awaited*/) override {
    const int64_t weight = WeightOf(task);
    return Add(weight, [task = std::move(task)](Encoder& encoder) { return encoder.Issue(task); });
  }

  Event Collect(Task&& task) override {
    // Which guards a task has depends on timing, so it would not recur.
    if (!Encoder::CanCapture(task) || !task.guards.empty())
      return Run(std::move(task), /*awaited=*/false);
    if (collected_.size() >= RecurringTasks::kMaxTasks) EndCollection();
    collected_.push_back(std::move(task));
    return {this, queue_.added() + 1};
  }

  void EndCollection() override {
    if (collected_.empty()) return;
    Enqueue(Timeline::kHeavy, [this, tasks = std::exchange(collected_, {})](Encoder& encoder) {
      return collections_.Launch(tasks, encoder);
    });
  }

  std::shared_ptr<Sequence> NewSequence(std::vector<SequenceStep>&& steps) override {
    return std::make_shared<GraphSequence>(*this, std::move(steps));
  }

  Event Upload(std::string bytes, std::byte* destination) override {
    return Add(Timeline::kHeavy, [this, destination, bytes = std::move(bytes)](Encoder&) {
      return resources_->staging.ToDevice(reinterpret_cast<const std::byte*>(bytes.data()),
                                          destination, bytes.size());
    });
  }

  Event Download(const std::byte* source, absl::Span<char> destination) override {
    EndCollection();
    // It returns when the bytes have arrived, so it needs no marker.
    return {this, queue_.Add([this, source, destination] {
              if (stopped_ || !Note(TakeResources())) return;
              Note(resources_->staging.ToHost(
                  source, reinterpret_cast<std::byte*>(destination.data()), destination.size()));
            })};
  }

  // A stopped stream waits too, because the allocator relies on this order when it reuses memory.
  void WaitFor(Event event) override {
    EndCollection();
    queue_.Add([this, event, ticket = queue_.added() + 1] {
      auto* other = dynamic_cast<CudaStream*>(event.stream);
      const Gpu::Marker marker =
          other != nullptr && !stopped_ ? other->MarkerOf(event.ticket) : nullptr;
      auto wait = [&](Encoder& encoder) {
        return TD_CU(gpu_, cuStreamWaitEvent, encoder.stream(), marker.get(), 0);
      };
      if (!marker || !Perform(ticket, Timeline::kHeavy, wait)) event.Await();
    });
  }

  std::shared_ptr<Fault> NewFault() override {
    absl::StatusOr<std::shared_ptr<Fault>> fault = backend_.NewFault();
    Note(fault.status());
    // A stream that has failed launches nothing, so a Fault in ordinary memory is enough.
    return fault.ok() ? *std::move(fault) : std::make_shared<Fault>();
  }

  bool Reached(uint64_t ticket) override {
    return queue_.Done(ticket) && timeline_.HasFinished(ticket);
  }

  // Light jobs that have been launched run to their end, whatever happens.
  uint64_t LastCommitted() override {
    const uint64_t issued = queue_.done();
    return std::min(issued, timeline_.FirstInFlight().value_or(issued + 1) - 1);
  }

  void Await(uint64_t ticket) override {
    queue_.Await(ticket);
    timeline_.Await(ticket);
  }

  bool IsIdle() override { return Reached(queue_.added()); }
  void Drain() override { Await(queue_.added()); }

  // Of the work that has been launched, only a long reduction is cut short.
  void Cancel() override {
    absl::MutexLock lock(mutex_);
    stopped_ = true;
    if (stop_flag_) std::atomic_ref(stop_flag_->raised).store(1);
  }

  void Resume() override {
    absl::MutexLock lock(mutex_);
    stopped_ = !failure_.ok();
    if (stop_flag_) std::atomic_ref(stop_flag_->raised).store(stopped_);
  }

  absl::Status health() const override {
    TD_RETURN_IF_ERROR(gpu_.health());
    if (!stopped_) return absl::OkStatus();
    absl::MutexLock lock(mutex_);
    return failure_;
  }

 private:
  class GraphSequence final : public Sequence {
   public:
    GraphSequence(CudaStream& stream, std::vector<SequenceStep> steps)
        : stream_(stream), stretches_(Stretch::Cut(std::move(steps))) {}

    Event Run(Bindings bindings) override {
      const auto shared = std::make_shared<const Bindings>(std::move(bindings));
      Event last;
      for (const std::shared_ptr<Stretch>& stretch : stretches_) {
        last = stream_.Add(Timeline::kHeavy, [stretch, shared](Encoder& encoder) {
          return stretch->Launch(*shared, encoder);
        });
      }
      return last;
    }

   private:
    CudaStream& stream_;
    const std::vector<std::shared_ptr<Stretch>> stretches_;
  };

  template <typename Job>
  Event Add(int64_t weight, Job job) {
    EndCollection();
    return Enqueue(weight, std::move(job));
  }

  template <typename Job>
  Event Enqueue(int64_t weight, Job job) {
    const uint64_t ticket = queue_.added() + 1;
    queue_.Add([this, ticket, weight, job = std::move(job)] {
      if (!stopped_) Perform(ticket, weight, job);
    });
    return {this, ticket};
  }

  // On the feeder thread. Returns whether it went well.
  bool Perform(uint64_t ticket, int64_t weight, absl::FunctionRef<absl::Status(Encoder&)> job) {
    if (!Note(TakeResources())) return false;
    timeline_.Begin(weight);
    const bool went_well = Note(job(*encoder_));
    timeline_.End(ticket, weight, encoder_->stream(), encoder_->TakeHeld());
    return went_well;
  }

  absl::Status TakeResources() {
    if (resources_) return absl::OkStatus();
    TD_ASSIGN(std::shared_ptr<Fault> flag, backend_.NewFault());
    TD_ASSIGN(resources_, backend_.TakeResources());
    encoder_.emplace(backend_, *resources_, flag.get(), stopped_);
    absl::MutexLock lock(mutex_);
    flag->raised = stopped_;
    stop_flag_ = std::move(flag);
    return absl::OkStatus();
  }

  // Waits until the job has been handed to the GPU. Null if all up to it is known to have finished.
  Gpu::Marker MarkerOf(uint64_t ticket) {
    queue_.Await(ticket);
    return timeline_.MarkerOf(ticket);
  }

  // After a failure, the stream does no more work. Returns whether `status` is OK.
  bool Note(const absl::Status& status) {
    if (status.ok()) return true;
    absl::MutexLock lock(mutex_);
    failure_.Update(
        absl::Status(status.code(), absl::StrCat(status.message(), "; open a new session")));
    stopped_ = true;
    return false;
  }

  Backend& backend_;
  Gpu& gpu_;
  std::vector<Task> collected_;
  // These three belong to the feeder thread.
  std::unique_ptr<StreamResources> resources_;
  std::optional<Encoder> encoder_;
  Collections collections_;

  Timeline timeline_{gpu_, [this](const absl::Status& failure) { Note(failure); }};
  std::atomic<bool> stopped_ = false;
  mutable absl::Mutex mutex_;  // Never held over a call to the driver, which could stall Cancel.
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Fault> stop_flag_ ABSL_GUARDED_BY(mutex_);
  WorkQueue queue_;  // Last, so that its thread ends first.
};

}  // namespace

std::unique_ptr<Stream> NewStream(Backend& backend) {
  return std::make_unique<CudaStream>(backend);
}

}  // namespace tensord::cuda
