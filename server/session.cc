#include "server/session.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "server/wire.h"

namespace tensord::server {
namespace {

// Work may wait this long for the next batch, which may show that it need not be stored.
constexpr absl::Duration kPatience = absl::Milliseconds(3);
// With the reply that crosses it, this stays below the 4 MiB that gRPC clients accept.
constexpr size_t kFullMessageBytes = 2 << 20;

// What a handle takes, with its tensor and a storage of the least size.
constexpr int64_t kHandleBytes = 768;

bool IsAwaited(const v1::Command& command) {
  return !command.has_call() || command.call().describe();
}

// A long batch was parsed on another core. A command's parts follow it in their arena.
void Prefetch(const Session::Commands& commands, int next) {
  constexpr int kLead = 8, kLineBytes = 64, kLines = 5;
  if (next + kLead >= commands.size()) return;
  const auto* ahead = reinterpret_cast<const char*>(&commands[next + kLead]);
  for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead + line * kLineBytes);
  __builtin_prefetch(&commands[next + kLead / 2].call().op());
}

absl::Status Succeed(Session::Replies& replies) {
  replies.Add();
  return absl::OkStatus();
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

// Which argument is for the op's first parameter, or -1. Those with names may come in any order.
int FirstArgument(const Op& op, const v1::Call& call) {
  for (int i = 0; i < call.args_size() && !op.parameters.empty(); ++i) {
    const std::string& name = call.args(i).name();
    if (name.empty() ? i == 0 : name == op.parameters[0].name) return i;
  }
  return -1;
}

}  // namespace

void Commons::ReportUsage(v1::Usage& usage) const {
  int64_t live = 0, reserved = 0;
  for (Device* device : devices) {
    live += device->allocator().live_bytes();
    const int64_t held = device->allocator().reserved_bytes();
    usage.add_devices()->set_reserved_bytes(held);
    reserved += held;
  }
  usage.set_daemon_live_bytes(live);
  usage.set_daemon_reserved_bytes(reserved);
  usage.set_daemon_sessions(open_sessions);
}

Session::Session(Commons& commons, std::string user)
    : commons_(commons),
      user_(std::move(user)),
      scheduler_(commons.devices, commons.fuses, commons.limits.session_bytes),
      context_{.scheduler = scheduler_,
               .generator = {.seed = static_cast<int64_t>(absl::BitGen()())}},
      toll_(scheduler_.overhead(), 0) {}

Session::~Session() {
  {
    absl::MutexLock lock(mutex_);
    ending_ = true;
    flush_changed_.Signal();
  }
  if (flusher_.joinable()) flusher_.join();
  uploads_.clear();
  if (commons_.cache != nullptr) commons_.cache->NoteEnded(this);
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

int Session::Run(const Commands& commands, int first, Replies& replies) {
  absl::MutexLock lock(mutex_);
  int next = first;
  for (size_t bytes = 0; next < commands.size() && bytes < kFullMessageBytes; ++next) {
    Prefetch(commands, next);
    const v1::Command& command = commands[next];
    const int earlier = replies.size();
    if (absl::Status status = Step(command, replies); !status.ok()) {
      ++commons_.counters.failed_commands;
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
  commons_.counters.commands += next - first;
  FlushSoon();
  return next;
}

absl::Status Session::Execute(const Commands& commands, Replies& replies) {
  absl::MutexLock lock(mutex_);
  size_t bytes = 0;
  for (int i = 0; i < commands.size(); ++i) {
    const int earlier = replies.size();
    absl::Status status =
        bytes < kFullMessageBytes
            ? Step(commands[i], replies)
            : absl::ResourceExhaustedError("the replies fill a message; use Download or Session");
    ++commons_.counters.commands;
    if (!status.ok()) {
      ++commons_.counters.failed_commands;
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
    device.set_peak_bytes(account.peak());
    device.set_quota_bytes(account.quota());
    usage.set_overhead_bytes(usage.overhead_bytes() + account.overhead());
    usage.set_live_bytes(usage.live_bytes() + device.live_bytes());
  }
  usage.set_live_handles(handle_count_);
  usage.set_kernel_launches(scheduler_.kernel_launches());
  usage.set_fusion_plans(scheduler_.fusion_plans());
}

absl::Status Session::Step(const v1::Command& command, Replies& replies) {
  switch (command.kind_case()) {
    case v1::Command::kCall:
      // With nothing before it, a program's work has the same plan each time.
      command.call().op() == "call_program" ? scheduler_.Flush() : scheduler_.FlushIfFull();
      context_.origin = {"call", command.call().site()};
      calls_.store(calls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      return RunCall(command.call(), replies);
    case v1::Command::kRelease:
      Release(command.release());
      return absl::OkStatus();
    case v1::Command::kRead:
      return Read(command.read(), replies);
    case v1::Command::kShare:
      return Share(command.share(), replies);
    case v1::Command::kStage:
      return Stage(command.stage(), replies);
    case v1::Command::kPublish:
      TD_RETURN_IF_ERROR(Blame(Publish(command.publish()), {"publish"}));
      return Succeed(replies);
    case v1::Command::kLookup:
      return Blame(Lookup(command.lookup(), replies), {"lookup"});
    case v1::Command::kUnpublish:
      TD_RETURN_IF_ERROR(
          Blame(commons_.residents.Unpublish(user_, command.unpublish().name()), {"unpublish"}));
      return Succeed(replies);
    case v1::Command::kListPublished:
      ListPublished(command.list_published(), *replies.Add()->mutable_catalog());
      return absl::OkStatus();
    case v1::Command::kRecover:
      scheduler_.Recover();
      return Succeed(replies);
    case v1::Command::kDefine:
      if (const absl::Status defined = Define(command.define()); !defined.ok()) {
        drafts_.erase(command.define().program());
        return Blame(defined, {"define"});
      }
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
      v1::Usage& usage = *replies.Add()->mutable_usage();
      commons_.ReportUsage(usage);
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
    const int place = FirstArgument(*op, call);
    const Tensor* first = place < 0 ? nullptr : std::get_if<Tensor>(&arguments[place].value);
    v1::Results& described = *replies.Add()->mutable_results();
    for (const Tensor& result : results)
      Describe(result, first ? *first : Tensor(), *described.add_tensors());
  }
  return absl::OkStatus();
}

void Session::Release(uint64_t handle) {
  if (handles_.erase(handle) == 0) {
    context_.programs.erase(handle);
    drafts_.erase(handle);
    uploads_.erase(handle);
  }
  CountHandles();
}

absl::Status Session::Define(const v1::Define& define) {
  if (!drafts_.contains(define.program())) TD_RETURN_IF_ERROR(CheckFree(define.program(), 1));
  std::unique_ptr<Routine>& draft = drafts_[define.program()];
  if (!draft) draft = std::make_unique<Routine>(scheduler_, commons_.limits.program);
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
    const int first = FirstArgument(**op, call);
    if (const auto target = Find(first < 0 ? 0 : call.args(first).tensor()); target.ok())
      scheduler_.Poison(*target->storage(), blamed);
  }
  // Errors take room too. Past the limit the handles stay unknown, so using them still fails.
  for (uint64_t i = 0; i < ExpectedResults(call) && CountHandles() < commons_.limits.handles; ++i) {
    if (!IsTaken(call.result() + i)) Bind(call.result() + i, blamed);
  }
}

bool Session::UsesPoisonedHandle(const v1::Call& call) const {
  auto poisoned = [this](uint64_t handle) {
    mutex_.AssertHeld();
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

bool Session::IsTaken(uint64_t handle) const {
  return handles_.contains(handle) || context_.programs.contains(handle) ||
         drafts_.contains(handle) || uploads_.contains(handle);
}

absl::Status Session::CheckFree(uint64_t first, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) {
    if (IsTaken(first + i))
      return absl::AlreadyExistsError(absl::StrCat("handle ", first + i, " is in use"));
  }
  if (count == 0) return absl::OkStatus();
  if (const int64_t limit = commons_.limits.handles;
      CountHandles() + static_cast<int64_t>(count) > limit)
    return Exhausted("a session may hold ", limit, " tensors and programs (--max_handles)");
  return scheduler_.CheckGrowth();
}

void Session::Bind(uint64_t handle, const absl::StatusOr<Tensor>& tensor) {
  handles_.try_emplace(handle, tensor);
  CountHandles();
}

// Brings the figures that depend on the count up to date, too.
int64_t Session::CountHandles() {
  handle_count_.store(std::ssize(handles_), std::memory_order_relaxed);
  const auto count = static_cast<int64_t>(handles_.size() + context_.programs.size() +
                                          drafts_.size() + uploads_.size());
  toll_.Set(count * kHandleBytes + queued_bytes_.load(std::memory_order_relaxed));
  return count;
}

}  // namespace tensord::server
