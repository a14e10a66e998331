#include "core/ops/op.h"

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/autograd/tape.h"
#include "core/ops/copy/assign.h"

namespace tensord {
namespace op_internal {

Expr Param<Expr>::Get(Context& context, const Value& value) {
  const Scalar* number = std::get_if<Scalar>(&value);
  return {context, number != nullptr ? Tensor(*number) : std::get<Tensor>(value)};
}

std::vector<Expr> Param<std::vector<Expr>>::Get(Context& context, const Value& value) {
  std::vector<Expr> list;
  for (const Tensor& tensor : std::get<std::vector<Tensor>>(value))
    list.emplace_back(context, tensor);
  return list;
}

}  // namespace op_internal

absl::StatusOr<Results> Collect(const Expr& result) {
  TD_PROPAGATE(result);
  return absl::StatusOr<Results>(std::in_place, 1, result.tensor());
}

absl::StatusOr<Results> Collect(const ExprsOr& results) {
  TD_RETURN_IF_ERROR(results.status());
  Results tensors;
  for (const Expr& result : *results) {
    TD_PROPAGATE(result);
    tensors.push_back(result.tensor());
  }
  return tensors;
}

absl::StatusOr<Results> Collect(const absl::Status& status) {
  TD_RETURN_IF_ERROR(status);
  return Results{};
}

namespace {

using Halves = std::pair<std::string_view, std::string_view>;

Value ParseDefault(std::string_view text) {
  if (text == "True" || text == "False") return Scalar(text == "True");
  if (text.starts_with('\'')) return text.substr(1, text.size() - 2);
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Scalar(integer);
  if (double real = 0; absl::SimpleAtod(text, &real)) return Scalar(real);
  return {};
}

Parameter ParseParameter(std::string_view text, Type type, bool optional, bool keyword_only) {
  const auto [declaration, default_text] = Halves(absl::StrSplit(text, '='));
  const auto [name, annotation] = Halves(absl::StrSplit(declaration, ": "));
  if (annotation == "Operand") type = Type::kOperand;
  if (annotation == "Position") type = Type::kPosition;
  if (annotation == "Number") type = Type::kNumber;
  return {type, optional, name, default_text, ParseDefault(default_text), keyword_only};
}

}  // namespace

OpList& OpList::Declare(std::string_view signature, std::string_view summary,
                        std::initializer_list<std::pair<Type, bool>> types, Op::Body body,
                        bool variadic) {
  const auto [name, list] = Halves(absl::StrSplit(signature, absl::ByAnyChar("()")));
  Op op{std::string(name), std::string(summary), {}, std::move(body), variadic};
  op.results =
      absl::StrSplit(Halves(absl::StrSplit(signature, " -> ")).second, ", ", absl::SkipEmpty());
  bool keyword_only = false;
  const auto* type = types.begin();
  for (std::string_view text : absl::StrSplit(list, ", ", absl::SkipEmpty())) {
    if (text == "*") {
      keyword_only = true;
      continue;
    }
    if (type == types.end()) std::abort();  // The signature has more parameters than the function.
    op.parameters.push_back(ParseParameter(text, type->first, type->second, keyword_only));
    ++type;
  }
  if (type != types.end()) std::abort();  // It has fewer.
  ops_.push_back(std::move(op));
  return *this;
}

void OpList::AndInPlace() {
  Op op = ops_.back();
  op.summary = absl::StrCat("In-place `", op.name, "`.");
  op.name += '_';
  op.in_place = true;
  op.parameters[0].type = Type::kTensor;
  op.body = [plain = op.body](Context& context, absl::Span<const Value> values) {
    return Collect(Update({context, std::get<Tensor>(values[0])}, [&]() -> Expr {
      TD_ASSIGN(const Results results, plain(context, values));
      return {context, results[0]};
    }));
  };
  ops_.push_back(std::move(op));
}

OpList& OpList::OffTape() {
  Op& op = ops_.back();
  op.body = [plain = op.body](Context& context, absl::Span<const Value> values) {
    const Override<bool> off_tape(context.grad_enabled, false);
    return plain(context, values);
  };
  return *this;
}

OpList& OpList::MakesLeaf() {
  Op& op = ops_.back();
  op.has_effect = true;
  op.parameters.push_back(ParseParameter("requires_grad=False", Type::kFlag, false, true));
  op.body = [plain = op.body](Context& context, absl::Span<const Value> values) {
    absl::StatusOr<Results> results = plain(context, values);
    if (results.ok() && op_internal::Param<bool>::Get(context, values.back())) {
      if (absl::Status status = SetRequiresGrad(results->front(), true); !status.ok())
        results = status;
    }
    return results;
  };
  return *this;
}

}  // namespace tensord
