#include "server/session/interpreter.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/autograd/tape.h"

namespace tensord::server {
namespace {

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

// Which argument is for that parameter of the op, or -1. Those with names may come in any order.
int ArgumentFor(const Op& op, const v1::Call& call, int parameter) {
  for (int i = 0; i < call.args_size() && parameter < std::ssize(op.parameters); ++i) {
    const std::string& name = call.args(i).name();
    if (name.empty() ? i == parameter : name == op.parameters[parameter].name) return i;
  }
  return -1;
}

absl::StatusOr<std::optional<Region>> RegionOf(const v1::Layout& layout) {
  if (layout.dtype() == v1::DATA_TYPE_UNSPECIFIED) return std::nullopt;
  TD_ASSIGN(const DType dtype, FromWire(layout.dtype()));
  if (layout.shape_size() != layout.strides_size())
    return Invalid("a layout needs one stride for each size");
  return Region{dtype,
                {{layout.shape().begin(), layout.shape().end()},
                 {layout.strides().begin(), layout.strides().end()},
                 layout.offset()}};
}

// Most views are their handle's own, and this spares decoding them.
bool IsLaidOutAs(const Tensor& tensor, const v1::Layout& layout) {
  const Layout& own = tensor.layout();
  return layout.dtype() == ToWire(tensor.dtype()) && layout.offset() == own.offset &&
         std::ranges::equal(layout.shape(), own.shape) &&
         std::ranges::equal(layout.strides(), own.strides);
}

absl::Status DecodeOptions(const v1::Call& call, CallOptions& options) {
  for (const v1::Layout& layout : call.layouts()) {
    TD_ASSIGN(options.layouts.emplace_back(), RegionOf(layout));
  }
  if (call.has_random()) options.random_state = {call.random().seed(), call.random().offset()};
  return absl::OkStatus();
}

Role RoleOf(const v1::Argument& argument) {
  return v1::Role_IsValid(argument.role()) ? static_cast<Role>(argument.role()) : Role::kPlain;
}

std::vector<uint64_t> HandlesOf(const v1::Argument& argument) {
  std::vector<uint64_t> handles(argument.tensors().handles().begin(),
                                argument.tensors().handles().end());
  if (argument.has_tensor()) handles.push_back(argument.tensor());
  if (argument.has_view()) handles.push_back(argument.view().tensor());
  for (const v1::View& view : argument.views().views()) handles.push_back(view.tensor());
  return handles;
}

}  // namespace

absl::Status Interpreter::Run(const v1::Call& call, Replies& replies) {
  context_.origin = {"call", call.site()};
  TD_ASSIGN(const Op* const op, FindOp(call.op()));
  if (!op->runs_program) context_.scheduler.FlushIfFull();
  context_.origin.op = op->name;
  auto refuse = [&](const absl::Status& error) { return Blame(error, context_.origin); };
  if (absl::Status free = handles_.CheckFree(call.result(), ExpectedResults(call)); !free.ok())
    return refuse(free);

  context_.grad_enabled = !call.no_grad();
  context_.preserved_below = call.builds_result() ? 0 : context_.scheduler.next_serial();
  const absl::StatusOr<DType> default_dtype = DefaultDTypeOf(call);
  if (!default_dtype.ok()) return refuse(default_dtype.status());
  context_.default_dtype = *default_dtype;

  absl::InlinedVector<Argument, 6> arguments(call.args_size());
  for (int i = 0; i < call.args_size(); ++i) {
    arguments[i].name = call.args(i).name();
    arguments[i].role = RoleOf(call.args(i));
    if (absl::Status decoded = Decode(call.args(i), arguments[i].value); !decoded.ok())
      return refuse(decoded);
  }
  CallOptions options;
  if (absl::Status decoded = DecodeOptions(call, options); !decoded.ok()) return refuse(decoded);
  TD_ASSIGN(const Results results, Invoke(context_, *op, absl::MakeSpan(arguments), options));
  if (op->frees_graph) has_open_tape_.store(false, std::memory_order_relaxed);
  if (!results.empty() && results[0] && !IsLeaf(results[0]))
    has_open_tape_.store(true, std::memory_order_relaxed);

  if (call.result() != 0) {
    const uint64_t checked = ExpectedResults(call);
    if (results.size() > checked) {
      if (absl::Status free = handles_.CheckFree(call.result() + checked, results.size() - checked);
          !free.ok()) {
        return refuse(free);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]) {
        handles_.Bind(call.result() + i, results[i]);
      } else if (!call.describe()) {
        handles_.Bind(call.result() + i,
                      refuse(absl::FailedPreconditionError("the result is None")));
      }
    }
  }
  if (call.describe()) {
    const int place = ArgumentFor(*op, call, 0);
    const Tensor* first = place < 0 ? nullptr : std::get_if<Tensor>(&arguments[place].value);
    v1::Results& described = *replies.Add()->mutable_results();
    for (const Tensor& result : results)
      Describe(result, first ? *first : Tensor(), *described.add_tensors());
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Define(const v1::Define& define) {
  const uint64_t handle = define.program();
  auto found = definitions_.find(handle);
  if (found == definitions_.end() || !found->second.draft) {
    TD_RETURN_IF_ERROR(handles_.CheckFree(handle, 1));
    const Placeholders placeholders = {define.first_placeholder(), define.placeholders()};
    found =
        definitions_
            .try_emplace(handle, handles_, handle,
                         std::make_unique<Program>(context_.scheduler, max_program_, placeholders),
                         context_.scheduler.overhead())
            .first;
  }
  Definition& definition = found->second;
  definition.charge.Set(definition.charge.bytes() + int64_t{sizeof(std::string)} +
                        std::ssize(definition.source.emplace_back(define.SerializeAsString())));
  absl::Status extended = context_.scheduler.CheckGrowth();
  if (extended.ok()) extended = Extend(definition.draft, define);
  if (!extended.ok()) definitions_.erase(found);
  return extended;
}

void Interpreter::ReleaseProgram(uint64_t handle) {
  context_.programs.erase(handle);
  definitions_.erase(handle);
}

absl::Status Interpreter::SavePrograms(ImageWriter& writer) const {
  for (const auto& [handle, definition] : definitions_) {
    for (const std::string& part : definition.source) {
      image::Record record;
      record.set_define(part);
      TD_RETURN_IF_ERROR(writer.Add(std::move(record)));
    }
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Extend(std::unique_ptr<Program>& draft, const v1::Define& define) {
  for (const uint64_t input : define.inputs()) TD_RETURN_IF_ERROR(draft->AddInput(input));
  for (const v1::Command& command : define.commands()) {
    if (command.has_release()) continue;  // A program drops each value after its last use.
    TD_ASSIGN(Program::Step step, DecodeStep(command));
    TD_RETURN_IF_ERROR(draft->AddStep(std::move(step)));
  }
  if (define.more()) return absl::OkStatus();
  TD_RETURN_IF_ERROR(draft->Finish(define.outputs()));
  context_.programs[define.program()] = std::move(draft);
  return absl::OkStatus();
}

absl::StatusOr<Program::Step> Interpreter::DecodeStep(const v1::Command& command) {
  if (!command.has_call()) return Invalid("a program may hold only calls");
  const v1::Call& call = command.call();
  Program::Step step = {.grad_enabled = !call.no_grad(), .site = call.site()};
  TD_ASSIGN(step.op, FindOp(call.op()));
  TD_ASSIGN(step.default_dtype, DefaultDTypeOf(call));
  for (const v1::Argument& argument : call.args()) {
    Program::Operand& operand =
        step.operands.emplace_back(Program::Operand{.name = argument.name(),
                                                    .text = argument.text(),
                                                    .names = HandlesOf(argument),
                                                    .role = RoleOf(argument)});
    if (argument.has_tensor() || argument.has_view()) {
      operand.value = Tensor();
    } else if (argument.has_tensors() || argument.has_views()) {
      operand.value = std::vector<Tensor>();
    } else {
      TD_RETURN_IF_ERROR(Decode(argument, operand.value));
    }
    if (argument.has_view()) {
      TD_ASSIGN(operand.views.emplace_back(), RegionOf(argument.view().layout()));
    }
    for (const v1::View& view : argument.views().views()) {
      TD_ASSIGN(operand.views.emplace_back(), RegionOf(view.layout()));
    }
  }
  TD_RETURN_IF_ERROR(DecodeOptions(call, step.options));
  for (uint64_t i = 0; i < ExpectedResults(call); ++i) step.results.push_back(call.result() + i);
  return step;
}

void Interpreter::Defer(const v1::Call& call, const absl::Status& error) {
  const absl::Status blamed = Blame(error, context_.origin);
  if (!UsesFailedResult(call)) context_.scheduler.ReportLate(blamed);
  if (const auto op = FindOp(call.op()); op.ok() && (*op)->in_place) Spoil(**op, call, blamed);
  // Errors take room too. Without it the handles stay unknown, so using them still fails.
  for (uint64_t i = 0;
       i < ExpectedResults(call) && !handles_.IsFull() && context_.scheduler.CoverOverhead().ok();
       ++i) {
    if (!handles_.IsTaken(call.result() + i)) handles_.Bind(call.result() + i, blamed);
  }
}

// What becomes of the targets of a refused write.
void Interpreter::Spoil(const Op& op, const v1::Call& call, const absl::Status& error) {
  Scheduler& scheduler = context_.scheduler;
  const int first = ArgumentFor(op, call, 0);
  // An op that waits for an operand meets that operand's failure itself.
  const bool uses_failed = UsesFailedResult(call),
             is_inherited = uses_failed || SiteOf(error) != call.site();
  for (const uint64_t handle : first < 0 ? std::vector<uint64_t>() : HandlesOf(call.args(first))) {
    const absl::StatusOr<Tensor> target = handles_.Find(handle);
    if (!target.ok()) continue;
    Storage& storage = *target->storage();
    if (is_inherited && (call.builds_result() || storage.is_blank())) {
      scheduler.Poison(storage, error);
    } else if (uses_failed) {
      scheduler.ReportLate(error);  // Nothing else shows that the write was left out.
    }
  }
  const int group = op.is_collective ? ArgumentFor(op, call, 1) : -1;
  if (const auto found =
          group < 0 ? context_.groups.end() : context_.groups.find(call.args(group).integer());
      found != context_.groups.end()) {
    scheduler.Flush();
    scheduler.Signal(
        {.communicator = found->second, .kind = CollectiveKernel::Kind::kLeave, .cause = error});
  }
}

bool Interpreter::UsesFailedResult(const v1::Call& call) const {
  auto failed = [this](uint64_t handle) { return handles_.HoldsError(handle); };
  return std::ranges::any_of(call.args(), [&](const v1::Argument& argument) {
    return std::ranges::any_of(HandlesOf(argument), failed);
  });
}

absl::StatusOr<Tensor> Interpreter::Find(const v1::View& view) const {
  TD_ASSIGN(Tensor base, handles_.Find(view.tensor()));
  if (IsLaidOutAs(base, view.layout()) && !RequiresGrad(base) && base.vmap_dims().empty())
    return base;
  TD_ASSIGN(std::optional<Region> region, RegionOf(view.layout()));
  return ViewOfStorage(base, region ? *std::move(region) : base.region());
}

absl::Status Interpreter::Decode(const v1::Argument& argument, Value& value) {
  switch (argument.value_case()) {
    case v1::Argument::kTensor: {
      TD_ASSIGN(value, handles_.Find(argument.tensor()));
      break;
    }
    case v1::Argument::kTensors: {
      auto& tensors = value.emplace<std::vector<Tensor>>();
      for (uint64_t handle : argument.tensors().handles()) {
        TD_ASSIGN(tensors.emplace_back(), handles_.Find(handle));
      }
      break;
    }
    case v1::Argument::kView: {
      TD_ASSIGN(value, Find(argument.view()));
      break;
    }
    case v1::Argument::kViews: {
      auto& tensors = value.emplace<std::vector<Tensor>>();
      for (const v1::View& view : argument.views().views()) {
        TD_ASSIGN(tensors.emplace_back(), Find(view));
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

}  // namespace tensord::server
