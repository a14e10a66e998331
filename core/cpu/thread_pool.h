#ifndef CORE_CPU_THREAD_POOL_H_
#define CORE_CPU_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "core/cpu/fair_share.h"

namespace tensord::cpu {

// The one pool that all kernels of all sessions share. Idle workers yield for a moment and then
// sleep, because a client may be using the same cores.
class ThreadPool {
 public:
  // The caller of ParallelFor counts as one of the `threads`.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls `body` for each index below `count`, or until `stop` is set. The caller takes part, so it
  // makes progress however busy the pool is.
  void ParallelFor(int64_t count, const std::atomic<bool>& stop,
                   absl::FunctionRef<void(int64_t)> body, FairShare::User* user = nullptr);

 private:
  struct Job;

  void Work(int thread);

  FairShare share_;
  absl::Mutex mutex_;
  std::vector<Job*> jobs_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<uint64_t> arrivals_ = 0;
  std::vector<std::thread> workers_;
};

// What a kernel runs on: the pool, for as long as its session wants the result.
struct Workers {
  ThreadPool& pool;
  const std::atomic<bool>& cancelled;
  FairShare::User* user = nullptr;
  bool is_alone = false;

  // For a kernel that runs inside a job of the pool. It uses one thread but the same tiles, so its
  // result is the same.
  Workers Alone() const { return {pool, cancelled, user, true}; }

  void ForEach(int64_t count, absl::FunctionRef<void(int64_t)> body) const {
    if (!is_alone) return pool.ParallelFor(count, cancelled, body, user);
    for (int64_t i = 0; i < count && !cancelled; ++i) body(i);
  }
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_THREAD_POOL_H_
