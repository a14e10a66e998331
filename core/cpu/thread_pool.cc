#include "core/cpu/thread_pool.h"

#include <chrono>

namespace tensord::cpu {
namespace {

// Sleeping and waking costs about this much. Yielding leaves the core to any thread that wants it.
constexpr std::chrono::microseconds kLinger(50);

void LingerUntil(absl::FunctionRef<bool()> ready) {
  const auto deadline = std::chrono::steady_clock::now() + kLinger;
  while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

struct ThreadPool::Job {
  const int64_t count;
  const std::atomic<bool>& stop;
  const absl::FunctionRef<void(int64_t)> body;
  std::atomic<int64_t> next = 0;
  std::atomic<int> helpers = 0;  // Changed under the pool's mutex.

  // Returns false if nothing was left.
  bool RunOne() {
    const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
    if (index >= count || stop.load(std::memory_order_relaxed)) return false;
    body(index);
    return true;
  }
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back(&ThreadPool::Work, this);
}

ThreadPool::~ThreadPool() {
  {
    absl::MutexLock lock(mutex_);
    stopping_ = true;
  }
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(int64_t count, const std::atomic<bool>& stop,
                             absl::FunctionRef<void(int64_t)> body) {
  Job job{count, stop, body};
  const bool shared = count > 1 && !workers_.empty();
  if (shared) {
    absl::MutexLock lock(mutex_);
    jobs_.push_back(&job);
    ++arrivals_;
  }
  while (job.RunOne()) {
  }
  if (!shared) return;
  auto deserted = [&] { return job.helpers == 0; };
  LingerUntil(deserted);
  absl::MutexLock lock(mutex_);
  std::erase(jobs_, &job);
  mutex_.Await(absl::Condition(&deserted));
}

void ThreadPool::Work() {
  auto has_news = [this]()
                      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_ || !jobs_.empty(); };
  absl::MutexLock lock(mutex_);
  while (true) {
    mutex_.Await(absl::Condition(&has_news));
    if (stopping_) return;
    Job& job = *jobs_[turn_++ % jobs_.size()];
    ++job.helpers;
    const uint64_t arrivals = arrivals_;
    mutex_.unlock();
    // Choosing again when a job arrives keeps one long job from holding every worker.
    bool unfinished = true;
    while (unfinished && arrivals == arrivals_) unfinished = job.RunOne();
    mutex_.lock();
    if (!unfinished) std::erase(jobs_, &job);
    --job.helpers;
    if (!jobs_.empty()) continue;
    const uint64_t seen = arrivals_;
    mutex_.unlock();
    LingerUntil([&] { return arrivals_ != seen; });
    mutex_.lock();
  }
}

}  // namespace tensord::cpu
