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
#include "core/autograd/tape.h"
#include "core/ops/copy/assign.h"
#include "core/program/replay_key.h"
#include "core/runtime/recording.h"

namespace tensord {
namespace {

// What a value takes while the program is built or runs.
constexpr int64_t kValueBytes = 64;

int64_t BytesOf(const Program::Step& step) {
  auto of_regions = [](const auto& regions) {
    size_t total = 0;
    for (const std::optional<Region>& region : regions)
      total += sizeof(region) +
               (region ? 8 * (region->layout.shape.size() + region->layout.strides.size()) : 0);
    return total;
  };
  size_t bytes = 2 * sizeof(step) + of_regions(step.options.layouts);
  for (const Program::Operand& operand : step.operands) {
    bytes += sizeof(operand) + operand.name.size() + operand.text.size() + 8 * operand.names.size();
    bytes += of_regions(operand.views);
    if (const Dims* dims = std::get_if<Dims>(&operand.value)) bytes += 8 * dims->size();
    if (std::holds_alternative<Tensor>(operand.value) && operand.names.empty()) bytes += 1024;
  }
  return static_cast<int64_t>(bytes);
}

// Equal for steps that compute the same. None for a step with a literal tensor, a view, a role or a
// layout, which are not compared.
std::optional<std::string> KeyOf(const Program::Step& step) {
  if (!step.options.layouts.empty()) return std::nullopt;
  std::string key = absl::StrCat(step.op->name, ",", step.grad_enabled, ",", step.default_dtype,
                                 ",", step.results.size());
  for (const Program::Operand& operand : step.operands) {
    if (std::holds_alternative<Tensor>(operand.value) && operand.names.empty()) return std::nullopt;
    if (!operand.views.empty() || operand.role != Role::kPlain) return std::nullopt;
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

absl::Status UsesNone() {
  return absl::FailedPreconditionError("the program uses a result that is None");
}

absl::StatusOr<Value> ValueOf(Context& context, const Program::Step& step,
                              const Program::Operand& operand, const std::vector<Tensor>& values,
                              const Substitution& substitution) {
  auto named = [&](size_t i) -> absl::StatusOr<Tensor> {
    const Tensor& tensor = values[operand.names[i]];
    if (!tensor) return UsesNone();
    if (operand.views.empty()) return tensor;
    const std::optional<Region>& view = operand.views[i];
    return ViewOfStorage(tensor, view ? substitution.In(*view) : tensor.region());
  };
  if (std::holds_alternative<std::string_view>(operand.value))
    return std::string_view(operand.text);
  if (std::holds_alternative<std::vector<Tensor>>(operand.value)) {
    std::vector<Tensor> tensors(operand.names.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      TD_ASSIGN(tensors[i], named(i));
    }
    return tensors;
  }
  if (!operand.names.empty()) return named(0);
  const Tensor* literal = std::get_if<Tensor>(&operand.value);
  if (literal == nullptr) return substitution.In(operand.value);
  if (step.op->name == "tensor") return operand.value;
  // A literal is copied, so that no run can change it for the next.
  const Expr copy = Clone({context, *literal});
  TD_PROPAGATE(copy);
  return copy.tensor();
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
  FindWhatReplayNeeds();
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

void Program::FindWhatReplayNeeds() {
  for (const Step& step : steps_) {
    uses_state_ |= step.op->uses_state || step.options.random_state;
    may_use_tape_ |= step.grad_enabled;
    for (const Operand& operand : step.operands) {
      const Tensor* literal = std::get_if<Tensor>(&operand.value);
      if (literal != nullptr && *literal) literals_.push_back(*literal);
    }
  }
}

bool Program::MayReplay(absl::Span<const Tensor> inputs) const {
  return !uses_state_ && std::ranges::all_of(inputs, [&](const Tensor& input) {
    return input.vmap_dims().empty() && input.storage()->examples() == 1 &&
           !(may_use_tape_ && RequiresGrad(input));
  });
}

absl::StatusOr<std::vector<Tensor>> Program::Run(Context& context, absl::Span<const Tensor> inputs,
                                                 absl::Span<const int64_t> numbers) const {
  if (inputs.size() != inputs_)
    return WrongType("the program takes ", inputs_, " tensors, and ", inputs.size(), " were given");
  if (numbers.size() != placeholders_.count) {
    return WrongType("the program takes ", placeholders_.count, " numbers, and ", numbers.size(),
                     " were given");
  }
  // Starting with an empty window gives a program the same fusion plans on every call.
  scheduler_.Flush();
  if (!MayReplay(inputs)) return Interpret(context, inputs, numbers);

  std::vector<Tensor> given(inputs.begin(), inputs.end());
  given.insert(given.end(), literals_.begin(), literals_.end());
  const ReplayKey key(context, inputs, numbers);
  RecordingCache& cache = scheduler_.recordings();
  const auto known = cache.Find(this, key.bytes());
  if (known && *known) {
    if (auto outputs = scheduler_.Replay(*known, given)) return *std::move(outputs);
  }
  if (known || !cache.Recurs(this, key.bytes())) return Interpret(context, inputs, numbers);

  Recorder recorder(given);
  const uint64_t flushes = scheduler_.flushes();
  const int64_t drawn = context.generator.drawn;
  TD_ASSIGN(std::vector<Tensor> outputs, Interpret(context, inputs, numbers));
  // A replay would not wait for a value, draw random numbers, or add to the tape.
  if (scheduler_.flushes() != flushes || context.generator.drawn != drawn ||
      std::ranges::any_of(outputs, RequiresGrad) || !MayReplay(inputs)) {
    cache.Keep(this, key.bytes(), nullptr);
  } else if (scheduler_.IsWorthRecording()) {
    cache.Keep(this, key.bytes(), scheduler_.Record(std::move(recorder), outputs));
  }
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> Program::Interpret(Context& context,
                                                       absl::Span<const Tensor> inputs,
                                                       absl::Span<const int64_t> numbers) const {
  const Substitution substitution(placeholders_.first, numbers);
  std::vector<Tensor> values(inputs.begin(), inputs.end());
  values.resize(values_);
  auto fail = [&](const absl::Status& error) {
    context.scheduler.Flush();  // The tape knows of the earlier steps, so they cannot be withdrawn.
    return error;
  };

  const Override<bool> inside(context.in_program, true);
  const Override<Origin> origin(context.origin, context.origin);
  const Override<DType> dtype(context.default_dtype, context.default_dtype);
  for (size_t s = 0; s < steps_.size(); ++s) {
    const Step& step = steps_[s];
    absl::InlinedVector<Argument, 6> arguments;
    for (const Operand& operand : step.operands) {
      absl::StatusOr<Value> value = ValueOf(context, step, operand, values, substitution);
      if (!value.ok()) return fail(value.status());
      arguments.push_back({operand.name, *std::move(value), operand.role});
    }
    const Override<bool> mode(context.grad_enabled, step.grad_enabled);
    context.default_dtype = step.default_dtype;
    context.origin.site = step.site;
    std::optional<CallOptions> filled;
    if (!numbers.empty()) filled = substitution.In(step.options);
    absl::StatusOr<Results> results =
        Invoke(context, *step.op, absl::MakeSpan(arguments), filled ? *filled : step.options);
    if (!results.ok()) return fail(results.status());
    for (size_t r = 0; r < std::min(results->size(), step.results.size()); ++r)
      values[step.results[r]] = std::move((*results)[r]);
    for (const uint64_t place : dying_[s]) values[place] = {};
  }
  std::vector<Tensor> outputs;
  for (const uint64_t place : outputs_) {
    if (!outputs.emplace_back(values[place])) return fail(UsesNone());
  }
  return outputs;
}

}  // namespace tensord
