#include "server/session.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "core/ops/batching.h"
#include "core/ops/creation.h"
#include "core/ops/transfer.h"
#include "server/wire.h"

namespace tensord::server {
namespace {

// Work may wait this long for the next batch, which may show that it need not be stored.
constexpr absl::Duration kPatience = absl::Milliseconds(3);
// Spelled out as a number, an element of any dtype takes about this much.
constexpr int64_t kReadableElementBytes = 8;
// With the reply that crosses it, this stays below the 4 MiB that gRPC clients accept.
constexpr size_t kFullMessageBytes = 2 << 20;

bool IsAwaited(const v1::Command& command) {
  return !command.has_call() || command.call().describe();
}

absl::StatusOr<DType> DefaultDTypeOf(const v1::Call& call) {
  if (call.default_dtype() == v1::DATA_TYPE_FLOAT64) return DType::kFloat64;
  if (call.default_dtype() == v1::DATA_TYPE_UNSPECIFIED ||
      call.default_dtype() == v1::DATA_TYPE_FLOAT32)
    return DType::kFloat32;
  return Invalid("the default dtype must be float32 or float64");
}

uint64_t ExpectedResults(const v1::Call& call) {
  return call.result() == 0 ? 0 : std::clamp<uint64_t>(call.result_count(), 1, kMaxResults);
}

}  // namespace

Session::Session(absl::Span<Device* const> devices, Options options)
    : handover_(options.handover),
      scheduler_(devices, options.fuses),
      context_{.scheduler = scheduler_,
               .generator = {.seed = static_cast<int64_t>(absl::BitGen()())}} {}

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
  if (!flusher_.joinable()) flusher_ = std::thread(&Session::FlushWhenDue, this);
  // A later time need not wake the thread, which looks again when the earlier one comes.
  if (std::exchange(flush_due_, absl::Now() + kPatience) == absl::InfiniteFuture())
    flush_changed_.Signal();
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

int Session::Run(const Commands& commands, int first, UsageSource daemon_usage, Replies& replies) {
  absl::MutexLock lock(mutex_);
  int next = first;
  for (size_t bytes = 0; next < commands.size() && bytes < kFullMessageBytes; ++next) {
    const v1::Command& command = commands[next];
    const int earlier = replies.size();
    if (absl::Status status = Step(command, daemon_usage, replies); !status.ok()) {
      if (!IsAwaited(command)) {
        Defer(command.call(), status);
        continue;
      }
      // This is the moment at which the client hears of the original failure, so it is not kept.
      if (command.has_call() && UsesPoisonedHandle(command.call())) {
        if (absl::Status late = scheduler_.TakeLateError(); !late.ok()) status = late;
      }
      ToWire(status, *replies.Add()->mutable_error());
    }
    if (replies.size() > earlier) {
      replies[earlier].set_tag(command.tag());
      bytes += replies[earlier].ByteSizeLong();
    }
  }
  FlushSoon();
  return next;
}

absl::Status Session::Execute(const Commands& commands, UsageSource daemon_usage,
                              Replies& replies) {
  absl::MutexLock lock(mutex_);
  size_t bytes = 0;
  for (int i = 0; i < commands.size(); ++i) {
    const int earlier = replies.size();
    absl::Status status =
        bytes < kFullMessageBytes
            ? Step(commands[i], daemon_usage, replies)
            : absl::ResourceExhaustedError("the replies fill a message; use Download or Session");
    if (!status.ok()) {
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

absl::Status Session::Upload(const v1::UploadHeader& header,
                             absl::FunctionRef<bool(std::string&)> next) {
  TD_ASSIGN(const DType dtype, FromWire(header.dtype()));
  if (header.result() == 0) return Invalid("an upload needs a handle for its result");
  std::optional<Uploader> uploader;
  {
    absl::MutexLock lock(mutex_);
    TD_RETURN_IF_ERROR(CheckFree(header.result(), 1));
    TD_ASSIGN(Device* const device, FindDevice(context_, header.device()));
    TD_ASSIGN(uploader, Uploader::Start(context_, *device, dtype,
                                        Dims(header.shape().begin(), header.shape().end())));
  }
  for (std::string piece; next(piece);) {
    absl::MutexLock lock(mutex_);
    TD_RETURN_IF_ERROR(scheduler_.health());
    TD_RETURN_IF_ERROR(uploader->Append(std::exchange(piece, {})));
  }
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(CheckFree(header.result(), 1));
  TD_ASSIGN(const Tensor tensor, uploader->Finish());
  Bind(header.result(), tensor);
  return absl::OkStatus();
}

absl::Status Session::Download(uint64_t handle, absl::FunctionRef<bool(std::string)> send) {
  Tensor tensor;
  {
    absl::MutexLock lock(mutex_);
    TD_ASSIGN(const Tensor found, Find(handle));
    // Unlike a graph, an alias may be dropped without the lock.
    tensor = found.Alias();
  }
  const int64_t size = SizeOf(tensor.dtype()), count = tensor.layout().numel();
  for (int64_t sent = 0; sent < count;) {
    absl::ReleasableMutexLock lock(mutex_);
    context_.origin = {"download"};
    TD_ASSIGN(std::string piece, ReadPiece({context_, tensor}, sent, kPieceBytes / size));
    lock.Release();
    sent += std::ssize(piece) / size;
    if (!send(std::move(piece))) return absl::CancelledError("the client stopped reading");
  }
  return absl::OkStatus();
}

void Session::ReportUsage(v1::Usage& usage) const {
  for (int i = 0; i < std::ssize(scheduler_.devices()); ++i) {
    const Account& account = scheduler_.account(*scheduler_.devices()[i]);
    v1::DeviceUsage& device = *usage.mutable_devices(i);
    device.set_live_bytes(account.live);
    device.set_peak_bytes(account.peak);
    usage.set_live_bytes(usage.live_bytes() + device.live_bytes());
  }
  usage.set_live_handles(handle_count_);
  usage.set_kernel_launches(scheduler_.kernel_launches());
  usage.set_fusion_plans(scheduler_.fusion_plans());
}

absl::Status Session::Step(const v1::Command& command, UsageSource daemon_usage, Replies& replies) {
  switch (command.kind_case()) {
    case v1::Command::kCall:
      // With nothing before it, a program's work has the same plan each time.
      command.call().op() == "call_program" ? scheduler_.Flush() : scheduler_.FlushIfFull();
      context_.origin = {"call", command.call().site()};
      return RunCall(command.call(), replies);
    case v1::Command::kRelease:
      if (handles_.erase(command.release()) == 0) {
        context_.programs.erase(command.release());
        drafts_.erase(command.release());
      }
      handle_count_.store(std::ssize(handles_), std::memory_order_relaxed);
      return absl::OkStatus();
    case v1::Command::kRead:
      return Read(command.read(), replies);
    case v1::Command::kShare:
      return Share(command.share(), replies);
    case v1::Command::kDefine:
      if (const absl::Status defined = Define(command.define()); !defined.ok()) {
        drafts_.erase(command.define().program());
        return Blame(defined, {"define"});
      }
      replies.Add();
      return absl::OkStatus();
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
      replies.Add();
      return absl::OkStatus();
    case v1::Command::kStats: {
      scheduler_.Flush();
      v1::Usage& usage = *replies.Add()->mutable_usage();
      daemon_usage(usage);
      ReportUsage(usage);
      return absl::OkStatus();
    }
    case v1::Command::KIND_NOT_SET:
      break;
  }
  return Invalid("a command is empty, or of a kind that this daemon does not know");
}

absl::Status Session::RunCall(const v1::Call& call, Replies& replies) {
  TD_ASSIGN(const Op* const op, FindOp(call.op()));
  context_.origin.op = op->name;
  auto refuse = [&](const absl::Status& error)
                    ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return Blame(error, context_.origin); };
  if (absl::Status free = CheckFree(call.result(), ExpectedResults(call)); !free.ok())
    return refuse(free);

  context_.grad_enabled = !call.no_grad();
  const absl::StatusOr<DType> default_dtype = DefaultDTypeOf(call);
  if (!default_dtype.ok()) return refuse(default_dtype.status());
  context_.default_dtype = *default_dtype;

  Arguments arguments(call.args_size());
  for (int i = 0; i < call.args_size(); ++i) {
    arguments[i].name = call.args(i).name();
    if (absl::Status decoded = Decode(call.args(i), arguments[i].value); !decoded.ok())
      return refuse(decoded);
  }
  TD_ASSIGN(const Results results, Call(context_, *op, arguments));

  if (call.result() != 0) {
    const uint64_t checked = ExpectedResults(call);
    if (results.size() > checked) {
      if (absl::Status free = CheckFree(call.result() + checked, results.size() - checked);
          !free.ok()) {
        return refuse(free);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]) {
        Bind(call.result() + i, results[i]);
      } else if (!call.describe()) {
        Bind(call.result() + i, refuse(absl::FailedPreconditionError("the result is None")));
      }
    }
  }
  if (call.describe()) {
    const Tensor* first = arguments.empty() ? nullptr : std::get_if<Tensor>(&arguments[0].value);
    v1::Results& described = *replies.Add()->mutable_results();
    for (const Tensor& result : results)
      Describe(result, first ? *first : Tensor(), *described.add_tensors());
  }
  return absl::OkStatus();
}

absl::Status Session::Read(const v1::Read& read, Replies& replies) {
  const absl::StatusOr<Tensor> found = Find(read.tensor());
  if (found.ok()) scheduler_.FlushFor(*found->storage());
  TD_RETURN_IF_ERROR(scheduler_.TakeLateError());
  TD_ASSIGN(const Tensor tensor, found);
  const int64_t limit = kPieceBytes / (read.raw() ? SizeOf(tensor.dtype()) : kReadableElementBytes);
  if (tensor.layout().numel() > limit) {
    if (read.describe_large()) {
      ToWire(tensor, "", read.raw(), *replies.Add()->mutable_tensor());
      return absl::OkStatus();
    }
    return absl::ResourceExhaustedError(
        absl::StrCat("read: shape ", Show(tensor.shape()), " has more than the ", limit,
                     " elements that fit in a reply; use Download"));
  }
  context_.origin = {"read"};
  TD_ASSIGN(std::string bytes, ReadPiece({context_, tensor}, 0, limit));
  ToWire(tensor, std::move(bytes), read.raw(), *replies.Add()->mutable_tensor());
  return absl::OkStatus();
}

absl::Status Session::Share(const v1::Share& share, Replies& replies) {
  if (handover_ == nullptr)
    return absl::FailedPreconditionError("memory is shared only over a Unix socket");
  const bool is_new = share.dtype() != v1::DATA_TYPE_UNSPECIFIED;
  Tensor tensor;
  if (is_new) {
    scheduler_.Flush();  // Earlier releases may be what makes room.
    TD_RETURN_IF_ERROR(CheckFree(share.tensor(), 1));
    TD_ASSIGN(const DType dtype, FromWire(share.dtype()));
    const Expr blank = Blank(context_, Dims(share.shape().begin(), share.shape().end()), dtype, {});
    TD_CHECK(blank);
    tensor = blank.tensor();
  } else {
    TD_RETURN_IF_ERROR(scheduler_.TakeLateError());
    TD_ASSIGN(tensor, Find(share.tensor()));
    TD_RETURN_IF_ERROR(CheckUnbatched(tensor));
    TD_RETURN_IF_ERROR(scheduler_.Quiesce(*tensor.storage()));
  }
  Storage& storage = *tensor.storage();
  if (!tensor.device().is_host() || storage.bytes() == 0)
    return Invalid("share: only a CPU tensor that has elements can be shared");
  v1::SharedMemory shared;
  shared.set_storage(storage.serial());
  shared.set_size(storage.bytes());
  if (!storage.adopted() || share.renew()) {
    TD_ASSIGN(const std::shared_ptr<MemoryFile> file, MemoryFile::TakeOver(storage));
    shared.set_ticket(handover_->Offer(file));
  }
  if (is_new) Bind(share.tensor(), tensor);
  *replies.Add()->mutable_shared() = std::move(shared);
  return absl::OkStatus();
}

absl::Status Session::Define(const v1::Define& define) {
  if (context_.programs.contains(define.program()))
    return absl::AlreadyExistsError(absl::StrCat("program ", define.program(), " exists"));
  TD_RETURN_IF_ERROR(CheckFree(define.program(), 1));
  std::unique_ptr<Routine>& draft = drafts_[define.program()];
  if (!draft) draft = std::make_unique<Routine>();
  for (const uint64_t input : define.inputs()) TD_RETURN_IF_ERROR(draft->AddInput(input));
  for (const v1::Command& command : define.commands()) {
    TD_ASSIGN(Routine::Step step, DecodeStep(command));
    TD_RETURN_IF_ERROR(draft->AddStep(std::move(step)));
  }
  if (define.more()) return absl::OkStatus();
  TD_RETURN_IF_ERROR(draft->Finish(define.outputs()));
  context_.programs[define.program()] = std::move(draft);
  drafts_.erase(define.program());
  return absl::OkStatus();
}

absl::StatusOr<Routine::Step> Session::DecodeStep(const v1::Command& command) {
  if (!command.has_call()) return Invalid("a program may hold only calls");
  const v1::Call& call = command.call();
  Routine::Step step = {.grad_enabled = !call.no_grad(), .site = call.site()};
  TD_ASSIGN(step.op, FindOp(call.op()));
  TD_ASSIGN(step.default_dtype, DefaultDTypeOf(call));
  for (const v1::Argument& argument : call.args()) {
    Routine::Operand& operand =
        step.operands.emplace_back(Routine::Operand{argument.name(), {}, argument.text()});
    if (argument.has_tensor()) {
      operand.value = Tensor();
      operand.names = {argument.tensor()};
    } else if (argument.has_tensors()) {
      operand.value = std::vector<Tensor>();
      operand.names.assign(argument.tensors().handles().begin(),
                           argument.tensors().handles().end());
    } else {
      TD_RETURN_IF_ERROR(Decode(argument, operand.value));
    }
  }
  for (uint64_t i = 0; i < ExpectedResults(call); ++i) step.results.push_back(call.result() + i);
  return step;
}

void Session::Defer(const v1::Call& call, const absl::Status& error) {
  const absl::Status blamed = Blame(error, context_.origin);
  const bool inherited = UsesPoisonedHandle(call);
  if (!inherited) scheduler_.ReportLate(blamed);
  // An op that waits for an operand meets that operand's failure itself.
  if (const auto op = FindOp(call.op());
      op.ok() && (*op)->in_place() && (inherited || SiteOf(blamed) != call.site())) {
    if (const auto target = Find(call.args(0).tensor()); target.ok())
      scheduler_.Poison(*target->storage(), blamed);
  }
  for (uint64_t i = 0; i < ExpectedResults(call); ++i) Bind(call.result() + i, blamed);
}

bool Session::UsesPoisonedHandle(const v1::Call& call) const {
  auto poisoned = [this](uint64_t handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto found = handles_.find(handle);
    return found != handles_.end() && !found->second.ok();
  };
  return std::ranges::any_of(call.args(), [&](const v1::Argument& argument) {
    return argument.has_tensor() ? poisoned(argument.tensor())
                                 : std::ranges::any_of(argument.tensors().handles(), poisoned);
  });
}

absl::Status Session::Decode(const v1::Argument& argument, Value& value) {
  switch (argument.value_case()) {
    case v1::Argument::kTensor: {
      TD_ASSIGN(value, Find(argument.tensor()));
      break;
    }
    case v1::Argument::kTensors: {
      auto& tensors = value.emplace<std::vector<Tensor>>();
      for (uint64_t handle : argument.tensors().handles()) {
        TD_ASSIGN(tensors.emplace_back(), Find(handle));
      }
      break;
    }
    case v1::Argument::kLiteral: {
      TD_ASSIGN(value, FromWire(context_, argument.literal()));
      break;
    }
    case v1::Argument::kDtype: {
      TD_ASSIGN(value, FromWire(argument.dtype()));
      break;
    }
    case v1::Argument::kFlag:
      value = Scalar(argument.flag());
      break;
    case v1::Argument::kInteger:
      value = Scalar(argument.integer());
      break;
    case v1::Argument::kReal:
      value = Scalar(argument.real());
      break;
    case v1::Argument::kComplex:
      value = Scalar(Complex<double>(argument.complex().real(), argument.complex().imag()));
      break;
    case v1::Argument::kIntegers:
      value = Dims(argument.integers().values().begin(), argument.integers().values().end());
      break;
    case v1::Argument::kText:
      value = std::string_view(argument.text());
      break;
    case v1::Argument::VALUE_NOT_SET:
      break;
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Session::Find(uint64_t handle) const {
  const auto found = handles_.find(handle);
  if (found != handles_.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("unknown handle ", handle, ": it was released, or never made in this session"));
}

absl::Status Session::CheckFree(uint64_t first, uint64_t count) const {
  for (uint64_t i = 0; i < count; ++i) {
    if (handles_.contains(first + i))
      return absl::AlreadyExistsError(absl::StrCat("handle ", first + i, " is in use"));
  }
  return absl::OkStatus();
}

void Session::Bind(uint64_t handle, const absl::StatusOr<Tensor>& tensor) {
  handles_.try_emplace(handle, tensor);
  handle_count_.store(std::ssize(handles_), std::memory_order_relaxed);
}

}  // namespace tensord::server
