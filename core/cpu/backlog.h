#ifndef CORE_CPU_BACKLOG_H_
#define CORE_CPU_BACKLOG_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "core/device/task.h"

namespace tensord::cpu {

// Roughly how many elements a plain loop does in the time of a task. Infinite if that is unknown.
double CostOf(const Task& task);

// The tasks that wait in a stream. It hands them out in waves: runs of short tasks, none of which
// writes what another reads or writes, and which may therefore run at the same time. Thread-safe.
class Backlog {
 public:
  // These bound how long a wave keeps a worker from other sessions, and its first result waiting.
  static constexpr double kMaxCost = 1 << 20;
  static constexpr size_t kMaxTasks = 128;

  // Tickets must increase. A skipped ticket is other work of the stream, such as a copy, and ends a
  // wave.
  void Add(uint64_t ticket, Task&& task);
  // Call it with each ticket in turn. Empty if that task was part of an earlier wave.
  std::vector<Task> TakeWave(uint64_t ticket);

 private:
  struct Entry {
    uint64_t ticket;
    Task task;
  };

  absl::Mutex mutex_;
  std::deque<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_BACKLOG_H_
