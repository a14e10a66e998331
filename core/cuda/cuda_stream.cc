#include "core/cuda/cuda_stream.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "core/cuda/graph_cache.h"
#include "core/cuda/plan.h"
#include "core/device/work_queue.h"

namespace tensord::cuda {
namespace {

// The feeder looks for finished work once this much is in flight.
constexpr size_t kFlightsBeforePoll = 64;
// The GPU starts on a long program before all of it has been dispatched.
constexpr size_t kMaxCollected = 512;

// A thread of its own feeds the CUDA stream. So compiling a kernel, staging a copy or waiting for
// the CPU never holds up the session's commands. Each job ends in a marker, by which its ticket is
// reached.
class CudaStream final : public Stream {
 public:
  explicit CudaStream(Backend& backend) : backend_(backend), gpu_(backend.gpu()) {}

  ~CudaStream() override {
    Drain();
    if (resources_ && TD_CU(gpu_, cuStreamSynchronize, resources_->stream).ok())
      backend_.ReturnResources(std::move(resources_));
  }

  Event Run(Task&& task, bool /*awaited*/) override {
    return Add([this, task = std::move(task)] { return Issue(task, launched_); });
  }

  Event Collect(Task&& task) override {
    if (!GraphCache::CanCapture(task)) return Run(std::move(task), /*awaited=*/false);
    if (collected_.size() >= kMaxCollected) EndCollection();
    collected_.push_back(std::move(task));
    return {this, queue_.added() + 1};
  }

  void EndCollection() override {
    if (collected_.empty()) return;
    Enqueue([this, tasks = std::exchange(collected_, {})] {
      auto issue = [&](Kernels& kernels) {
        for (const Task& task : tasks) TD_RETURN_IF_ERROR(Issue(task, kernels));
        return absl::OkStatus();
      };
      return graphs_.Launch(tasks, resources_->stream, workspace_, issue, launched_);
    });
  }

  Event Upload(std::string bytes, std::byte* destination) override {
    return Add([this, destination, bytes = std::move(bytes)] {
      return resources_->staging.ToDevice(reinterpret_cast<const std::byte*>(bytes.data()),
                                          destination, bytes.size());
    });
  }

  Event Download(const std::byte* source, absl::Span<char> destination) override {
    return Add([this, source, destination] {
      return resources_->staging.ToHost(source, reinterpret_cast<std::byte*>(destination.data()),
                                        destination.size());
    });
  }

  // A stopped stream waits too, because the allocator relies on this order when it reuses memory.
  void WaitFor(Event event) override {
    EndCollection();
    queue_.Add([this, event, ticket = queue_.added() + 1] {
      auto* other = dynamic_cast<CudaStream*>(event.stream);
      const Gpu::Marker marker =
          other != nullptr && !stopped_ ? other->MarkerOf(event.ticket) : nullptr;
      const bool on_gpu =
          marker && Note(TakeResources()) &&
          Note(TD_CU(gpu_, cuStreamWaitEvent, resources_->stream, marker.get(), 0)) &&
          Note(Depart(ticket));
      if (!on_gpu) event.Await();
    });
  }

  std::shared_ptr<Fault> NewFault() override {
    absl::StatusOr<std::shared_ptr<Fault>> fault = backend_.NewFault();
    Note(fault.status());
    // A stream that has failed launches nothing, so a Fault in ordinary memory is enough.
    return fault.ok() ? *std::move(fault) : std::make_shared<Fault>();
  }

  bool Reached(uint64_t ticket) override {
    if (ticket <= reached_) return true;
    if (!queue_.Done(ticket)) return false;
    absl::MutexLock lock(mutex_);
    return Poll(ticket);
  }

  uint64_t LastReached() override {
    const uint64_t issued = queue_.done();
    absl::MutexLock lock(mutex_);
    return Poll(issued) ? issued : flights_.front().ticket - 1;
  }

  void Await(uint64_t ticket) override {
    if (ticket <= reached_) return;
    if (const Gpu::Marker marker = MarkerOf(ticket))
      Note(TD_CU(gpu_, cuEventSynchronize, marker.get()));
    absl::MutexLock lock(mutex_);
    while (!flights_.empty() && flights_.front().ticket <= ticket) flights_.pop_front();
    reached_ = std::max<uint64_t>(reached_, ticket);
  }

  void Drain() override { Await(queue_.added()); }

  // Of the work that has been launched, only a long reduction is cut short.
  void Cancel() override {
    absl::MutexLock lock(stop_mutex_);
    stopped_ = true;
    if (stop_flag_) std::atomic_ref(stop_flag_->raised).store(1);
  }

  void Resume() override {
    absl::MutexLock lock(mutex_), stop_lock(stop_mutex_);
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
  using Kernels = std::vector<LoadedKernel>;

  // A job that has been handed to the GPU.
  struct InFlightJob {
    uint64_t ticket;
    Gpu::Marker marker;
    Kernels kernels;
  };

  template <typename Job>
  Event Add(Job job) {
    EndCollection();
    return Enqueue(std::move(job));
  }

  template <typename Job>
  Event Enqueue(Job job) {
    const uint64_t ticket = queue_.added() + 1;
    queue_.Add([this, ticket, job = std::move(job)] {
      if (stopped_ || !Note(TakeResources())) return;
      Note(job());
      Note(Depart(ticket));
    });
    return {this, ticket};
  }

  absl::Status TakeResources() {
    if (resources_) return absl::OkStatus();
    TD_ASSIGN(std::shared_ptr<Fault> flag, backend_.NewFault());
    TD_ASSIGN(resources_, backend_.TakeResources());
    workspace_ = {resources_->scratch, flag.get()};
    absl::MutexLock lock(stop_mutex_);
    flag->raised = stopped_;
    stop_flag_ = std::move(flag);
    return absl::OkStatus();
  }

  absl::Status Issue(const Task& task, Kernels& used) {
    return std::visit(
        absl::Overload{
            [&](const auto& kernel) { return Launch(Plan(kernel, task, workspace_), used); },
            [&](const MatmulKernel& kernel) {
              if (IsInexact(task.output().dtype)) return resources_->blas.Multiply(kernel, task);
              return Launch(Plan(kernel, task, workspace_), used);
            },
            [&](const LapackKernel& kernel) {
              if (kernel.routine == LapackKernel::Routine::kSolveTriangular)
                return resources_->blas.SolveTriangular(kernel, task);
              TD_RETURN_IF_ERROR(resources_->solver.Run(kernel, task, stopped_));
              return Launch(Plan(kernel, task, workspace_), used);
            },
            [&](const FourierKernel& kernel) {
              return backend_.fourier().Run(kernel, task, resources_->stream);
            },
            [](const PlannedKernel&) { return absl::InternalError("a GPU offers no plans"); },
            [&](const TransferKernel& kernel) { return Transfer(kernel, task); },
        },
        task.kernel);
  }

  absl::Status Launch(Launches launches, Kernels& used) {
    for (KernelLaunch& launch : launches) {
      TD_ASSIGN(LoadedKernel kernel, backend_.kernels().Get(launch.variant));
      TD_RETURN_IF_ERROR(TD_CU(gpu_, cuLaunchKernel, kernel.get(), launch.blocks, launch.shares, 1,
                               kThreads, 1, 1, 0, resources_->stream,
                               launch.arguments.Pointers().data(), nullptr));
      used.push_back(std::move(kernel));
    }
    return absl::OkStatus();
  }

  absl::Status Transfer(const TransferKernel& kernel, const Task& task) {
    const int64_t bytes = task.output().layout.numel() * SizeOf(task.output().dtype);
    const std::byte* source = task.inputs[0].address();
    std::byte* destination = task.output().base;
    if (kernel.from->is_host()) return resources_->staging.ToDevice(source, destination, bytes);
    if (kernel.to->is_host()) return resources_->staging.ToHost(source, destination, bytes);
    return TD_CU(gpu_, cuMemcpyPeerAsync, Pointer(destination), gpu_.context(), Pointer(source),
                 static_cast<Backend*>(kernel.from)->gpu().context(), bytes, resources_->stream);
  }

  absl::Status Depart(uint64_t ticket) {
    absl::StatusOr<Gpu::Marker> marker = gpu_.Mark(resources_->stream);
    if (!marker.ok()) {
      // The ticket will count as reached, so the work must really be over.
      TD_CU(gpu_, cuStreamSynchronize, resources_->stream).IgnoreError();
      return marker.status();
    }
    absl::MutexLock lock(mutex_);
    flights_.push_back({ticket, *std::move(marker), std::exchange(launched_, {})});
    if (flights_.size() % kFlightsBeforePoll == 0) Poll(ticket);
    return absl::OkStatus();
  }

  // Retires finished flights up to `ticket`, whose job has run. Returns whether that is all of
  // them.
  bool Poll(uint64_t ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (; !flights_.empty() && flights_.front().ticket <= ticket; flights_.pop_front()) {
      const CUresult result = gpu_.Enter().cuEventQuery(flights_.front().marker.get());
      if (result == CUDA_ERROR_NOT_READY) return false;
      gpu_.Check(result, "cuEventQuery").IgnoreError();  // It can only be one that the GPU keeps.
    }
    reached_ = std::max<uint64_t>(reached_, ticket);
    return true;
  }

  // Waits until the job has been handed to the GPU. Null if all up to it is known to have finished.
  Gpu::Marker MarkerOf(uint64_t ticket) {
    queue_.Await(ticket);
    absl::MutexLock lock(mutex_);
    const auto after = std::ranges::upper_bound(flights_, ticket, {}, &InFlightJob::ticket);
    return after == flights_.begin() ? nullptr : std::prev(after)->marker;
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
  // These four belong to the feeder thread.
  std::unique_ptr<StreamResources> resources_;
  Workspace workspace_ = {};
  Kernels launched_;
  GraphCache graphs_{gpu_};

  std::atomic<bool> stopped_ = false;
  std::atomic<uint64_t> reached_ = 0;
  mutable absl::Mutex mutex_;
  std::deque<InFlightJob> flights_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  absl::Mutex stop_mutex_;  // Never held over a call to the driver, which could stall Cancel.
  std::shared_ptr<Fault> stop_flag_ ABSL_GUARDED_BY(stop_mutex_);
  WorkQueue queue_;  // Last, so that its thread ends first.
};

}  // namespace

std::unique_ptr<Stream> NewStream(Backend& backend) {
  return std::make_unique<CudaStream>(backend);
}

}  // namespace tensord::cuda
