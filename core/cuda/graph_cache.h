#ifndef CORE_CUDA_GRAPH_CACHE_H_
#define CORE_CUDA_GRAPH_CACHE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/cuda/gpu.h"
#include "core/cuda/kernel_cache.h"
#include "core/cuda/plan.h"

namespace tensord::cuda {

// Launches a run of tasks that recurs on one stream as a CUDA graph.
//
// The first time, the tasks are launched as always, which loads their kernels. The second time they
// are captured. After that the graph is replayed if every argument is the same, and is otherwise
// updated from a new capture, as for fresh random numbers.
class GraphCache {
 public:
  // Launches the tasks on the stream, and adds the kernels that it uses.
  using Issue = absl::FunctionRef<absl::Status(std::vector<LoadedKernel>&)>;

  explicit GraphCache(Gpu& gpu) : gpu_(gpu) {}

  // Whether the task is only kernels, with no wait and no work on the host.
  static bool CanCapture(const Task& task);

  // Adds to `held` what must live until the work has finished.
  absl::Status Launch(absl::Span<const Task> tasks, CUstream stream, Workspace workspace,
                      Issue issue, std::vector<LoadedKernel>& held);

 private:
  struct Graph {
    std::string arguments;
    std::shared_ptr<CUgraphExec_st> executable;
    LoadedKernel kernels;  // Keeps them all loaded.
  };

  absl::Status Capture(CUstream stream, Issue issue, Graph& graph);

  Gpu& gpu_;
  // By the kernels that they launch. The one used last comes last.
  absl::flat_hash_map<std::string, std::vector<Graph>> graphs_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_GRAPH_CACHE_H_
