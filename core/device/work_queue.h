#ifndef CORE_DEVICE_WORK_QUEUE_H_
#define CORE_DEVICE_WORK_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"

namespace tensord {

// Runs jobs in order, on a thread that starts with the first of them. Jobs are numbered from 1.
// One thread at a time may add jobs; any thread may watch their progress.
class WorkQueue {
 public:
  static constexpr uint64_t kCapacity = 1024;

  WorkQueue() = default;
  // Finishes all jobs.
  ~WorkQueue();

  // Blocks while the queue is full. Returns the job's number.
  uint64_t Add(absl::AnyInvocable<void()> job);

  // When the queue is idle, its owner may do a short job itself, which saves two thread switches,
  // and then call this for the job's number.
  uint64_t CountDoneInline();
  bool idle() const { return Done(added()); }

  uint64_t added() const { return added_.load(std::memory_order_relaxed); }
  uint64_t done() const { return done_.load(std::memory_order_acquire); }
  bool Done(uint64_t number) const { return done() >= number; }
  void Await(uint64_t number);

 private:
  void Work();

  std::atomic<uint64_t> added_ = 0;
  std::atomic<uint64_t> done_ = 0;
  absl::Mutex mutex_;
  std::deque<absl::AnyInvocable<void()>> jobs_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace tensord

#endif  // CORE_DEVICE_WORK_QUEUE_H_
