#ifndef CORE_CUDA_TIMELINE_H_
#define CORE_CUDA_TIMELINE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "core/cuda/driver/gpu.h"
#include "core/cuda/encoder.h"

namespace tensord::cuda {

// Knows how far a CUDA stream has got with its numbered jobs.
//
// An event costs about as much as a launch, so a run of jobs shares one marker. It is recorded when
// the run has grown heavy, or by whichever thread first asks about one of them. A job that is heavy
// by itself has a run of its own, so nothing earlier seems to last as long as it does.
//
// One thread issues the jobs. Any may ask about those that it has issued.
class Timeline {
 public:
  // A job weighs about as many bytes as it could move in its time.
  static constexpr int64_t kHeavy = 256 << 20, kLaunch = kHeavy / 32;

  // After a failure, the jobs that it concerns count as finished.
  Timeline(Gpu& gpu, std::function<void(const absl::Status&)> on_failure)
      : gpu_(gpu), on_failure_(std::move(on_failure)) {}

  // The issuing thread calls these around each job. During a heavy one, no other thread records an
  // event on the stream, so it may be captured.
  void Begin(int64_t weight);
  void End(uint64_t ticket, int64_t weight, CUstream stream, Held held);

  // These concern all jobs up to `ticket`.
  bool HasFinished(uint64_t ticket);
  void Await(uint64_t ticket);
  // Null if they are known to have finished.
  Gpu::Marker MarkerOf(uint64_t ticket);

  // The first job that has a marker, and may not have finished.
  std::optional<uint64_t> FirstInFlight();

 private:
  struct Run {
    uint64_t first_ticket;
    CUstream stream;
    Held held;
    Gpu::Marker marker;  // Null until it has been recorded.
  };

  // Ends the open run, if it holds a job up to `ticket`.
  void Close(uint64_t ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(closing_mutex_);
  void CloseNow();
  // Retires the finished runs that hold jobs up to `ticket`. Returns whether all marked ones were.
  bool Poll(uint64_t ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Gpu& gpu_;
  const std::function<void(const absl::Status&)> on_failure_;
  std::atomic<uint64_t> finished_ = 0;
  // Recording an event blocks if the stream is full, so it is done under this and not `mutex_`.
  absl::Mutex closing_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  absl::Mutex mutex_;
  std::deque<Run> marked_ ABSL_GUARDED_BY(mutex_);
  std::optional<Run> open_ ABSL_GUARDED_BY(mutex_);
  int64_t open_weight_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_TIMELINE_H_
