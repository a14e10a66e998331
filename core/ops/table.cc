#include "core/ops/table.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/autograd/tape.h"
#include "core/ops/copy/assign.h"
#include "core/ops/families.h"

namespace tensord {
namespace {

using Values = absl::InlinedVector<Value, 6>;

ExprsOr CallProgram(Context& context, int64_t id, const std::optional<Exprs>& inputs,
                    const std::optional<Dims>& numbers) {
  const auto found = context.programs.find(id);
  if (found == context.programs.end())
    return absl::NotFoundError(absl::StrCat("there is no program ", id, " in this session"));
  std::vector<Tensor> tensors;
  if (inputs) std::ranges::transform(*inputs, std::back_inserter(tensors), &Expr::tensor);
  TD_ASSIGN(tensors, found->second->Run(context, tensors, numbers.value_or(Dims())));
  Exprs outputs;
  for (const Tensor& tensor : tensors) outputs.emplace_back(context, tensor);
  return outputs;
}

void AddProgramOps(OpList& ops) {
  ops.Add("call_program(program, inputs=None, numbers=None) -> *", &CallProgram,
          "Runs a program that `define` has registered.")
      .RunsProgram();
}

struct Table {
  Table() {
    OpList list;
    for (auto add : {AddCreationOps,
                     AddRandomOps,
                     AddElementwiseOps,
                     AddTranscendentalOps,
                     AddSpecialOps,
                     AddComplexOps,
                     AddReductionOps,
                     AddStatisticsOps,
                     AddScanOps,
                     AddSortOps,
                     AddSetOps,
                     AddMatmulOps,
                     AddContractionOps,
                     AddViewOps,
                     AddSplitOps,
                     AddShapeOps,
                     AddIndexingOps,
                     AddSelectionOps,
                     AddAssignmentOps,
                     AddPlacementOps,
                     AddLayerOps,
                     AddActivationOps,
                     AddConvolutionOps,
                     AddResamplingOps,
                     AddNormalizationOps,
                     AddAttentionOps,
                     AddQuantizationOps,
                     AddRecurrentOps,
                     AddGridSampleOps,
                     AddDetectionOps,
                     AddLossOps,
                     AddCtcOps,
                     AddOptimizerOps,
                     AddFactorizationOps,
                     AddLinalgOps,
                     AddNormOps,
                     AddFftOps,
                     AddAutogradOps,
                     AddVmapOps,
                     AddProgramOps,
                     AddCollectiveOps,
                     AddAtenLayerOps,
                     AddAtenNormalizationOps,
                     AddAtenOptimizerOps,
                     AddAtenLinalgOps}) {
      add(list);
    }
    ops = list.Take();
    for (const Op& op : ops) by_name[op.name] = &op;
  }

  std::vector<Op> ops;
  absl::flat_hash_map<std::string_view, const Op*> by_name;
};

const Table& TheTable() {
  static const absl::NoDestructor<Table> table;
  return *table;
}

std::string_view Describe(Type type) {
  static constexpr std::array kNames = {"a tensor", "a list of tensors", "a tensor or a number",
                                        "a number", "an integer",        "a number",
                                        "a bool",   "an integer",        "a list of integers",
                                        "a string", "a dtype",           "a device"};
  return kNames[static_cast<int>(type)];
}

std::string_view Describe(const Value& value) {
  static constexpr std::array kNames = {
      "None",     "a tensor", "a list of tensors", "", "a list of integers",
      "a string", "a dtype",  "a device"};
  static constexpr std::array kNumbers = {"a bool", "an integer", "a float", "a complex number"};
  const Scalar* number = std::get_if<Scalar>(&value);
  return number != nullptr ? kNumbers[static_cast<int>(number->kind())] : kNames[value.index()];
}

bool IsNumberOf(const Value& value, Kind kind) {
  const Scalar* number = std::get_if<Scalar>(&value);
  return number != nullptr && number->kind() == kind;
}

// Whether `value` can serve as `type`. If so, it is left in the form that the op's function takes.
bool Coerce(Type type, Value& value) {
  switch (type) {
    case Type::kTensor:
      return std::holds_alternative<Tensor>(value);
    case Type::kTensors:
      if (const auto* one = std::get_if<Tensor>(&value)) value = std::vector{*one};
      // An empty list has no element to tell its type by.
      if (const auto* list = std::get_if<Dims>(&value); list && list->empty())
        value = std::vector<Tensor>{};
      return std::holds_alternative<std::vector<Tensor>>(value);
    case Type::kOperand:
      return std::holds_alternative<Tensor>(value) || std::holds_alternative<Scalar>(value);
    case Type::kScalar:
    case Type::kNumber:
      return std::holds_alternative<Scalar>(value);
    case Type::kFlag:
      return IsNumberOf(value, Kind::kBool);
    case Type::kPosition:
    case Type::kInteger:
      return IsNumberOf(value, Kind::kInteger);
    case Type::kIntegers:
      if (IsNumberOf(value, Kind::kInteger)) value = Dims{std::get<Scalar>(value).As<int64_t>()};
      return std::holds_alternative<Dims>(value);
    case Type::kText:
    case Type::kDevice:
      return std::holds_alternative<std::string_view>(value);
    case Type::kDType:
      return std::holds_alternative<DType>(value);
  }
  return false;
}

absl::Status Check(const Context& context, const Parameter& parameter, Value& value) {
  if (parameter.optional && value.index() == 0) return absl::OkStatus();
  if (!Coerce(parameter.type, value)) {
    return WrongType("argument '", parameter.name, "' must be ", Describe(parameter.type), ", not ",
                     Describe(value));
  }
  if (parameter.type == Type::kDevice) {
    TD_ASSIGN(value, FindDevice(context, std::get<std::string_view>(value)));
  }
  return absl::OkStatus();
}

absl::Status Bind(const Context& context, const Op& op, absl::Span<const Argument> arguments,
                  Values& values) {
  const std::vector<Parameter>& parameters = op.parameters;
  if (arguments.size() > parameters.size()) {
    return WrongType("takes at most ", parameters.size(), " arguments, and ", arguments.size(),
                     " were given");
  }
  absl::InlinedVector<const Value*, 8> given(parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view name = arguments[i].name;
    const size_t index =
        name.empty() ? i
                     : std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    if (index == parameters.size())
      return WrongType("there is no parameter '", name.substr(0, 80), "'");
    if (given[index] != nullptr)
      return WrongType("argument '", parameters[index].name, "' is given twice");
    given[index] = &arguments[i].value;
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (given[i] == nullptr && parameters[i].default_text.empty()) {
      return WrongType("argument '", parameters[i].name, "' is missing");
    }
    values.push_back(given[i] != nullptr ? *given[i] : parameters[i].default_value);
    TD_RETURN_IF_ERROR(Check(context, parameters[i], values.back()));
  }
  return absl::OkStatus();
}

template <typename Visit>
void ForEachTensor(const Values& values, Visit visit) {
  for (const Value& value : values) {
    if (const auto* one = std::get_if<Tensor>(&value)) visit(*one);
    if (const auto* list = std::get_if<std::vector<Tensor>>(&value))
      std::ranges::for_each(*list, visit);
  }
}

bool IsStorageOfAny(const Storage* storage, const Values& values) {
  bool found = false;
  ForEachTensor(values, [&](const Tensor& tensor) { found |= tensor.storage().get() == storage; });
  return found;
}

absl::Status JoinVmapDims(Context& context, const Values& values) {
  ForEachTensor(values, [&](const Tensor& tensor) {
    if (!tensor.vmap_dims().empty())
      context.vmap_dims = Joined(context.vmap_dims, tensor.vmap_dims());
  });
  absl::Status status;
  if (context.vmap_dims.empty()) return status;
  ForEachTensor(values, [&](const Tensor& tensor) {
    status.Update(
        CheckShape(WithVmapDims(tensor.layout(), tensor.dtype(), {}, context.vmap_dims).shape));
  });
  return status;
}

// Clients know of aliasing only between a result and the first argument. So a result that shares
// its storage with another argument or result is copied. One that is a view of a temporary may as
// well be its own base, on which in-place ops are cheaper.
absl::Status CopyAliasedResults(Context& context, const Values& values, Results& results) {
  const Tensor* first = values.empty() ? nullptr : std::get_if<Tensor>(values.data());
  absl::flat_hash_set<const Storage*> seen;
  for (Tensor& result : results) {
    if (!result || (first != nullptr && first->storage() == result.storage())) continue;
    const Storage* storage = result.storage().get();
    if (IsStorageOfAny(storage, values) || (results.size() > 1 && !seen.insert(storage).second)) {
      const Override<VmapDims> own(context.vmap_dims, result.vmap_dims());
      const Expr copy = Clone({context, result});
      TD_PROPAGATE(copy);
      result = copy.tensor();
    }
    result.history().base = {};
  }
  return absl::OkStatus();
}

absl::StatusOr<Results> Run(Context& context, const Op& op, const Values& values) {
  try {
    absl::StatusOr<Results> results = op.body(context, values);
    if (results.ok()) TD_RETURN_IF_ERROR(CopyAliasedResults(context, values, *results));
    return results;
  } catch (const Expr::Unchecked& unchecked) {
    return unchecked.error;
  }
}

}  // namespace

absl::Span<const Op> AllOps() { return TheTable().ops; }

absl::StatusOr<const Op*> FindOp(std::string_view name) {
  const auto found = TheTable().by_name.find(name);
  if (found != TheTable().by_name.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("unknown op '", name.substr(0, 80), "'; ListOps names them all"));
}

absl::StatusOr<Device*> FindDevice(const Context& context, std::string_view name) {
  const absl::Span<Device* const> devices = context.scheduler.devices();
  if (name.empty() || name == "cpu:0") return devices[0];
  for (Device* device : devices) {
    if (device->name() == name || (name == "cuda" && device->name() == "cuda:0")) return device;
  }
  return Invalid(
      "there is no device '", name.substr(0, 80), "'; this daemon has ",
      absl::StrJoin(devices, ", ", [](std::string* out, Device* d) { out->append(d->name()); }));
}

absl::StatusOr<Results> Call(Context& context, const Op& op, absl::Span<const Argument> arguments) {
  context.origin.op = op.name;
  Values values;
  if (absl::Status bound = Bind(context, op, arguments, values); !bound.ok())
    return Blame(bound, context.origin);

  const Override<VmapDims> vmap_dims(context.vmap_dims, {});
  if (absl::Status joined = JoinVmapDims(context, values); !joined.ok())
    return Blame(joined, context.origin);
  const uint64_t mark = context.scheduler.submitted();
  const Generator generator = context.generator;
  absl::StatusOr<Results> results = Run(context, op, values);
  if (!results.ok()) {
    context.scheduler.Withdraw(mark);
    context.generator = generator;
    return Blame(results.status(), context.origin);
  }
  return results;
}

}  // namespace tensord
