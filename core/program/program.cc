#include "core/program/program.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/ops/copy/assign.h"

namespace tensord {
namespace {

// What a value takes while the program is built or runs.
constexpr int64_t kValueBytes = 64;

int64_t BytesOf(const Program::Step& step) {
  size_t bytes = 2 * sizeof(step);
  for (const Program::Operand& operand : step.operands) {
    bytes += sizeof(operand) + operand.name.size() + operand.text.size() + 8 * operand.names.size();
    if (const Dims* dims = std::get_if<Dims>(&operand.value)) bytes += 8 * dims->size();
    if (std::holds_alternative<Tensor>(operand.value) && operand.names.empty()) bytes += 1024;
  }
  return static_cast<int64_t>(bytes);
}

// Equal for steps that compute the same. None for a step with a literal tensor, which is not
// compared.
std::optional<std::string> KeyOf(const Program::Step& step) {
  std::string key = absl::StrCat(step.op->name, ",", step.grad_enabled, ",", step.default_dtype,
                                 ",", step.results.size());
  for (const Program::Operand& operand : step.operands) {
    if (std::holds_alternative<Tensor>(operand.value) && operand.names.empty()) return std::nullopt;
    absl::StrAppend(&key, ";", operand.name, operand.value.index(),
                    absl::StrJoin(operand.names, ","), operand.text.size(), ":", operand.text);
    std::visit(
        absl::Overload{[&](Scalar x) {
                         const auto z = x.As<Complex<double>>();
                         absl::StrAppend(&key, static_cast<int>(x.kind()), ",", x.As<int64_t>(),
                                         ",", std::bit_cast<uint64_t>(z.re), ",",
                                         std::bit_cast<uint64_t>(z.im));
                       },
                       [&](const Dims& dims) { key += Show(dims); },
                       [&](DType dtype) { absl::StrAppend(&key, dtype); }, [](const auto&) {}},
        operand.value);
  }
  return key;
}

}  // namespace

absl::Status Program::AddInput(uint64_t name) {
  if (!steps_.empty()) return Invalid("a program's inputs must come before its commands");
  ++inputs_;
  return Declare(name);
}

absl::Status Program::AddStep(Step step) {
  if (step.op->runs_program) return Invalid("a program cannot call another");
  TD_RETURN_IF_ERROR(Grow(steps_.size(), "commands", BytesOf(step)));
  for (Operand& operand : step.operands) {
    for (uint64_t& name : operand.names) TD_RETURN_IF_ERROR(Resolve(name));
  }
  for (uint64_t& name : step.results) TD_RETURN_IF_ERROR(Declare(name));
  steps_.push_back(std::move(step));
  return absl::OkStatus();
}

absl::Status Program::Finish(absl::Span<const uint64_t> outputs) {
  if (std::ssize(outputs) > kMaxResults)
    return Invalid("a program may have ", kMaxResults, " outputs");
  outputs_.assign(outputs.begin(), outputs.end());
  for (uint64_t& name : outputs_) TD_RETURN_IF_ERROR(Resolve(name));
  places_ = {};
  EliminateCommonSubexpressions();
  FindLastUses();
  return absl::OkStatus();
}

absl::Status Program::Grow(size_t count, std::string_view things, int64_t bytes) {
  if (count >= max_size_)
    return Exhausted("a program may have ", max_size_, " ", things, " (--max_program)");
  charge_.Set(charge_.bytes() + bytes);
  return scheduler_.CheckGrowth();
}

absl::Status Program::Declare(uint64_t& name) {
  TD_RETURN_IF_ERROR(Grow(values_, "values", kValueBytes));
  if (!places_.try_emplace(name, values_).second)
    return Invalid("the program has two values named ", name);
  name = values_++;
  return absl::OkStatus();
}

absl::Status Program::Resolve(uint64_t& name) const {
  const auto found = places_.find(name);
  if (found == places_.end())
    return Invalid("handle ", name, " is neither an input of the program nor an earlier result");
  name = found->second;
  return absl::OkStatus();
}

// Common subexpression elimination. A step reuses the results of an equal, earlier one if nothing
// with an effect lies between them, and neither's results can be changed. Any op may return a view
// of its first argument.
void Program::EliminateCommonSubexpressions() {
  // A backward pass frees its graph, which a second one must then not share.
  if (std::ranges::count_if(steps_, [](const Step& step) { return step.op->frees_graph; }) > 1)
    return;
  std::vector<bool> changed(values_);
  auto may_change = [&](const Step& step) {
    return std::ranges::any_of(step.results, [&](uint64_t r) { return changed[r]; });
  };
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const bool acts = step->op->in_place || step->op->has_effect;
    for (size_t i = 0; i < step->operands.size() && (acts || may_change(*step)); ++i) {
      if (i > 0 && !step->op->has_effect && step->operands[i].name.empty()) continue;
      for (const uint64_t place : step->operands[i].names) changed[place] = true;
    }
  }
  std::vector<uint64_t> replacement(values_);
  std::iota(replacement.begin(), replacement.end(), 0);
  absl::flat_hash_map<std::string, std::vector<uint64_t>> seen;
  std::erase_if(steps_, [&](Step& step) {
    for (Operand& operand : step.operands) {
      for (uint64_t& place : operand.names) place = replacement[place];
    }
    if (step.op->in_place || step.op->has_effect) {
      seen.clear();
      return false;
    }
    const std::optional<std::string> key = may_change(step) ? std::nullopt : KeyOf(step);
    if (!key) return false;
    const auto [earlier, is_new] = seen.try_emplace(*key, step.results);
    for (size_t i = 0; i < step.results.size(); ++i)
      replacement[step.results[i]] = earlier->second[i];
    return !is_new;
  });
  for (uint64_t& place : outputs_) place = replacement[place];
}

// Dropping each value at once is what lets fusion leave it out, and the allocator reuse its memory.
void Program::FindLastUses() {
  std::vector<bool> used_later(values_);
  for (const uint64_t place : outputs_) used_later[place] = true;
  dying_.resize(steps_.size());
  for (size_t s = steps_.size(); s-- > 0;) {
    auto note = [&](const std::vector<uint64_t>& places) {
      for (const uint64_t place : places) {
        if (!used_later[place]) dying_[s].push_back(place);
        used_later[place] = true;
      }
    };
    note(steps_[s].results);
    for (const Operand& operand : steps_[s].operands) note(operand.names);
  }
}

absl::StatusOr<std::vector<Tensor>> Program::Run(Context& context,
                                                 absl::Span<const Tensor> inputs) const {
  if (inputs.size() != inputs_)
    return WrongType("the program takes ", inputs_, " tensors, and ", inputs.size(), " were given");
  std::vector<Tensor> values(inputs.begin(), inputs.end());
  values.resize(values_);
  bool none = false;
  auto collect = [&](const std::vector<uint64_t>& places) {
    std::vector<Tensor> tensors;
    tensors.reserve(places.size());
    for (const uint64_t place : places) none |= !tensors.emplace_back(values[place]);
    return tensors;
  };
  auto fail = [&](const absl::Status& error) {
    context.scheduler.Flush();  // The tape knows of the earlier steps, so they cannot be withdrawn.
    return error;
  };
  const Override<bool> inside(context.in_program, true);
  const Override<Origin> origin(context.origin, context.origin);
  const Override<DType> dtype(context.default_dtype, context.default_dtype);
  for (size_t s = 0; s < steps_.size() && !none; ++s) {
    const Step& step = steps_[s];
    absl::InlinedVector<Argument, 6> arguments;
    for (const Operand& operand : step.operands) {
      Value& value = arguments.emplace_back(Argument{operand.name, operand.value}).value;
      if (std::holds_alternative<std::string_view>(value)) value = std::string_view(operand.text);
      if (std::holds_alternative<std::vector<Tensor>>(value)) value = collect(operand.names);
      if (Tensor* tensor = std::get_if<Tensor>(&value)) {
        // A literal is copied, so that no run can change it for the next.
        if (operand.names.empty() && step.op->name != "tensor") {
          const Expr copy = Clone({context, *tensor});
          if (!copy.ok()) return fail(copy.status());
          *tensor = copy.tensor();
        }
        if (!operand.names.empty()) none |= !(*tensor = values[operand.names[0]]);
      }
    }
    if (none) break;
    const Override<bool> mode(context.grad_enabled, step.grad_enabled);
    context.default_dtype = step.default_dtype;
    context.origin.site = step.site;
    absl::StatusOr<Results> results = Call(context, *step.op, arguments);
    if (!results.ok()) return fail(results.status());
    for (size_t r = 0; r < std::min(results->size(), step.results.size()); ++r)
      values[step.results[r]] = std::move((*results)[r]);
    for (const uint64_t place : dying_[s]) values[place] = {};
  }
  std::vector<Tensor> outputs = collect(outputs_);
  if (none) return fail(absl::FailedPreconditionError("the program uses a result that is None"));
  return outputs;
}

}  // namespace tensord
