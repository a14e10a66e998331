#include "core/cuda/collective/nccl_communicator.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace tensord::cuda {
namespace {

using enum CollectiveKernel::Kind;

constexpr absl::Duration kSpin = absl::Microseconds(50), kLongestNap = absl::Microseconds(200);
// A rank that has left may have done its part, which then takes this long to arrive at most.
constexpr absl::Duration kGrace = absl::Seconds(1);
constexpr absl::Duration kFarewell = absl::Seconds(2);

int64_t BytesOf(const Strided& x) { return x.layout.numel() * SizeOf(x.dtype); }

ncclDataType_t TypeOf(DType dtype) {
  // clang-format off
  switch (IsComplex(dtype) ? RealOf(dtype) : dtype) {
    case DType::kInt8:     return ncclInt8;
    case DType::kInt32:    return ncclInt32;
    case DType::kInt64:    return ncclInt64;
    case DType::kUInt32:   return ncclUint32;
    case DType::kUInt64:   return ncclUint64;
    case DType::kFloat16:  return ncclFloat16;
    case DType::kBFloat16: return ncclBfloat16;
    case DType::kFloat32:  return ncclFloat32;
    case DType::kFloat64:  return ncclFloat64;
    default:               return ncclUint8;
  }
  // clang-format on
}

ncclRedOp_t OpOf(CollectiveKernel::Reduction reduction, DType dtype) {
  static constexpr ncclRedOp_t kOps[] = {ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg};
  const ncclRedOp_t op = kOps[static_cast<int>(reduction)];
  return dtype == DType::kBool && op == ncclSum ? ncclMax : op;
}

}  // namespace

NcclCommunicator::~NcclCommunicator() {
  roster_->End(Gone("has gone, as its session has ended"));
  Abort();
  if (intents_ != nullptr) gpu_.Free(intents_);
}

absl::Status NcclCommunicator::failure() const {
  absl::MutexLock lock(mutex_);
  return failure_;
}

void NcclCommunicator::Run(const CollectiveKernel& kernel, const Task& task, Feeder feeder) {
  absl::Status status = failure();
  if (status.ok()) status = Perform(kernel, task, feeder);
  if (status.ok()) return;
  roster_->End(status);
  Abort();
  gpu_.Drain(feeder.stream).IgnoreError();
  if (task.fault) task.fault->raised = 1;
  absl::MutexLock lock(mutex_);
  failure_ = std::move(status);
}

absl::Status NcclCommunicator::Perform(const CollectiveKernel& kernel, const Task& task,
                                       Feeder feeder) {
  gpu_.Enter();
  if (kernel.kind == kLeave) return Leave(kernel.cause, feeder);
  if (kernel.kind == kJoin) TD_RETURN_IF_ERROR(Connect(feeder));
  // The rank's own earlier work is no part of the timeout.
  TD_RETURN_IF_ERROR(AwaitStream(absl::InfiniteFuture(), feeder));
  if (task.IsCalledOff())
    return Leave(absl::FailedPreconditionError("what it was to send holds an error"), feeder);
  TD_RETURN_IF_ERROR(CallRoll(IntentsOf(kernel, task), member_.timeout, feeder));
  if (kernel.kind == kJoin) return absl::OkStatus();
  return Complete([&] { return Move(kernel, task, feeder.stream); }, member_.timeout, feeder);
}

absl::Status NcclCommunicator::Connect(Feeder feeder) {
  TD_ASSIGN(intents_, gpu_.Allocate(int64_t{2 * sizeof(Intent)} * member_.size));
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  TD_RETURN_IF_ERROR(Check(
      nccl_.ncclCommInitRankConfig(&handle_, member_.size, roster_->id(), member_.rank, &config)));
  absl::Status joined = AwaitNccl(absl::Now() + member_.timeout, feeder);
  if (!absl::IsDeadlineExceeded(joined)) return joined;
  return absl::DeadlineExceededError(absl::StrCat("not all of the group's ", member_.size,
                                                  " ranks have joined within ", member_.timeout));
}

absl::Status NcclCommunicator::CallRoll(const Intents& intents, absl::Duration timeout,
                                        Feeder feeder) {
  const int size = member_.size, rank = member_.rank;
  std::vector<Intent> table(2 * size_t{1} * size);
  for (const auto& [peer, intent] : intents) table[peer] = intent;
  auto* const on_host = reinterpret_cast<std::byte*>(table.data());
  const int64_t bytes = std::ssize(table) * int64_t{sizeof(Intent)};
  TD_RETURN_IF_ERROR(feeder.staging.ToDevice(on_host, intents_, bytes));
  auto exchange = [&] {
    for (const auto& [peer, intent] : intents) {
      if (peer == rank) continue;
      TD_RETURN_IF_ERROR(Check(nccl_.ncclSend(intents_ + peer * sizeof(Intent), sizeof(Intent),
                                              ncclUint8, peer, handle_, feeder.stream)));
      TD_RETURN_IF_ERROR(
          Check(nccl_.ncclRecv(intents_ + (size + peer) * sizeof(Intent), sizeof(Intent), ncclUint8,
                               peer, handle_, feeder.stream)));
    }
    return absl::OkStatus();
  };
  absl::Status heard = Complete(exchange, timeout, feeder);
  if (!heard.ok()) Abort();
  TD_RETURN_IF_ERROR(feeder.staging.ToHost(intents_, on_host, bytes));
  table[size + rank] = table[rank];

  std::vector<int> absent;
  for (const auto& [peer, intent] : intents) {
    const Intent& theirs = table[size + peer];
    if (theirs.state == Intent::State::kAbsent) {
      absent.push_back(peer);
    } else if (absl::Status same = Compare(rank, intent, peer, theirs); !same.ok()) {
      // A rank of this daemon has left the cause of its failure.
      return theirs.state == Intent::State::kFailed && !roster_->ending().ok() ? roster_->ending()
                                                                               : same;
    }
  }
  if (heard.ok() || absent.empty() || heard == roster_->ending()) return heard;
  return {heard.code(), absl::StrCat("rank ", absl::StrJoin(absent, ", "),
                                     " did not take part: ", heard.message())};
}

absl::Status NcclCommunicator::Leave(const absl::Status& cause, Feeder feeder) {
  if (cause.ok()) return Gone("has left the group");
  const absl::Status gone = Gone(absl::StrCat("has failed: ", cause.message()));
  roster_->End(gone);
  Intents farewells;
  for (int peer = 0; peer < member_.size; ++peer) farewells[peer].state = Intent::State::kFailed;
  CallRoll(farewells, kFarewell, feeder).IgnoreError();
  return gone;
}

absl::Status NcclCommunicator::Move(const CollectiveKernel& kernel, const Task& task,
                                    CUstream stream) {
  if (kernel.kind == kExchange) {
    auto peer = kernel.peers.begin();
    for (const Strided& x : task.inputs) {
      if (const int to = *peer++; x.is_given())
        TD_RETURN_IF_ERROR(
            Check(nccl_.ncclSend(x.address(), BytesOf(x), ncclUint8, to, handle_, stream)));
    }
    for (const Strided& x : absl::MakeSpan(task.outputs).subspan(1)) {
      if (const int from = *peer++; x.is_given())
        TD_RETURN_IF_ERROR(
            Check(nccl_.ncclRecv(x.address(), BytesOf(x), ncclUint8, from, handle_, stream)));
    }
    return absl::OkStatus();
  }
  const Strided &input = task.inputs[0], &output = task.outputs[1];
  if (!input.is_given()) return absl::OkStatus();
  std::byte *from = input.address(), *to = output.address();
  if (kernel.kind == kBroadcast)
    return Check(
        nccl_.ncclBroadcast(from, to, BytesOf(input), ncclUint8, kernel.peers[0], handle_, stream));
  if (kernel.kind == kAllGather)
    return Check(nccl_.ncclAllGather(from, to, BytesOf(input), ncclUint8, handle_, stream));
  const auto reduce = kernel.kind == kAllReduce ? nccl_.ncclAllReduce : nccl_.ncclReduceScatter;
  return Check(reduce(from, to, output.layout.numel() * (IsComplex(output.dtype) ? 2 : 1),
                      TypeOf(output.dtype), OpOf(kernel.reduction, output.dtype), handle_, stream));
}

absl::Status NcclCommunicator::Complete(absl::FunctionRef<absl::Status()> calls,
                                        absl::Duration timeout, Feeder feeder) {
  const absl::Time deadline = absl::Now() + timeout;
  TD_RETURN_IF_ERROR(Check(nccl_.ncclGroupStart()));
  absl::Status made = calls();
  made.Update(Check(nccl_.ncclGroupEnd()));
  TD_RETURN_IF_ERROR(made);
  TD_RETURN_IF_ERROR(
      AwaitNccl(deadline, feeder));  // Until then, its kernels are not on the stream.
  return AwaitStream(deadline, feeder);
}

absl::Status NcclCommunicator::AwaitStream(absl::Time deadline, Feeder feeder) {
  TD_ASSIGN(const Gpu::Marker marker, gpu_.Mark(feeder.stream));
  return Poll([&] { return gpu_.HasPassed(marker); }, deadline, feeder);
}

absl::Status NcclCommunicator::AwaitNccl(absl::Time deadline, Feeder feeder) {
  auto is_ready = [this] {
    ncclResult_t state = ncclInProgress;
    nccl_.ncclCommGetAsyncError(handle_, &state);
    return state == ncclSuccess;
  };
  return Poll(is_ready, deadline, feeder);
}

absl::Status NcclCommunicator::Poll(absl::FunctionRef<absl::StatusOr<bool>()> is_done,
                                    absl::Time deadline, Feeder feeder) {
  const absl::Time start = absl::Now();
  for (absl::Time deserted = absl::InfiniteFuture();;) {
    TD_ASSIGN(const bool done, is_done());
    if (done) return absl::OkStatus();
    const absl::Time now = absl::Now();
    if (now - start < kSpin) continue;
    if (feeder.stopped) return Gone("was cancelled");
    absl::Status ending = roster_->ending();
    if (!ending.ok()) deserted = std::min(deserted, now);
    ncclResult_t state = ncclSuccess;
    TD_RETURN_IF_ERROR(Check(nccl_.ncclCommGetAsyncError(handle_, &state)));
    if (now > deserted + kGrace || (!ending.ok() && !Check(state).ok())) return ending;
    TD_RETURN_IF_ERROR(Check(state));
    if (now > deadline)
      return absl::DeadlineExceededError(
          absl::StrCat("the group's timeout of ", member_.timeout, " has passed"));
    absl::SleepFor(std::min((now - start) / 8, kLongestNap));
  }
}

absl::Status NcclCommunicator::Check(ncclResult_t result) const {
  if (result == ncclSuccess || result == ncclInProgress) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("NCCL: ", nccl_.ncclGetErrorString(result)));
}

absl::Status NcclCommunicator::Gone(std::string_view how) const {
  return absl::FailedPreconditionError(absl::StrCat("rank ", member_.rank, " ", how));
}

void NcclCommunicator::Abort() {
  gpu_.Enter();
  if (handle_ != nullptr) nccl_.ncclCommAbort(std::exchange(handle_, nullptr));
}

}  // namespace tensord::cuda
