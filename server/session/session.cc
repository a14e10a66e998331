#include "server/session/session.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "core/ops/table.h"

namespace tensord::server {
namespace {

// Pending work may wait this long for the next batch, whose releases may let fusion skip a store.
constexpr absl::Duration kFusionDelay = absl::Milliseconds(3);
// With the reply that crosses it, this stays below the 4 MiB that gRPC clients accept.
constexpr size_t kFullMessageBytes = 2 << 20;

bool IsAwaited(const v1::Command& command) {
  return !command.has_call() || command.call().describe();
}

// A long batch was parsed on another core. A command's parts follow it in their arena.
void Prefetch(const Commands& commands, int next) {
  constexpr int kLead = 8, kLineBytes = 64, kLines = 5;
  if (next + kLead >= commands.size()) return;
  const auto* ahead = reinterpret_cast<const char*>(&commands[next + kLead]);
  for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead + line * kLineBytes);
  __builtin_prefetch(&commands[next + kLead / 2].call().op());
}

absl::Status Succeed(Replies& replies) {
  replies.Add();
  return absl::OkStatus();
}

}  // namespace

Session::Session(SharedResources& shared, std::string user, std::shared_ptr<SpillFile> file)
    : shared_(shared),
      user_(std::move(user)),
      file_(std::move(file)),
      scheduler_(shared.devices, shared.fuses, shared.limits.session_bytes,
                 {&shared.spiller, user_, file_.get()}),
      handles_(scheduler_, shared.limits.handles),
      context_{.scheduler = scheduler_,
               .user = user_,
               .generator = {.seed = static_cast<int64_t>(absl::BitGen()())}},
      interpreter_(context_, handles_, shared.limits.program),
      transfers_(shared, user_, context_, handles_),
      residents_(shared.residents, user_, shared.IsAdmin(user_), context_, handles_),
      queue_charge_(scheduler_.overhead(), 0) {}

Session::~Session() {
  {
    absl::MutexLock lock(mutex_);
    ending_ = true;
    flush_changed_.Signal();
  }
  if (flusher_.joinable()) flusher_.join();
}

void Session::FlushSoon() {
  if (!scheduler_.IsWorthWaiting()) {
    flush_due_ = absl::InfiniteFuture();
    return scheduler_.Flush();
  }
  FlushAt(absl::Now() + kFusionDelay);
}

void Session::FlushAt(absl::Time due) {
  if (!flusher_.joinable()) flusher_ = std::thread(&Session::FlushWhenDue, this);
  // A later time need not wake the thread, which looks again when the earlier one comes.
  if (std::exchange(flush_due_, due) == absl::InfiniteFuture()) flush_changed_.Signal();
}

void Session::FlushWhenDue() {
  absl::MutexLock lock(mutex_);
  while (!ending_) {
    if (absl::Now() >= flush_due_) {
      flush_due_ = absl::InfiniteFuture();
      scheduler_.Flush();
    }
    flush_changed_.WaitWithDeadline(&mutex_, flush_due_);
  }
}

int Session::Run(const Commands& commands, int first, Replies& replies) {
  absl::MutexLock lock(mutex_);
  Rouse();
  is_in_batch_.store(true, std::memory_order_relaxed);
  int next = first;
  for (size_t bytes = 0; next < commands.size() && bytes < kFullMessageBytes && !IsPaused();
       ++next) {
    Prefetch(commands, next);
    const v1::Command& command = commands[next];
    const int earlier = replies.size();
    if (absl::Status status = Step(command, replies); !status.ok()) {
      ++shared_.counters.failed_commands;
      if (!IsAwaited(command)) {
        interpreter_.Defer(command.call(), status);
        continue;
      }
      // This is the moment at which the client hears of the original failure, so it is not kept.
      if (command.has_call() && interpreter_.UsesFailedResult(command.call())) {
        if (absl::Status late = scheduler_.TakeLateError(); !late.ok()) status = late;
      }
      ToWire(status, *replies.Add()->mutable_error());
    }
    if (replies.size() > earlier) {
      replies[earlier].set_tag(command.tag());
      bytes += replies[earlier].ByteSizeLong();
    }
  }
  shared_.counters.commands += next - first;
  FlushSoon();
  is_in_batch_.store(false, std::memory_order_relaxed);
  return next;
}

absl::Status Session::Execute(const Commands& commands, Replies& replies) {
  absl::MutexLock lock(mutex_);
  Rouse();
  size_t bytes = 0;
  for (int i = 0; i < commands.size(); ++i) {
    const int earlier = replies.size();
    absl::Status status =
        bytes < kFullMessageBytes
            ? Step(commands[i], replies)
            : absl::ResourceExhaustedError("the replies fill a message; use Download or Session");
    ++shared_.counters.commands;
    if (!status.ok()) {
      ++shared_.counters.failed_commands;
      scheduler_.Flush();
      return absl::Status(status.code(), absl::StrCat("command ", i, ": ", status.message()));
    }
    if (replies.size() > earlier) {
      replies[earlier].set_tag(commands[i].tag());
      bytes += replies[earlier].ByteSizeLong();
    }
  }
  TD_RETURN_IF_ERROR(scheduler_.Drain());
  return scheduler_.TakeLateError();
}

void Session::ReportUsage(v1::Usage& usage) const {
  for (int i = 0; i < std::ssize(scheduler_.devices()); ++i) {
    const Account& account = scheduler_.account(*scheduler_.devices()[i]);
    v1::DeviceUsage& device = *usage.mutable_devices(i);
    device.set_live_bytes(account.live());
    device.set_spilled_bytes(scheduler_.spilled_bytes(account.device()));
    device.set_peak_bytes(account.peak());
    device.set_quota_bytes(account.quota());
    usage.set_overhead_bytes(usage.overhead_bytes() + account.overhead());
    usage.set_live_bytes(usage.live_bytes() + device.live_bytes());
  }
  usage.set_live_handles(handles_.bound());
  usage.set_kernel_launches(scheduler_.kernel_launches());
  usage.set_fusion_plans(scheduler_.fusion_plans());
  usage.set_program_replays(scheduler_.replays());
}

absl::Status Session::Step(const v1::Command& command, Replies& replies) {
  queue_charge_.Set(queued_bytes_.load(std::memory_order_relaxed));
  switch (command.kind_case()) {
    case v1::Command::kCall:
      calls_.store(calls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      return interpreter_.Run(command.call(), replies);
    case v1::Command::kRelease:
      Release(command.release());
      return absl::OkStatus();
    case v1::Command::kRead:
      return transfers_.Read(command.read(), replies);
    case v1::Command::kShare:
      return transfers_.Share(command.share(), replies);
    case v1::Command::kStage:
      return transfers_.Stage(command.stage(), replies);
    case v1::Command::kPublish:
      TD_RETURN_IF_ERROR(Blame(residents_.Publish(command.publish()), {"publish"}));
      return Succeed(replies);
    case v1::Command::kLookup:
      return Blame(residents_.Lookup(command.lookup(), replies), {"lookup"});
    case v1::Command::kUnpublish:
      TD_RETURN_IF_ERROR(Blame(residents_.Unpublish(command.unpublish()), {"unpublish"}));
      return Succeed(replies);
    case v1::Command::kListPublished:
      residents_.List(command.list_published(), *replies.Add()->mutable_catalog());
      return absl::OkStatus();
    case v1::Command::kRecover:
      Recover();
      return Succeed(replies);
    case v1::Command::kDefine:
      TD_RETURN_IF_ERROR(Blame(interpreter_.Define(command.define()), {"define"}));
      return Succeed(replies);
    case v1::Command::kProfile: {
      v1::Timeline& timeline = *replies.Add()->mutable_timeline();
      if (const std::unique_ptr<Profiler> profiler = scheduler_.StopProfile())
        ToWire(*profiler, timeline);
      if (command.profile().on()) scheduler_.StartProfile();
      return absl::OkStatus();
    }
    case v1::Command::kSynchronize:
      TD_RETURN_IF_ERROR(scheduler_.Drain());
      TD_RETURN_IF_ERROR(scheduler_.TakeLateError());
      return Succeed(replies);
    case v1::Command::kStats: {
      scheduler_.Flush();
      if (const std::string& name = command.stats().reset_peak(); !name.empty()) {
        TD_ASSIGN(const Device* const device, FindDevice(context_, name));
        scheduler_.ResetPeak(*device);
      }
      v1::Usage& usage = *replies.Add()->mutable_usage();
      shared_.ReportUsage(usage);
      ReportUsage(usage);
      return absl::OkStatus();
    }
    case v1::Command::KIND_NOT_SET:
      break;
  }
  return Invalid("a command is empty, or of a kind that this daemon does not know");
}

void Session::Release(uint64_t handle) {
  if (handles_.Unbind(handle)) return;
  interpreter_.ReleaseProgram(handle);
  transfers_.AbandonUpload(handle);
}

absl::Status Session::Upload(const v1::UploadHeader& header,
                             absl::FunctionRef<bool(std::string&)> next) {
  const uint64_t handle = header.result();
  const bool is_staged = header.dtype() == v1::DATA_TYPE_UNSPECIFIED;
  if (!is_staged) {
    absl::MutexLock lock(mutex_);
    Rouse();
    TD_RETURN_IF_ERROR(transfers_.BeginUpload(header));
  }
  int64_t offset = std::min(header.offset(), kMaxElements);
  for (std::string piece; next(piece);) {
    const int64_t size = std::ssize(piece);
    absl::MutexLock lock(mutex_);
    Rouse();
    if (absl::Status taken = transfers_.Receive(handle, offset, std::exchange(piece, {}));
        !taken.ok()) {
      transfers_.AbandonUpload(handle);
      return taken;
    }
    offset += size;
  }
  if (is_staged && header.more()) return absl::OkStatus();
  absl::MutexLock lock(mutex_);
  absl::Status finished = transfers_.FinishUpload(handle);
  if (!is_staged) transfers_.AbandonUpload(handle);
  return finished;
}

absl::Status Session::Download(const v1::DownloadRequest& request,
                               absl::FunctionRef<bool(std::string)> send) {
  Tensor tensor;
  {
    absl::MutexLock lock(mutex_);
    Rouse();
    TD_ASSIGN(const Tensor found, handles_.Find(request.tensor()));
    // Unlike a graph, an alias may be dropped without the lock.
    tensor = found.Alias();
  }
  const int64_t size = SizeOf(tensor.dtype()), count = tensor.layout().numel();
  const int64_t offset = request.offset();
  if (offset < 0 || offset % size != 0 || offset / size > count)
    return Invalid("offset ", offset, " is not that of an element of the tensor");
  int64_t left = request.limit() > 0 ? request.limit() : INT64_MAX;
  for (int64_t sent = offset / size; sent < count && left > 0;) {
    absl::ReleasableMutexLock lock(mutex_);
    TD_ASSIGN(std::string piece,
              transfers_.DownloadPiece(tensor, sent, std::min(left, kPieceBytes)));
    lock.Release();
    sent += std::ssize(piece) / size;
    left -= std::ssize(piece);
    if (!send(std::move(piece))) return absl::CancelledError("the client stopped reading");
  }
  return absl::OkStatus();
}

}  // namespace tensord::server
