#include "core/device/work_queue.h"

#include <utility>

namespace tensord {

WorkQueue::~WorkQueue() {
  if (!thread_.joinable()) return;
  {
    absl::MutexLock lock(mutex_);
    stopping_ = true;
  }
  thread_.join();
}

uint64_t WorkQueue::Add(absl::AnyInvocable<void()> job) {
  const uint64_t number = added() + 1;
  // Waiting for half of the queue wakes the caller once, where a free slot would wake it each time.
  if (number > kCapacity && !Done(number - kCapacity)) Await(number - kCapacity / 2);
  if (!thread_.joinable()) thread_ = std::thread(&WorkQueue::Work, this);
  absl::MutexLock lock(mutex_);
  added_.store(number, std::memory_order_relaxed);
  jobs_.push_back(std::move(job));
  return number;
}

uint64_t WorkQueue::CountDoneInline() {
  const uint64_t number = added() + 1;
  done_.store(number, std::memory_order_release);
  added_.store(number, std::memory_order_release);
  return number;
}

void WorkQueue::Await(uint64_t number) {
  auto reached = [&] { return Done(number); };
  if (reached()) return;
  absl::MutexLock lock(mutex_, absl::Condition(&reached));
}

void WorkQueue::Work() {
  auto has_news = [this]()
                      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_ || !jobs_.empty(); };
  absl::MutexLock lock(mutex_);
  while (true) {
    mutex_.Await(absl::Condition(&has_news));
    if (jobs_.empty()) return;
    absl::AnyInvocable<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    mutex_.unlock();
    job();
    job = nullptr;
    mutex_.lock();
    done_.fetch_add(1, std::memory_order_release);
  }
}

}  // namespace tensord
