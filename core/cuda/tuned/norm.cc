// Layer norm and RMS norm, for rows that fit in a block's registers.
#include <algorithm>

#include "core/cuda/codegen/row_teams.h"
#include "core/cuda/tuned/operands.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {
namespace {

// Returns how many elements a thread takes at once, or none if no kernel can read these.
std::optional<int> LanesFor(const Strided& output, absl::Span<const Strided> matrices,
                            absl::Span<const Strided> parameters) {
  if (!IsSingleOrHalf(output.dtype)) return std::nullopt;
  const int64_t length = output.layout.shape[1];
  int lanes = length % LanesOf(output.dtype) == 0 ? LanesOf(output.dtype) : 1;
  for (const Strided& x : matrices) {
    if (x.dtype != output.dtype || !HasAdjacentRows(x.layout) || x.layout.strides[0] < 0)
      return std::nullopt;
    if (!RowsStartAt(x.layout, lanes)) lanes = 1;
  }
  for (const Strided& x : parameters) {
    if (!x.is_given()) continue;
    if (!IsSingleOrHalf(x.dtype) || !HasAdjacentRows(x.layout)) return std::nullopt;
    if (!RowsStartAt(x.layout, lanes)) lanes = 1;
  }
  return RowTeams(length, lanes, /*may_be_skewed=*/false).held() > 0 ? std::optional(lanes)
                                                                     : std::nullopt;
}

// A single row may have any stride.
int64_t StrideOf(const Strided& x) { return x.layout.shape[0] > 1 ? x.layout.strides[0] : 0; }

Steps Normalize(const tuned::Norm& op, int lanes, const Task& task, Workspace /*workspace*/) {
  const Strided &x = task.inputs[0], &weight = task.inputs[1], &bias = task.inputs[2];
  const int64_t rows = x.layout.shape[0], length = x.layout.shape[1];
  const RowTeams teams(length, lanes, /*may_be_skewed=*/false);
  KernelLaunch launch = teams.Launch(Form::kNorm, x.dtype, rows, StrideOf(x));
  launch.variant.types = {{"Parameter", (weight.is_given() ? weight
                                         : bias.is_given() ? bias
                                                           : x)
                                            .dtype}};
  launch.variant.settings.push_back({"kCentred", op.centred});
  launch.arguments.AddEach(x.address(), AddressOrNull(weight), AddressOrNull(bias));
  for (const Strided& output : task.outputs) launch.arguments.Add(output.address());
  AddIndices(launch, {rows, length, StrideOf(x)});
  launch.arguments.AddEach(static_cast<float>(op.eps), teams.width());
  return {std::move(launch)};
}

Steps NormalizeBackward(int lanes, const Task& task, Workspace /*workspace*/) {
  const Strided &grad = task.inputs[0], &x = task.inputs[1], &weight = task.inputs[2];
  std::byte *const means = AddressOrNull(task.inputs[3]), *const rstds = task.inputs[4].address();
  const int64_t rows = x.layout.shape[0], length = x.layout.shape[1];
  const RowTeams teams(length, lanes, /*may_be_skewed=*/false);
  KernelLaunch by_input =
      teams.Launch(Form::kNormBackward, x.dtype, rows, std::max(StrideOf(grad), StrideOf(x)));
  by_input.variant.types = {{"Parameter", (weight.is_given() ? weight : x).dtype}};
  by_input.arguments.AddEach(grad.address(), x.address(), AddressOrNull(weight), means, rstds,
                             task.output().address());
  AddIndices(by_input, {rows, length, StrideOf(grad), StrideOf(x)});
  by_input.arguments.Add(teams.width());

  const int64_t parts = task.outputs[1].layout.shape[1];
  KernelLaunch by_parameters{{.form = Form::kNormParameters,
                              .dtype = x.dtype,
                              .wide_index = by_input.variant.wide_index,
                              .lanes = static_cast<uint8_t>(lanes)},
                             Blocks(parts * length / lanes, kThreads)};
  by_parameters.arguments.AddEach(grad.address(), x.address(), means, rstds,
                                  task.outputs[1].address());
  AddIndices(by_parameters, {rows, length, StrideOf(grad), StrideOf(x), parts});
  return {std::move(by_input), std::move(by_parameters)};
}

}  // namespace

MaybePlan PlanFor(const tuned::Norm& op, const Task& task, Libraries& /*libraries*/) {
  const absl::Span<const Strided> inputs = task.inputs;
  const std::optional<int> lanes = LanesFor(task.output(), inputs.first(1), inputs.last(2));
  if (!lanes ||
      (inputs[1].is_given() && inputs[2].is_given() && inputs[1].dtype != inputs[2].dtype))
    return nullptr;
  return NewPlan(op, std::bind_front(&Normalize, op, *lanes));
}

MaybePlan PlanFor(const tuned::NormBackward& op, const Task& task, Libraries& /*libraries*/) {
  const absl::Span<const Strided> inputs = task.inputs;
  const std::optional<int> lanes = LanesFor(task.output(), inputs.first(2), inputs.subspan(2, 1));
  auto is_statistic = [](const Strided& x) {
    return !x.is_given() || (x.dtype == DType::kFloat32 && HasAdjacentRows(x.layout));
  };
  if (!lanes || !std::ranges::all_of(inputs.last(2), is_statistic)) return nullptr;
  return NewPlan(op, std::bind_front(&NormalizeBackward, *lanes));
}

}  // namespace tensord::cuda
