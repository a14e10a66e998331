#include "server/session/interpreter.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"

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

// Which argument is for the op's first parameter, or -1. Those with names may come in any order.
int FirstArgument(const Op& op, const v1::Call& call) {
  for (int i = 0; i < call.args_size() && !op.parameters.empty(); ++i) {
    const std::string& name = call.args(i).name();
    if (name.empty() ? i == 0 : name == op.parameters[0].name) return i;
  }
  return -1;
}

}  // namespace

absl::Status Interpreter::Run(const v1::Call& call, Replies& replies) {
  context_.origin = {"call", call.site()};
  TD_ASSIGN(const Op* const op, FindOp(call.op()));
  // Starting with an empty window gives a program the same fusion plans on every call.
  op->runs_program ? context_.scheduler.Flush() : context_.scheduler.FlushIfFull();
  context_.origin.op = op->name;
  auto refuse = [&](const absl::Status& error) { return Blame(error, context_.origin); };
  if (absl::Status free = handles_.CheckFree(call.result(), ExpectedResults(call)); !free.ok())
    return refuse(free);

  context_.grad_enabled = !call.no_grad();
  const absl::StatusOr<DType> default_dtype = DefaultDTypeOf(call);
  if (!default_dtype.ok()) return refuse(default_dtype.status());
  context_.default_dtype = *default_dtype;

  absl::InlinedVector<Argument, 6> arguments(call.args_size());
  for (int i = 0; i < call.args_size(); ++i) {
    arguments[i].name = call.args(i).name();
    if (absl::Status decoded = Decode(call.args(i), arguments[i].value); !decoded.ok())
      return refuse(decoded);
  }
  TD_ASSIGN(const Results results, Call(context_, *op, arguments));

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
    const int place = FirstArgument(*op, call);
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
    found = definitions_
                .try_emplace(handle, handles_, handle,
                             std::make_unique<Program>(context_.scheduler, max_program_))
                .first;
  }
  absl::Status extended = Extend(found->second.draft, define);
  if (!extended.ok()) definitions_.erase(found);
  return extended;
}

void Interpreter::ReleaseProgram(uint64_t handle) {
  context_.programs.erase(handle);
  definitions_.erase(handle);
}

absl::Status Interpreter::Extend(std::unique_ptr<Program>& draft, const v1::Define& define) {
  for (const uint64_t input : define.inputs()) TD_RETURN_IF_ERROR(draft->AddInput(input));
  for (const v1::Command& command : define.commands()) {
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
        step.operands.emplace_back(Program::Operand{argument.name(), {}, argument.text()});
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

void Interpreter::Defer(const v1::Call& call, const absl::Status& error) {
  const absl::Status blamed = Blame(error, context_.origin);
  const bool inherited = UsesFailedResult(call);
  if (!inherited) context_.scheduler.ReportLate(blamed);
  // An op that waits for an operand meets that operand's failure itself.
  if (const auto op = FindOp(call.op());
      op.ok() && (*op)->in_place && (inherited || SiteOf(blamed) != call.site())) {
    const int first = FirstArgument(**op, call);
    if (const auto target = handles_.Find(first < 0 ? 0 : call.args(first).tensor()); target.ok())
      context_.scheduler.Poison(*target->storage(), blamed);
  }
  // Errors take room too. Past the limit the handles stay unknown, so using them still fails.
  for (uint64_t i = 0; i < ExpectedResults(call) && !handles_.IsFull(); ++i) {
    if (!handles_.IsTaken(call.result() + i)) handles_.Bind(call.result() + i, blamed);
  }
}

bool Interpreter::UsesFailedResult(const v1::Call& call) const {
  auto failed = [this](uint64_t handle) { return handles_.HoldsError(handle); };
  return std::ranges::any_of(call.args(), [&](const v1::Argument& argument) {
    return argument.has_tensor() ? failed(argument.tensor())
                                 : std::ranges::any_of(argument.tensors().handles(), failed);
  });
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
