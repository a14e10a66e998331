#include "core/cuda/collective/roll_call.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/crc/crc32c.h"
#include "core/base/status.h"

namespace tensord::cuda {
namespace {

using enum CollectiveKernel::Kind;

void Add(const Region& tensor, Intent::Load& load) {
  constexpr uint64_t kPrime = 0x100000001b3;
  const int64_t bytes = tensor.layout.numel() * SizeOf(tensor.dtype);
  if (bytes == 0) return;
  load.bytes += bytes;
  load.digest = (load.digest * kPrime + bytes) * kPrime + static_cast<uint64_t>(tensor.dtype);
}

// `intent` may come from another machine.
std::string Described(const Intent& intent) {
  static constexpr std::array kKinds = {"join_group", "leave_group",    "all_reduce", "broadcast",
                                        "all_gather", "reduce_scatter", "exchange"};
  static constexpr std::array kReductions = {"sum", "product", "max", "min", "mean"};
  if (intent.kind >= kKinds.size() || intent.reduction >= kReductions.size() ||
      intent.dtype >= kDTypeCount)
    return "something that this release does not know";
  const auto kind = static_cast<CollectiveKernel::Kind>(intent.kind);
  if (kind == kExchange)
    return absl::StrCat("a send of ", intent.sent.bytes, " bytes and a receive of ",
                        intent.received.bytes);
  const auto dtype = static_cast<DType>(intent.dtype);
  std::string text = absl::StrCat(kKinds[intent.kind], " of ", intent.sent.bytes / SizeOf(dtype),
                                  " ", dtype, " elements");
  if (kind == kBroadcast) absl::StrAppend(&text, " from rank ", intent.root);
  if (kind == kAllReduce || kind == kReduceScatter)
    absl::StrAppend(&text, " by ", kReductions[intent.reduction]);
  return text;
}

}  // namespace

std::map<int, Intent> IntentsOf(const CollectiveKernel& kernel, const Task& task) {
  const Membership& member = kernel.communicator->membership();
  Intent common = {.state = Intent::State::kReady,
                   .kind = static_cast<uint8_t>(kernel.kind),
                   .reduction = static_cast<uint8_t>(kernel.reduction),
                   .root = kernel.kind == kBroadcast ? kernel.peers[0] : 0,
                   .user = static_cast<uint32_t>(absl::ComputeCrc32c(member.user))};
  std::map<int, Intent> intents;
  if (kernel.kind == kExchange) {
    auto peer = kernel.peers.begin();
    auto next = [&]() -> Intent& { return intents.try_emplace(*peer++, common).first->second; };
    for (const Strided& sent : task.inputs) Add(sent, next().sent);
    for (size_t o = 1; o < task.outputs.size(); ++o) Add(task.outputs[o], next().received);
    return intents;
  }
  if (!task.inputs.empty()) {
    common.dtype = static_cast<uint8_t>(task.outputs[1].dtype);
    Add(task.inputs[0], common.sent);
    common.received = common.sent;
  }
  for (int rank = 0; rank < member.size; ++rank) intents[rank] = common;
  return intents;
}

absl::Status Compare(int rank, const Intent& own, int peer, const Intent& theirs) {
  if (theirs.state == Intent::State::kFailed)
    return absl::FailedPreconditionError(absl::StrCat("rank ", peer, " has failed"));
  if (own.user != theirs.user)
    return absl::PermissionDeniedError(absl::StrCat("rank ", peer, " is another user's"));
  if (own.kind == theirs.kind && own.reduction == theirs.reduction && own.dtype == theirs.dtype &&
      own.root == theirs.root && own.sent == theirs.received && own.received == theirs.sent)
    return absl::OkStatus();
  return Invalid("the ranks disagree: rank ", rank, " asks for ", Described(own), ", and rank ",
                 peer, " for ", Described(theirs));
}

}  // namespace tensord::cuda
