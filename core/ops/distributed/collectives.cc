// Collectives among the ranks of a group. Each works in place, on contiguous tensors.
#include <algorithm>
#include <string>
#include <utility>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"

namespace tensord {
namespace {

using enum CollectiveKernel::Kind;
using Reduction = CollectiveKernel::Reduction;

// Each group takes memory of the device that no quota counts.
constexpr size_t kMaxGroups = 64;
constexpr int64_t kMaxRanks = 4096;
constexpr double kMaxSeconds = 1e6;

Expr NewGroupId(Context& context, Device* device) {
  TD_ASSIGN(std::string id, device->NewGroup(context.user));
  TD_ASSIGN(Uploader uploader, Uploader::Start(context, *context.scheduler.devices()[0],
                                               DType::kUInt8, {std::ssize(id)}));
  TD_RETURN_IF_ERROR(uploader.Append(std::move(id)));
  TD_ASSIGN(Tensor tensor, uploader.Finish());
  return {context, std::move(tensor)};
}

absl::Status JoinGroup(Context& context, int64_t group, const Dims& id, int64_t rank, int64_t size,
                       Device* device, Scalar timeout) {
  if (context.groups.contains(group))
    return Invalid("this session has a group ", group, " already");
  if (context.groups.size() >= kMaxGroups)
    return Exhausted("a session may be in ", kMaxGroups, " groups");
  if (size < 1 || size > kMaxRanks) return Invalid("a group has 1 to ", kMaxRanks, " ranks");
  if (rank < 0 || rank >= size) return Invalid("a group of ", size, " has no rank ", rank);
  const auto seconds = timeout.As<double>();
  if (!(seconds > 0 && seconds <= kMaxSeconds))
    return Invalid("the timeout must be above 0 and at most ", kMaxSeconds, " seconds");
  TD_ASSIGN(const std::shared_ptr<Communicator> communicator,
            device->Join({{id.begin(), id.end()},
                          context.user,
                          static_cast<int>(rank),
                          static_cast<int>(size),
                          absl::Seconds(seconds)}));
  context.scheduler.Signal({communicator, kJoin});
  context.groups[group] = communicator;
  return absl::OkStatus();
}

absl::Status LeaveGroup(Context& context, int64_t group) {
  context.scheduler.Flush();
  if (const auto left = context.groups.extract(group))
    context.scheduler.Signal({left.mapped(), kLeave});
  return absl::OkStatus();
}

absl::StatusOr<CollectiveKernel> KernelFor(Context& context, int64_t group,
                                           CollectiveKernel::Kind kind) {
  const auto found = context.groups.find(group);
  if (found != context.groups.end()) return CollectiveKernel{found->second, kind};
  return absl::NotFoundError(absl::StrCat(
      "this session is in no group ", group,
      "; a group ends when its session sleeps, is cancelled or meets a restart of the daemon"));
}

absl::StatusOr<Reduction> ReductionFor(std::string_view name, DType dtype) {
  static constexpr std::array kNames = {"sum", "product", "max", "min", "mean"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    return WrongValue("op must be 'sum', 'product', 'max', 'min' or 'mean'");
  const auto reduction = static_cast<Reduction>(found - kNames.begin());
  const bool is_linear = reduction == Reduction::kSum || reduction == Reduction::kMean;
  if (IsFloat8(dtype) || (IsInteger(dtype) && SizeOf(dtype) == 2) ||
      (IsComplex(dtype) && !is_linear) || (dtype == DType::kBool && reduction == Reduction::kMean))
    return Invalid("ranks cannot take the ", name, " of ", dtype, " tensors");
  return reduction;
}

absl::Status AddPeers(const Dims& ranks, CollectiveKernel& kernel) {
  const int size = kernel.communicator->membership().size;
  for (const int64_t rank : ranks) {
    if (rank < 0 || rank >= size) return Invalid("a group of ", size, " has no rank ", rank);
    kernel.peers.push_back(static_cast<int>(rank));
  }
  return absl::OkStatus();
}

Layout Flat(const Expr& x) { return {{x.numel()}, {1}, x->layout().offset}; }

// A launch needs an output with elements, so the first is a byte that nothing reads.
absl::Status Submit(Context& context, CollectiveKernel kernel, const Exprs& inputs,
                    const Exprs& outputs) {
  if (!context.vmap_dims.empty()) return Invalid("a collective cannot be inside vmap");
  Device& device = kernel.communicator->device();
  for (const Exprs* operands : {&inputs, &outputs}) {
    for (const Expr& x : *operands) {
      TD_PROPAGATE(x);
      if (&x->device() != &device)
        return Invalid("the group is on ", device.name(), ", and a tensor on ", x->device().name());
      if (!x->layout().IsContiguous()) return Invalid("the tensors must be contiguous");
      if (operands == &outputs) TD_RETURN_IF_ERROR(CheckWritable(x));
    }
  }
  const Expr token = Blank(context, {}, DType::kUInt8, &device);
  TD_PROPAGATE(token);
  const Override<uint64_t> overwrites(context.preserved_below, 0);
  Launcher launcher(token);
  for (const Expr& x : inputs)
    x.numel() > 0 ? void(launcher.Read(x.tensor(), Flat(x))) : launcher.ReadNothing();
  for (const Expr& x : outputs) {
    launcher.Write({context, Tensor(x->storage(), x.dtype(), Flat(x))});
    x->storage()->BumpVersion();
  }
  launcher.Run(std::move(kernel));
  return absl::OkStatus();
}

absl::Status AllReduce(const Expr& x, int64_t group, std::string_view op) {
  TD_ASSIGN(CollectiveKernel kernel, KernelFor(x.context(), group, kAllReduce));
  TD_ASSIGN(kernel.reduction, ReductionFor(op, x.dtype()));
  return Submit(x.context(), std::move(kernel), {x}, {x});
}

absl::Status BroadcastFrom(const Expr& x, int64_t group, int64_t source) {
  TD_ASSIGN(CollectiveKernel kernel, KernelFor(x.context(), group, kBroadcast));
  TD_RETURN_IF_ERROR(AddPeers({source}, kernel));
  return Submit(x.context(), std::move(kernel), {x}, {x});
}

// `part` may be this rank's own part of `whole`, and must otherwise lie elsewhere.
absl::Status CheckPart(const Expr& part, const Expr& whole, const Membership& member) {
  if (part.dtype() != whole.dtype() || part.numel() * __int128{member.size} != whole.numel()) {
    return Invalid(member.size, " ", part.dtype(), " tensors of shape ", Show(part.shape()),
                   " do not make a ", whole.dtype(), " one of shape ", Show(whole.shape()));
  }
  if (part->storage() == whole->storage() && RangesIntersect(part->region(), whole->region()) &&
      part->layout().offset != whole->layout().offset + member.rank * part.numel())
    return Invalid("the input and the output overlap, and not at this rank's part");
  return absl::OkStatus();
}

absl::Status AllGather(const Expr& output, int64_t group, const Expr& input) {
  TD_ASSIGN(CollectiveKernel kernel, KernelFor(output.context(), group, kAllGather));
  TD_RETURN_IF_ERROR(CheckPart(input, output, kernel.communicator->membership()));
  return Submit(output.context(), std::move(kernel), {input}, {output});
}

absl::Status ReduceScatter(const Expr& output, int64_t group, const Expr& input,
                           std::string_view op) {
  TD_ASSIGN(CollectiveKernel kernel, KernelFor(output.context(), group, kReduceScatter));
  TD_ASSIGN(kernel.reduction, ReductionFor(op, input.dtype()));
  TD_RETURN_IF_ERROR(CheckPart(output, input, kernel.communicator->membership()));
  return Submit(output.context(), std::move(kernel), {input}, {output});
}

absl::Status Exchange(Context& context, const Exprs& received, int64_t group, const Exprs& sent,
                      const Dims& sources, const Dims& destinations) {
  TD_ASSIGN(CollectiveKernel kernel, KernelFor(context, group, kExchange));
  if (received.size() != sources.size() || sent.size() != destinations.size())
    return Invalid("there must be one rank for each tensor");
  if (std::ssize(received) + std::ssize(sent) > 2 * kMaxRanks)
    return Invalid("an exchange may have ", 2 * kMaxRanks, " tensors");
  TD_RETURN_IF_ERROR(AddPeers(destinations, kernel));
  TD_RETURN_IF_ERROR(AddPeers(sources, kernel));
  return Submit(context, std::move(kernel), sent, received);
}

}  // namespace

void AddCollectiveOps(OpList& ops) {
  // clang-format off
  ops.Add("new_group_id(device)", &NewGroupId, "The id of a new group of GPUs, as bytes to pass to each rank.").UsesState();
  ops.Add("join_group(group, id, rank, size, device, timeout: Number=600.0)", &JoinGroup, "Makes this session a rank of the group with that id, under the number `group`.").UsesState();
  ops.Add("leave_group(group)", &LeaveGroup, "Ends this rank's part in a group, after its collectives so far.").UsesState();
  ops.Add("all_reduce_(input, group, op='sum')", &AllReduce, "Combines the tensors of all ranks by 'sum', 'product', 'max', 'min' or 'mean'.").Collective();
  ops.Add("broadcast_(input, group, src)", &BroadcastFrom, "Gives every rank the tensor of the rank src.").Collective();
  ops.Add("all_gather_(output, group, input)", &AllGather, "Fills output with the inputs of all ranks, in their order.").Collective();
  ops.Add("reduce_scatter_(output, group, input, op='sum')", &ReduceScatter, "Combines the inputs of all ranks, and leaves each its own part.").Collective();
  ops.Add("exchange_(received, group, sent, sources, destinations)", &Exchange, "Sends tensors to ranks and receives others, all at once. This is send, receive and all-to-all.").Collective();
  // clang-format on
}

}  // namespace tensord
