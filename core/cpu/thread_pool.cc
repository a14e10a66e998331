#include "core/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>

#include "absl/container/fixed_array.h"

namespace tensord::cpu {
namespace {

// This outlasts the small tasks between a network's layers, after which waking would be slow.
// Yielding leaves the core to any thread that wants it.
constexpr std::chrono::microseconds kLinger(250);

void LingerUntil(absl::FunctionRef<bool()> ready) {
  const auto deadline = std::chrono::steady_clock::now() + kLinger;
  while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

// Each thread starts with a share of its own, so from job to job it meets the same memory, which
// its cache may still hold. Then it helps with the other shares.
struct ThreadPool::Job {
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  Job(int64_t count, int threads, const std::atomic<bool>& stop,
      absl::FunctionRef<void(int64_t)> body, FairShare::User* user)
      : shares(std::clamp<int64_t>(count, 1, threads)), stop(stop), body(body), user(user) {
    int64_t begin = 0, sharers = static_cast<int64_t>(shares.size());
    for (Share& share : shares) {
      share.next.store(begin, std::memory_order_relaxed);
      share.end = begin += (count - begin) / sharers--;
    }
  }

  // Returns false if nothing is left to do, and true if the thread was called away before that.
  bool Run(int thread, absl::FunctionRef<bool()> is_called_away) {
    for (size_t visited = 0; visited < shares.size();) {
      if (stop.load(std::memory_order_relaxed)) return false;
      if (is_called_away()) return true;
      Share& share = shares[(thread + visited) % shares.size()];
      if (const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
          index < share.end) {
        body(index);
      } else {
        ++visited;
      }
    }
    return false;
  }

  absl::FixedArray<Share, 16> shares;
  const std::atomic<bool>& stop;
  const absl::FunctionRef<void(int64_t)> body;
  FairShare::User* const user;
  std::atomic<int> helpers = 0;  // Changed under the pool's mutex.
};

ThreadPool::ThreadPool(int threads) : share_(threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back(&ThreadPool::Work, this, i);
}

ThreadPool::~ThreadPool() {
  {
    absl::MutexLock lock(mutex_);
    stopping_ = true;
  }
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(int64_t count, const std::atomic<bool>& stop,
                             absl::FunctionRef<void(int64_t)> body, FairShare::User* user) {
  Job job(count, threads(), stop, body, count > 1 ? user : nullptr);
  FairShare::Seat seat(share_, job.user, /*is_owner=*/true);
  const bool shared = count > 1 && !workers_.empty();
  if (shared) {
    absl::MutexLock lock(mutex_);
    jobs_.push_back(&job);
    ++arrivals_;
  }
  job.Run(0, [&] {
    if (seat.IsOverShare()) seat.StepAside();
    return false;
  });
  if (!shared) return;
  auto deserted = [&] { return job.helpers == 0; };
  LingerUntil(deserted);
  absl::MutexLock lock(mutex_);
  std::erase(jobs_, &job);
  mutex_.Await(absl::Condition(&deserted));
}

void ThreadPool::Work(int thread) {
  auto has_news = [this]()
                      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_ || !jobs_.empty(); };
  absl::MutexLock lock(mutex_);
  while (true) {
    mutex_.Await(absl::Condition(&has_news));
    if (stopping_) return;
    std::ranges::rotate(jobs_, jobs_.begin() + 1);
    Job& job = **std::ranges::min_element(
        jobs_, {}, [](const Job* each) { return each->user ? each->user->running.load() : 0; });
    ++job.helpers;
    const uint64_t arrivals = arrivals_;
    mutex_.unlock();
    bool is_over_share = false, unfinished = false;
    {
      const FairShare::Seat seat(share_, job.user, /*is_owner=*/false);
      // Choosing again when a job arrives keeps one long job from holding every worker.
      unfinished = job.Run(thread, [&] {
        is_over_share = seat.IsOverShare();
        return is_over_share || arrivals != arrivals_;
      });
    }
    mutex_.lock();
    if (!unfinished) std::erase(jobs_, &job);
    --job.helpers;
    if (is_over_share) {
      mutex_.unlock();
      FairShare::Pause();
      mutex_.lock();
    }
    if (!jobs_.empty()) continue;
    const uint64_t seen = arrivals_;
    mutex_.unlock();
    LingerUntil([&] { return arrivals_ != seen; });
    mutex_.lock();
  }
}

}  // namespace tensord::cpu
