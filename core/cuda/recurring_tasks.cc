#include "core/cuda/recurring_tasks.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/cuda/codegen/signature.h"

namespace tensord::cuda {
namespace {

// With fewer, a graph saves nothing.
constexpr size_t kMinTasks = 3;
// A loop that holds its last results alternates between a few sets of addresses.
constexpr size_t kMaxGraphs = 8;
constexpr size_t kMaxForms = 64;

}  // namespace

absl::Status RecurringTasks::Launch(Encoder& encoder, std::string_view arguments, Faults faults,
                                    size_t raised, Issue issue) {
  if (count_ < kMinTasks || !std::exchange(has_run_, true)) return issue(faults);
  auto graph = std::ranges::find(graphs_, arguments, &Graph::arguments);
  if (graph == graphs_.end()) {
    graph = graphs_.size() < kMaxGraphs ? graphs_.emplace(graphs_.end()) : graphs_.begin();
    // Nothing has run, so a failure that belongs to capturing alone does no harm.
    if (!Capture(encoder, faults.size(), issue, *graph).ok()) {
      graphs_.erase(graph);
      return issue(faults);
    }
    graph->arguments = arguments;
  }
  std::rotate(graph, graph + 1, graphs_.end());
  encoder.Hold(graphs_.back().held);
  encoder.ForgetVerdict();
  for (const std::shared_ptr<Fault>& guard : faults.subspan(raised)) encoder.Hold(guard);
  TD_RETURN_IF_ERROR(encoder.IssueAll(
      PlanRelay(faults.subspan(raised), Faults(own_faults_).subspan(raised), /*lowers=*/false)));
  TD_RETURN_IF_ERROR(TD_CU(encoder.backend().gpu(), cuGraphLaunch, graphs_.back().executable.get(),
                           encoder.stream()));
  return encoder.IssueAll(PlanRelay(own_faults_, faults.first(raised), /*lowers=*/true));
}

absl::Status RecurringTasks::Capture(Encoder& encoder, size_t faults, Issue issue, Graph& graph) {
  while (own_faults_.size() < faults) {
    TD_ASSIGN(std::shared_ptr<Fault> fault, encoder.backend().NewFault());
    own_faults_.push_back(std::move(fault));
  }
  Gpu& gpu = encoder.backend().gpu();
  // This mode restricts no other call, of this thread or of another session's.
  TD_RETURN_IF_ERROR(
      TD_CU(gpu, cuStreamBeginCapture, encoder.stream(), CU_STREAM_CAPTURE_MODE_RELAXED));
  encoder.ForgetVerdict();
  const absl::Status status = issue(own_faults_);
  encoder.ForgetVerdict();
  CUgraph raw = nullptr;
  TD_RETURN_IF_ERROR(TD_CU(gpu, cuStreamEndCapture, encoder.stream(), &raw));
  const std::shared_ptr<CUgraph_st> captured(
      raw, [&](CUgraph done) { gpu.Enter().cuGraphDestroy(done); });
  TD_RETURN_IF_ERROR(status);

  // Launches that are in flight are affected neither by an update nor by the end of their graph.
  CUgraphExecUpdateResultInfo info = {};
  if (!graph.executable ||
      !TD_CU(gpu, cuGraphExecUpdate, graph.executable.get(), raw, &info).ok()) {
    CUgraphExec executable = nullptr;
    TD_RETURN_IF_ERROR(TD_CU(gpu, cuGraphInstantiate, &executable, raw, 0));
    graph.executable.reset(executable,
                           [&gpu](CUgraphExec done) { gpu.Enter().cuGraphExecDestroy(done); });
  }
  for (const std::shared_ptr<Fault>& fault : own_faults_) encoder.Hold(fault);
  graph.held = std::make_shared<const Held>(encoder.TakeHeld());
  return absl::OkStatus();
}

absl::Status Collections::Launch(absl::Span<const Task> tasks, Encoder& encoder) {
  Signature signature;
  std::vector<std::shared_ptr<Fault>> faults;
  for (const Task& task : tasks) {
    signature.Add(task);
    if (task.fault) faults.push_back(task.fault);
  }
  // Whether a division can fail depends on its constants.
  absl::StrAppend(&signature.form, faults.size());
  if (forms_.size() >= kMaxForms && !forms_.contains(signature.form)) forms_.clear();
  RecurringTasks& graphs =
      forms_.try_emplace(std::move(signature.form), tasks.size()).first->second;
  return graphs.Launch(encoder, signature.arguments, faults, faults.size(), [&](Faults given) {
    auto fault = given.begin();
    for (Task task : tasks) {
      if (task.fault) task.fault = *fault++;
      TD_RETURN_IF_ERROR(encoder.Issue(task));
    }
    return absl::OkStatus();
  });
}

std::vector<std::shared_ptr<Stretch>> Stretch::Cut(std::vector<SequenceStep> steps) {
  auto can_capture = [](const SequenceStep& step) { return Encoder::CanCapture(step.task); };
  std::vector<std::shared_ptr<Stretch>> stretches;
  for (auto first = steps.begin(); first != steps.end();) {
    const auto limit = first + std::min<ptrdiff_t>(steps.end() - first, RecurringTasks::kMaxTasks);
    const auto end = std::max(first + 1, std::find_if_not(first, limit, can_capture));
    stretches.push_back(std::make_shared<Stretch>(
        std::vector<SequenceStep>(std::move_iterator(first), std::move_iterator(end))));
    first = end;
  }
  return stretches;
}

Stretch::Stretch(std::vector<SequenceStep> steps)
    : steps_(std::move(steps)), graphs_(steps_.size()) {
  auto renumber = [this](int& fault) {
    const auto place = std::ranges::find(faults_, fault) - faults_.begin();
    if (place == std::ssize(faults_)) faults_.push_back(fault);
    fault = static_cast<int>(place);
  };
  for (SequenceStep& step : steps_) {
    if (step.fault != SequenceStep::kNone) renumber(step.fault);
  }
  raised_ = faults_.size();
  for (SequenceStep& step : steps_) std::ranges::for_each(step.guards, renumber);
}

absl::Status Stretch::Launch(const Sequence::Bindings& bindings, Encoder& encoder) {
  std::vector<std::shared_ptr<Fault>> faults;
  faults.reserve(faults_.size());
  for (const int fault : faults_) faults.push_back(bindings.faults[fault]);
  const std::string_view addresses(reinterpret_cast<const char*>(bindings.blocks.data()),
                                   bindings.blocks.size() * sizeof(std::byte*));
  return graphs_.Launch(encoder, addresses, faults, raised_, [&](Faults given) {
    const Sequence::Bindings own = {bindings.blocks, {given.begin(), given.end()}};
    for (const SequenceStep& step : steps_) {
      Task task = step.task;
      own.Apply(step.blocks, step.fault, task);
      own.ApplyGuards(step.guards, task);
      TD_RETURN_IF_ERROR(encoder.Issue(task));
    }
    return absl::OkStatus();
  });
}

}  // namespace tensord::cuda
