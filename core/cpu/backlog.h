#ifndef CORE_CPU_BACKLOG_H_
#define CORE_CPU_BACKLOG_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/inlined_vector.h"
#include "absl/synchronization/mutex.h"
#include "core/device/task.h"

namespace tensord::cpu {

// Roughly how many elements a plain loop does in the time of a task. Infinite if that is unknown.
double CostOf(const Task& task);

// Finds where a wave ends: a run of short tasks, none of which writes what another reads or writes,
// and which may therefore run at the same time.
class WaveFormer {
 public:
  // Returns whether the next task belongs to the wave, as the first always does.
  bool TryAdd(const Task& task);

 private:
  // Blocks never overlap, so each is known by its address.
  absl::InlinedVector<const std::byte*, 16> read_, written_;
  size_t count_ = 0;
  bool is_closed_ = false, can_fail_ = false;
};

// The tasks that wait in a stream. It hands them out in waves. Thread-safe.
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
