#ifndef CORE_CUDA_RECURRING_TASKS_H_
#define CORE_CUDA_RECURRING_TASKS_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/cuda/encoder.h"
#include "core/device/sequence.h"

namespace tensord::cuda {

// Launches a run of tasks that recurs on one stream as a CUDA graph.
//
// The first time, the tasks are launched as always, which loads their kernels. The second time they
// are captured. After that the graph is replayed, with no planning, if every argument is the same.
// Otherwise it is updated from a new capture, as for fresh random numbers.
class RecurringTasks {
 public:
  // With more, the GPU would wait for the whole run to be dispatched or captured.
  static constexpr size_t kMaxTasks = 512;

  // Issues the tasks, with these in place of the faults that Launch was given.
  using Issue = absl::FunctionRef<absl::Status(Faults)>;

  explicit RecurringTasks(size_t count) : count_(count) {}

  // `arguments` stands for all that can differ between runs, but for `faults`. The tasks may raise
  // the first `raised` of those. The rest are earlier tasks', and only guard them.
  absl::Status Launch(Encoder& encoder, std::string_view arguments, Faults faults, size_t raised,
                      Issue issue);

 private:
  struct Graph {
    std::string arguments;
    std::shared_ptr<CUgraphExec_st> executable;
    std::shared_ptr<const Held> held;
  };

  absl::Status Capture(Encoder& encoder, size_t faults, Issue issue, Graph& graph);

  size_t count_;
  bool has_run_ = false;
  std::vector<Graph> graphs_;  // The one used last comes last.
  // The graphs raise these, as each run has other faults.
  std::vector<std::shared_ptr<Fault>> own_faults_;
};

// Runs of tasks that a stream has collected, which it knows again by their signatures.
class Collections {
 public:
  absl::Status Launch(absl::Span<const Task> tasks, Encoder& encoder);

 private:
  absl::flat_hash_map<std::string, RecurringTasks> forms_;
};

// Steps of a Sequence that make one graph, which a run finds by its addresses alone. A step that
// cannot be captured is a stretch by itself.
class Stretch {
 public:
  static std::vector<std::shared_ptr<Stretch>> Cut(std::vector<SequenceStep> steps);

  explicit Stretch(std::vector<SequenceStep> steps);

  absl::Status Launch(const Sequence::Bindings& bindings, Encoder& encoder);

 private:
  std::vector<SequenceStep> steps_;  // They name faults by their places in the next list.
  std::vector<int> faults_;          // The sequence's numbers of them, its own first.
  size_t raised_ = 0;
  RecurringTasks graphs_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_RECURRING_TASKS_H_
