#include "core/cuda/graph_cache.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"

namespace tensord::cuda {
namespace {

// With fewer, a graph saves nothing.
constexpr size_t kMinTasks = 3;
constexpr size_t kMaxForms = 64;
// A loop that holds its last results alternates between a few sets of addresses.
constexpr size_t kGraphsPerForm = 4;

struct Signature {
  std::string form, arguments;

  void Add(const Launches& launches) {
    for (const KernelLaunch& launch : launches) {
      absl::StrAppend(&form, KeyOf(launch.variant), launch.blocks, ",", launch.shares, ";");
      arguments += launch.arguments.bytes();
    }
  }

  void Add(const MatmulKernel& kernel, const Task& task) {
    for (const Strided* operand : {&task.inputs[0], &task.inputs[1], &task.output()}) {
      absl::StrAppend(&form, operand->dtype, Show(operand->layout.shape),
                      Show(operand->layout.strides), kernel.allow_tf32);
      absl::StrAppend(&arguments, Pointer(operand->address()), ",");
    }
  }
};

Signature SignatureOf(absl::Span<const Task> tasks, Workspace workspace) {
  Signature signature;
  for (const Task& task : tasks) {
    std::visit(
        absl::Overload{[&](const auto& kernel) { signature.Add(Plan(kernel, task, workspace)); },
                       [&](const MatmulKernel& kernel) { signature.Add(kernel, task); },
                       [](const PlannedKernel&) {}, [](const FourierKernel&) {},
                       [](const TransferKernel&) {}},
        task.kernel);
  }
  return signature;
}

}  // namespace

bool GraphCache::CanCapture(const Task& task) {
  return !std::holds_alternative<LapackKernel>(task.kernel) &&
         !std::holds_alternative<FourierKernel>(task.kernel) &&
         !std::holds_alternative<TransferKernel>(task.kernel);
}

absl::Status GraphCache::Launch(absl::Span<const Task> tasks, CUstream stream, Workspace workspace,
                                Issue issue, std::vector<LoadedKernel>& held) {
  if (tasks.size() < kMinTasks) return issue(held);
  auto [form, arguments] = SignatureOf(tasks, workspace);
  if (!graphs_.contains(form)) {
    if (graphs_.size() >= kMaxForms) graphs_.clear();
    graphs_.try_emplace(std::move(form));
    return issue(held);
  }
  std::vector<Graph>& graphs = graphs_[form];
  auto graph = std::ranges::find(graphs, arguments, &Graph::arguments);
  if (graph == graphs.end()) {
    graph = graphs.size() < kGraphsPerForm ? graphs.emplace(graphs.end()) : graphs.begin();
    // Nothing has run, so a failure that belongs to capturing alone does no harm.
    if (!Capture(stream, issue, *graph).ok()) {
      graphs.erase(graph);
      return issue(held);
    }
    graph->arguments = std::move(arguments);
  }
  std::rotate(graph, graph + 1, graphs.end());
  held.push_back(graphs.back().kernels);
  return TD_CU(gpu_, cuGraphLaunch, graphs.back().executable.get(), stream);
}

absl::Status GraphCache::Capture(CUstream stream, Issue issue, Graph& graph) {
  const auto kernels = std::make_shared<std::vector<LoadedKernel>>();
  // This mode restricts no other call, of this thread or of another session's.
  TD_RETURN_IF_ERROR(TD_CU(gpu_, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  absl::Status status = issue(*kernels);
  CUgraph raw = nullptr;
  TD_RETURN_IF_ERROR(TD_CU(gpu_, cuStreamEndCapture, stream, &raw));
  const std::shared_ptr<CUgraph_st> captured(
      raw, [&](CUgraph done) { gpu_.Enter().cuGraphDestroy(done); });
  TD_RETURN_IF_ERROR(status);

  // Launches that are in flight are affected neither by an update nor by the end of their graph.
  CUgraphExecUpdateResultInfo info = {};
  if (!graph.executable ||
      !TD_CU(gpu_, cuGraphExecUpdate, graph.executable.get(), raw, &info).ok()) {
    CUgraphExec executable = nullptr;
    TD_RETURN_IF_ERROR(TD_CU(gpu_, cuGraphInstantiate, &executable, raw, 0));
    graph.executable.reset(
        executable, [&gpu = gpu_](CUgraphExec done) { gpu.Enter().cuGraphExecDestroy(done); });
  }
  graph.kernels = LoadedKernel(kernels, nullptr);
  return absl::OkStatus();
}

}  // namespace tensord::cuda
