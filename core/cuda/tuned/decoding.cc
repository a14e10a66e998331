// Attention for a single query. See kernels/attention_decode.cuh.
#include <algorithm>

#include "core/cuda/tuned/operands.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {
namespace {

constexpr int kWarp = 32;
// This many fill the largest GPUs, and more would only leave more parts to merge.
constexpr int64_t kWantedParts = 256;
// A block takes this many keys at least, for each of its teams.
constexpr int64_t kMinKeysPerTeam = 4;

// As in kernels/attention_parts.cuh.
struct Strides {
  int64_t batch, head, position;
};

Strides StridesOf(const Strided& x, int position = 2) {
  if (!x.is_given()) return {};
  return {x.layout.strides[0], x.layout.strides[1], x.layout.strides[position]};
}

// How many heads of a group one block takes. More would not fit in its registers.
int HeadsPerBlock(int group, int width) {
  for (const int heads : {4, 3, 2}) {
    if (group % heads == 0) return heads;
  }
  return group <= 7 && width < kWarp ? group : 1;
}

Steps Decode(const tuned::Attention& op, const Task& given, Workspace workspace) {
  const Task task = *AsHeads(given, 2);
  const Strided &query = task.inputs[0], &key = task.inputs[1], &value = task.inputs[2],
                &mask = task.inputs[3], &out = task.outputs[0], &statistics = task.outputs[1];
  const int heads = query.layout.shape[1], rows = query.layout.shape[0] * heads,
            group = heads / key.layout.shape[1], size = query.layout.shape[3],
            length = op.causal ? 1 : key.layout.shape[2], lanes = LanesOf(query.dtype),
            width = TeamWidth(size / lanes), each = HeadsPerBlock(group, width);
  const int64_t room = kScratchBytes / sizeof(float) / (size + 2) / rows;
  const int64_t round = kMinKeysPerTeam * kThreads / width;
  const int64_t splits = std::max<int64_t>(1, std::min(room, kWantedParts * each / rows));
  const int span = CeilDiv(CeilDiv(length, splits), round) * round, parts = CeilDiv(length, span);

  KernelLaunch decode{{.form = Form::kAttentionDecode,
                       .dtype = query.dtype,
                       .lanes = static_cast<uint8_t>(lanes),
                       .types = {{"Mask", mask.is_given() ? mask.dtype : DType::kBool}},
                       .settings = {{"kHeads", each}, {"kWidth", width}}},
                      static_cast<uint32_t>(rows / each),
                      static_cast<uint32_t>(parts)};
  decode.arguments.AddEach(query.address(), key.address(), value.address(), AddressOrNull(mask),
                           out.address(), statistics.address(), workspace.scratch, StridesOf(query),
                           StridesOf(key), StridesOf(value), StridesOf(mask, 3), StridesOf(out),
                           heads, group, length, size, span, static_cast<float>(op.scale));
  if (parts == 1) return {std::move(decode)};

  KernelLaunch merge{{.form = Form::kAttentionMerge, .dtype = query.dtype},
                     Blocks(rows * size, kThreads)};
  merge.arguments.AddEach(workspace.scratch, out.address(), statistics.address(), StridesOf(out),
                          rows, heads, size, parts);
  return {std::move(decode), std::move(merge)};
}

}  // namespace

MaybePlan PlanDecoding(const tuned::Attention& op, const Task& task) {
  const std::optional<Task> heads = AsHeads(task, 2);
  if (!heads || !IsSingleOrHalf(task.output().dtype) || !IsSmallEnough(task)) return nullptr;
  const absl::Span<const Strided> operands = absl::MakeConstSpan(heads->inputs).first(3);
  const int64_t size = operands[0].layout.shape[3], lanes = LanesOf(operands[0].dtype);
  if (size % lanes != 0 || size > kWarp * lanes || operands[2].layout.shape[3] != size ||
      operands[1].layout.shape[2] > kMaxNarrowIndex / 2 ||
      !std::ranges::all_of(operands, &HasAlignedRows))
    return nullptr;
  return NewPlan(op, std::bind_front(&Decode, op));
}

}  // namespace tensord::cuda
