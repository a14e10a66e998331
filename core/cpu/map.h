#ifndef CORE_CPU_MAP_H_
#define CORE_CPU_MAP_H_

#include "core/cpu/evaluator.h"
#include "core/cpu/thread_pool.h"
#include "core/cpu/tiling.h"
#include "core/device/task.h"

namespace tensord::cpu {

// A map too small to share among threads, planned once for many runs. For such a map, planning
// takes longer than the arithmetic. It has the tiles, and so the bits, that Run gives it.
class SmallMap {
 public:
  static bool Suits(const Task& task);

  explicit SmallMap(Task task);
  SmallMap(const SmallMap&) = delete;
  SmallMap& operator=(const SmallMap&) = delete;

  // Its operands may move between runs, as long as the same ones share memory.
  Task& task() { return task_; }
  void Run(const Workers& workers);

 private:
  Task task_;
  const Tiling tiling_;
  Evaluator evaluator_;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_MAP_H_
