#ifndef CORE_CPU_PREPARED_STEPS_H_
#define CORE_CPU_PREPARED_STEPS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "core/cpu/map.h"
#include "core/cpu/thread_pool.h"
#include "core/device/sequence.h"

namespace tensord::cpu {

// The steps of a Sequence, with all the planning done that does not depend on addresses.
//
// A model's weights push everything else out of the caches between one layer and the next. So what
// is kept for each step is small, and the equal maps of all layers share one plan.
class PreparedSteps {
 public:
  explicit PreparedSteps(std::vector<SequenceStep> steps);

  // The cost of the longest task.
  double max_cost() const { return max_cost_; }
  // One run at a time.
  void Run(const Sequence::Bindings& bindings, const Workers& workers);

 private:
  struct Step {
    SmallMap* map;  // If null, the step has the next of `tasks_`.
    int fault;
    int wave;  // How many of `tasks_` to run once this one is bound, which may be none yet.
    std::vector<int> guards;
  };

  std::vector<Step> steps_;
  std::vector<int> blocks_;  // Those of each step in turn.
  std::vector<Task> tasks_;
  std::vector<std::unique_ptr<SmallMap>> maps_;
  double max_cost_ = 0;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_PREPARED_STEPS_H_
