// Plans the kernels that work on contiguous rows.
#include <algorithm>
#include <utility>

#include "core/cuda/grid.h"
#include "core/cuda/plan.h"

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
  for (const int64_t size : {rows, length, pieces, piece}) AddIndex(launch, size);
  launch.arguments.Add(width);
  return launch;
}

}  // namespace

Launches Plan(const SoftmaxKernel& kernel, const Task& task, Workspace /*workspace*/) {
  const int64_t count = task.output().layout.numel(), length = task.output().layout.shape.back();
  const int width = TeamWidth(CeilDiv(length, 4));
  const int64_t each = CeilDiv(length, width);
  KernelLaunch launch{{.form = kernel.log ? Form::kLogSoftmax : Form::kSoftmax,
                       .dtype = task.output().dtype,
                       .wide_index = count > kMaxNarrowIndex,
                       .held = static_cast<uint8_t>(each <= 4    ? 4
                                                    : each <= 16 ? 16
                                                    : each <= 32 ? 32
                                                                 : 0)}};
  launch.blocks = Blocks(count / length, kThreads / width);
  launch.arguments.Add(task.inputs[0].address());
  launch.arguments.Add(task.output().address());
  AddIndex(launch, count / length);
  AddIndex(launch, length);
  launch.arguments.Add(width);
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

// Passes take turns in two buffers of indices, followed by two of keys.
int64_t ScratchBytes(const SortKernel& /*kernel*/, const Task& task) {
  return 2 * task.inputs[0].layout.numel() * (sizeof(int64_t) + SizeOf(task.inputs[0].dtype));
}

Launches Plan(const SortKernel& kernel, const Task& task, Workspace /*workspace*/) {
  const Strided& input = task.inputs[0];
  const int64_t count = input.layout.numel(), length = input.layout.shape.back();
  std::byte *scratch = task.outputs.back().address(), *keys = input.address(), *indices = nullptr;
  Launches launches;
  for (int64_t run = 1; launches.empty() || run < length; run *= 2) {
    const bool last = 2 * run >= length;
    const int64_t turn = launches.size() % 2;
    KernelLaunch& launch = launches.emplace_back(KernelLaunch{
        {.form = Form::kSort, .dtype = input.dtype, .wide_index = count > kMaxNarrowIndex / 2},
        Blocks(count, kThreads)});
    launch.arguments.Add(keys);
    launch.arguments.Add(indices);
    keys = last ? nullptr : scratch + count * (2 * sizeof(int64_t) + turn * SizeOf(input.dtype));
    indices = last ? task.output().address() : scratch + turn * count * sizeof(int64_t);
    launch.arguments.Add(keys);
    launch.arguments.Add(indices);
    for (const int64_t size :
         {count, length, run, last ? task.output().layout.shape.back() : length})
      AddIndex(launch, size);
    launch.arguments.Add(kernel.descending);
  }
  return launches;
}

Launches Plan(const LapackKernel& kernel, const Task& task, Workspace /*workspace*/) {
  if (kernel.routine != LapackKernel::Routine::kLu) return {};
  const Strided &pivots = task.outputs[2], &orders = task.outputs[3];
  const int64_t count = task.outputs[1].layout.numel();
  KernelLaunch launch{{.form = Form::kPivots, .dtype = DType::kInt64}, Blocks(count, kThreads)};
  for (const Strided* operand : {&pivots, &orders}) launch.arguments.Add(operand->address());
  for (const int64_t size : {count, orders.layout.shape.back(), pivots.layout.shape.back()})
    launch.arguments.Add(size);
  return {std::move(launch)};
}

}  // namespace tensord::cuda
