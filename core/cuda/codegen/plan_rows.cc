// Plans the kernels that work on contiguous rows.
#include <algorithm>
#include <utility>

#include "core/cuda/codegen/grid.h"
#include "core/cuda/codegen/plan.h"
#include "core/cuda/codegen/row_teams.h"

namespace tensord::cuda {
namespace {

// A scan does not cut rows into pieces shorter than this.
constexpr int64_t kMinPiece = 16 * kThreads;

struct ScanBuffers {
  const std::byte* in;
  std::byte *out, *totals;
  const std::byte* carries;
};

KernelLaunch PlanScan(const Variant& variant, ScanBuffers buffers, int64_t rows, int64_t length,
                      int64_t pieces) {
  const int64_t piece = CeilDiv(length, pieces);
  const int width = TeamWidth(CeilDiv(piece, 4));
  KernelLaunch launch{variant, Blocks(rows * pieces, kThreads / width)};
  for (const std::byte* buffer : {buffers.in, buffers.carries}) launch.arguments.Add(buffer);
  for (std::byte* buffer : {buffers.out, buffers.totals}) launch.arguments.Add(buffer);
  AddIndices(launch, {rows, length, pieces, piece});
  launch.arguments.Add(width);
  return launch;
}

}  // namespace

Launches Plan(const SoftmaxKernel& kernel, const Task& task, Workspace /*workspace*/) {
  const Strided &input = task.inputs[0], &output = task.output();
  const int64_t length = output.layout.shape.back(), rows = output.layout.numel() / length;
  const int lanes = input.layout.offset % LanesOf(input.dtype) == 0 ? LanesOf(input.dtype) : 1;
  const RowTeams teams(length, lanes, length % lanes != 0);
  KernelLaunch launch = teams.Launch(Form::kSoftmax, input.dtype, rows, length);
  launch.variant.types = {teams.TotalType(input.dtype)};
  launch.variant.settings.push_back({"kLog", kernel.log});
  launch.arguments.AddEach(input.address(), output.address());
  AddIndices(launch, {rows, length});
  launch.arguments.Add(teams.width());
  return {std::move(launch)};
}

Launches Plan(const ScanKernel& kernel, const Task& task, Workspace workspace) {
  const Strided& output = task.output();
  const int64_t length = output.layout.shape.back(), rows = output.layout.numel() / length;
  const Variant variant = {.form = Form::kScan,
                           .dtype = output.dtype,
                           .wide_index = rows * length > kMaxNarrowIndex,
                           .combine = kernel.combine};
  const std::byte* in = task.inputs[0].address();
  const int64_t pieces = std::min(kWantedBlocks / rows, length / kMinPiece);
  if (pieces <= 1) return {PlanScan(variant, {in, output.address()}, rows, length, 1)};
  std::byte* totals = workspace.scratch;
  return {PlanScan(variant, {in, nullptr, totals}, rows, length, pieces),
          PlanScan(variant, {totals, totals}, rows, pieces, 1),
          PlanScan(variant, {in, output.address(), nullptr, totals}, rows, length, pieces)};
}

}  // namespace tensord::cuda
