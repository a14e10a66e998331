// Cross-entropy, in one pass over the logits each way.
#include "core/cuda/codegen/row_teams.h"
#include "core/cuda/tuned/operands.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {
namespace {

struct Logits {
  explicit Logits(const Task& task)
      : x(task.inputs[0]),
        rows(x.layout.shape[0]),
        classes(x.layout.shape[1]),
        stride(rows > 1 ? x.layout.strides[0] : classes) {}

  bool IsReadable() const {
    return IsSingleOrHalf(x.dtype) && HasAdjacentRows(x.layout) && stride >= 0;
  }

  // A contiguous gradient must lie in its packs as the logits do.
  RowTeams Teams() const {
    const int lanes = LanesOf(x.dtype);
    const bool is_packed = x.layout.offset % lanes == 0 && (stride - classes) % lanes == 0;
    return {classes, is_packed ? lanes : 1, /*may_be_skewed=*/classes % lanes != 0};
  }

  const Strided& x;
  const int64_t rows, classes, stride;
};

Steps Losses(const Task& task, Workspace /*workspace*/) {
  const Logits logits(task);
  const Strided& labels = task.inputs[1];
  const RowTeams teams = logits.Teams();
  KernelLaunch launch =
      teams.Launch(Form::kCrossEntropy, logits.x.dtype, logits.rows, logits.stride);
  launch.variant.types = {teams.TotalType(logits.x.dtype)};
  launch.arguments.AddEach(logits.x.address(), labels.address(), task.outputs[0].address(),
                           task.outputs[1].address(), task.fault.get());
  AddIndices(launch, {logits.rows, logits.classes, logits.stride});
  launch.arguments.AddEach(labels.layout.strides[0], teams.width());
  return {std::move(launch)};
}

Steps Gradient(const Task& task, Workspace /*workspace*/) {
  const Logits logits(task);
  const RowTeams teams = logits.Teams();
  KernelLaunch launch =
      teams.Launch(Form::kCrossEntropyBackward, logits.x.dtype, logits.rows, logits.stride);
  for (const Strided& input : task.inputs) launch.arguments.Add(input.address());
  launch.arguments.Add(task.output().address());
  AddIndices(launch, {logits.rows, logits.classes, logits.stride});
  launch.arguments.AddEach(task.inputs[1].layout.strides[0], task.inputs[3].layout.strides[0],
                           teams.width());
  return {std::move(launch)};
}

}  // namespace

MaybePlan PlanFor(const tuned::CrossEntropy& op, const Task& task, Libraries& /*libraries*/) {
  return Logits(task).IsReadable() ? NewPlan(op, &Losses) : nullptr;
}

MaybePlan PlanFor(const tuned::CrossEntropyBackward& op, const Task& task,
                  Libraries& /*libraries*/) {
  const Strided &statistics = task.inputs[2], &grad = task.inputs[3];
  if (!Logits(task).IsReadable() || statistics.dtype != DType::kFloat32 ||
      !statistics.layout.IsContiguous() || grad.dtype != DType::kFloat32)
    return nullptr;
  return NewPlan(op, &Gradient);
}

}  // namespace tensord::cuda
