#include "tests/fuzz/command_generator.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>

#include "core/ops/table.h"
#include "server/session/wire.h"

namespace tensord::fuzz {
namespace {

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr int kPlaceholders = 3;

constexpr std::array<int64_t, 10> kSmall = {1, 0, 2, -1, 1, 0, 3, -2, 4, 3};
constexpr std::array<int64_t, 14> kExtreme = {
    17,        64,           65,        300,       -300,      5000, 1 << 20,
    1LL << 31, -(1LL << 31), 1LL << 32, 1LL << 57, 1LL << 62, kMax, kMin};
constexpr std::array<double, 12> kReals = {
    0.5,   1,    0,      -1.5,      2,          0.1,
    1e-30, 1e30, -1e300, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};
constexpr std::array<int64_t, 8> kSizes = {3, 3, 3, 2, 1, 4, 3, 0};
constexpr std::array kNames = {"a", "b", "../c", ""};
constexpr std::array kTexts = {
    "mean",      "sum",       "none",   "prod",        "amax",       "amin",    "add",
    "batchmean", "floor",     "trunc",  "tanh",        "constant",   "reflect", "replicate",
    "circular",  "nearest",   "linear", "bilinear",    "bicubic",    "higher",  "lower",
    "midpoint",  "left",      "right",  "ortho",       "forward",    "fro",     "nuc",
    "complete",  "reduced",   "r",      "U",           "L",          "same",    "valid",
    "high",      "ij,jk->ik", "ii",     "...i,i->...", "bij,bjk",    ",",       "->",
    "...",       "",          "zeros",  "border",      "reflection", "cubic",   "lanczos"};

const std::vector<v1::Op>& Ops() {
  static const auto* const ops = [] {
    auto* all = new std::vector<v1::Op>;
    for (const Op& op : AllOps()) server::ToWire(op, all->emplace_back());
    return all;
  }();
  return *ops;
}

}  // namespace

v1::Command CommandGenerator::Next() {
  if (repeats_ > 0) {
    --repeats_;
    repeated_.mutable_call()->set_result(NewHandle());
    return repeated_;
  }
  v1::Command command;
  auto call = [&](const char* op) -> v1::Call& {
    command.mutable_call()->set_op(op);
    command.mutable_call()->set_result(NewHandle());
    command.mutable_call()->set_describe(true);
    return *command.mutable_call();
  };
  switch (tensors_.empty() ? 0 : input_.Below(64)) {
    case 0 ... 5:
      WriteLiteral(*call("tensor").add_args()->mutable_literal());
      command.mutable_call()->add_args()->set_flag(input_.OneIn(3));
      break;
    case 6 ... 7:
      call("sum").add_args()->set_tensor(AnyHandle());
      break;
    case 8 ... 9:
      call("backward").add_args()->set_tensor(AnyHandle());
      break;
    case 10 ... 12:
      command.set_release(input_.OneIn(8) ? input_.Among(programs_) : AnyHandle());
      std::erase(tensors_, command.release());
      break;
    case 13:
      command.mutable_read()->set_tensor(AnyHandle());
      command.mutable_read()->set_raw(input_.OneIn(2));
      break;
    case 14:
      command.mutable_synchronize();
      break;
    case 15:
      WriteProgram(*command.mutable_define());
      break;
    case 16:
      WriteProgramCall(call("call_program"));
      // The second such call is recorded, and later ones are replayed.
      repeated_ = command;
      repeats_ = input_.Below(4);
      break;
    case 17:
      command.mutable_publish()->set_name(input_.Among(kNames));
      for (int i = input_.Below(3); i >= 0; --i) {
        command.mutable_publish()->add_tensors(AnyHandle());
        if (input_.OneIn(2)) command.mutable_publish()->add_keys(input_.Among(kNames));
      }
      break;
    case 18:
      command.mutable_lookup()->set_name(input_.Among(kNames));
      command.mutable_lookup()->set_result(NewHandle());
      break;
    case 19:
      command.mutable_stage()->set_result(tensors_.emplace_back(NewHandle()));
      command.mutable_stage()->set_dtype(DataType());
      WriteShape(*command.mutable_stage()->mutable_shape());
      break;
    case 20:
      if (input_.OneIn(2)) command.mutable_profile()->set_on(input_.OneIn(2));
      if (input_.OneIn(2)) command.mutable_unpublish()->set_name(input_.Among(kNames));
      if (input_.OneIn(4)) command.mutable_list_published();
      if (input_.OneIn(4)) command.mutable_stats();
      break;
    default:
      WriteCall(*command.mutable_call());
      command.mutable_call()->set_describe(!input_.OneIn(8));
      if (!command.call().describe()) tensors_.push_back(command.call().result());
  }
  return command;
}

void CommandGenerator::Learn(const v1::Reply& reply) {
  const int count = reply.results().tensors_size() + reply.found().tensors_size();
  for (int i = 0; i < std::min(count, 4); ++i) tensors_.push_back((handles_ << 16) + i);
}

// Recent ones are the likeliest, which makes for deep graphs.
uint64_t CommandGenerator::AnyHandle() {
  if (tensors_.empty() || input_.OneIn(128)) return Integer();
  const size_t among = input_.OneIn(3) ? tensors_.size() : std::min<size_t>(tensors_.size(), 3);
  return tensors_.rbegin()[input_.Below(among)];
}

int64_t CommandGenerator::Integer() {
  return input_.OneIn(12) ? input_.Among(kExtreme) : input_.Among(kSmall);
}

double CommandGenerator::Real() {
  return input_.OneIn(4) ? input_.Among(kReals) : static_cast<double>(input_.Below(32) - 12) / 4;
}

v1::DataType CommandGenerator::DataType() {
  if (input_.OneIn(2)) return static_cast<v1::DataType>(input_.Below(v1::DataType_ARRAYSIZE + 1));
  return input_.OneIn(4) ? v1::DATA_TYPE_INT64 : v1::DATA_TYPE_FLOAT32;
}

template <typename List>
void CommandGenerator::WriteShape(List& shape) {
  for (int rank = input_.Among(std::array{2, 2, 1, 1, 0, 3, 4, 5}); rank > 0; --rank)
    shape.Add(input_.OneIn(32) ? Integer() : input_.Among(kSizes));
}

void CommandGenerator::WriteLiteral(v1::Literal& literal) {
  literal.set_dtype(DataType());
  WriteShape(*literal.mutable_shape());
  uint64_t count =
      literal.dtype() == v1::DATA_TYPE_COMPLEX64 || literal.dtype() == v1::DATA_TYPE_COMPLEX128 ? 2
                                                                                                : 1;
  for (const int64_t size : literal.shape()) count *= size;
  count = std::min<uint64_t>(count, 8192);
  if (input_.OneIn(16)) return literal.set_data(input_.Bytes(count));
  const std::array<double, 5> reals = {Real(), Real(), Real(), Real(), Real()};
  const std::array<int64_t, 2> integers = {Integer(), Integer()};
  for (uint64_t i = 0; i < count; ++i) {
    if (literal.dtype() < v1::DATA_TYPE_FLOAT16) {
      literal.add_integers(integers[i % integers.size()]);
    } else {
      literal.add_values(reals[i % reals.size()]);
    }
  }
}

void CommandGenerator::WriteLayout(v1::Layout& layout) {
  layout.set_dtype(DataType());
  WriteShape(*layout.mutable_shape());
  uint64_t dense = 1;
  for (const int64_t size : layout.shape()) {
    if (!input_.OneIn(64)) layout.add_strides(input_.OneIn(4) ? Integer() : dense);
    dense *= size;
  }
  if (input_.OneIn(4)) layout.set_offset(Integer());
}

void CommandGenerator::WriteView(v1::View& view) {
  view.set_tensor(AnyHandle());
  if (input_.OneIn(2)) WriteLayout(*view.mutable_layout());
}

void CommandGenerator::WriteNumber(v1::Argument& argument) {
  if (input_.OneIn(2)) return argument.set_integer(Integer());
  if (input_.OneIn(8)) return argument.set_flag(input_.OneIn(2));
  if (input_.OneIn(8)) return argument.mutable_complex()->set_imag(Real());
  argument.set_real(Real());
}

void CommandGenerator::WriteArgument(v1::ParameterType type, v1::Argument& argument) {
  switch (input_.OneIn(128) ? input_.Below(v1::ParameterType_ARRAYSIZE) : type) {
    case v1::PARAMETER_TYPE_OPERAND:
      if (input_.OneIn(3)) return WriteNumber(argument);
      [[fallthrough]];
    case v1::PARAMETER_TYPE_TENSOR:
      if (input_.OneIn(5)) return WriteLiteral(*argument.mutable_literal());
      if (input_.OneIn(8)) return WriteView(*argument.mutable_view());
      return argument.set_tensor(AnyHandle());
    case v1::PARAMETER_TYPE_TENSORS:
      if (input_.OneIn(8)) return WriteView(*argument.mutable_views()->add_views());
      argument.mutable_tensors();
      for (int i = input_.Among(std::array{1, 2, 2, 3, 0}); i > 0; --i)
        argument.mutable_tensors()->add_handles(AnyHandle());
      return;
    case v1::PARAMETER_TYPE_SCALAR:
    case v1::PARAMETER_TYPE_NUMBER:
      return WriteNumber(argument);
    case v1::PARAMETER_TYPE_POSITION:
    case v1::PARAMETER_TYPE_INTEGER:
      return argument.set_integer(Integer());
    case v1::PARAMETER_TYPE_FLAG:
      return argument.set_flag(input_.OneIn(2));
    case v1::PARAMETER_TYPE_INTEGERS:
      if (input_.OneIn(3)) return WriteShape(*argument.mutable_integers()->mutable_values());
      argument.mutable_integers();
      for (int i = input_.Among(std::array{1, 2, 1, 2, 3, 4, 0}); i > 0; --i)
        argument.mutable_integers()->add_values(Integer());
      return;
    case v1::PARAMETER_TYPE_TEXT:
      argument.set_text(input_.Among(kTexts));
      if (input_.OneIn(8)) input_.Edit(*argument.mutable_text(), kTexts);
      return;
    case v1::PARAMETER_TYPE_DTYPE:
      return argument.set_dtype(DataType());
    case v1::PARAMETER_TYPE_DEVICE:
      argument.set_text("cpu");
      if (input_.OneIn(8))
        input_.Edit(*argument.mutable_text(), std::array{"cuda", ":", "0", "-1"});
      return;
    default:
      return;
  }
}

void CommandGenerator::WriteCall(v1::Call& call) {
  const v1::Op& op = Ops()[input_.Below(Ops().size())];
  call.set_op(op.name());
  call.set_result(NewHandle());
  call.set_no_grad(input_.OneIn(8));
  if (input_.OneIn(32)) call.set_result_count(Integer());
  if (input_.OneIn(16)) call.set_default_dtype(v1::DATA_TYPE_FLOAT64);
  for (const v1::Parameter& parameter : op.parameters()) {
    if (!parameter.default_value().empty() && !input_.OneIn(3)) continue;
    v1::Argument& argument = *call.add_args();
    if (call.args_size() > 1 || !parameter.default_value().empty())
      argument.set_name(parameter.name());
    WriteArgument(parameter.type(), argument);
  }
  while (input_.OneIn(8)) WriteLayout(*call.add_layouts());
  if (input_.OneIn(16)) call.mutable_random()->set_offset(Integer());
  if (call.args_size() == 0 || !input_.OneIn(8)) return;
  call.mutable_args(input_.Below(call.args_size()))->set_role(v1::ROLE_DIFFERENTIATED);
  v1::Argument& cotangent = *call.add_args();
  WriteArgument(v1::PARAMETER_TYPE_TENSOR, cotangent);
  cotangent.set_role(v1::ROLE_COTANGENT);
}

void CommandGenerator::WriteProgram(v1::Define& define) {
  const std::vector<uint64_t> outer = std::exchange(tensors_, {1, 2});
  define.set_program(programs_.emplace_back(NewHandle()));
  define.mutable_inputs()->Assign(tensors_.begin(), tensors_.end());
  for (int i = input_.Below(5); i > 0; --i) {
    v1::Call& call = *define.add_commands()->mutable_call();
    input_.OneIn(8) ? WriteProgramCall(call) : WriteCall(call);
    tensors_.push_back(call.result());
  }
  define.add_outputs(AnyHandle());
  define.set_more(input_.OneIn(16));
  // Small sizes, strides and dimensions then become placeholders.
  if (input_.OneIn(3)) {
    define.set_placeholders(kPlaceholders);
    define.set_first_placeholder(input_.OneIn(8) ? kMax : 2);
  }
  tensors_ = outer;
}

void CommandGenerator::WriteProgramCall(v1::Call& call) {
  call.set_op("call_program");
  call.set_result(NewHandle());
  call.add_args()->set_integer(static_cast<int64_t>(input_.Among(programs_)));
  v1::TensorList& inputs = *call.add_args()->mutable_tensors();
  inputs.add_handles(AnyHandle());
  inputs.add_handles(AnyHandle());
  if (!input_.OneIn(3)) return;
  v1::IntegerList& numbers = *call.add_args()->mutable_integers();
  for (int i = 0; i < kPlaceholders; ++i) numbers.add_values(Integer());
}

}  // namespace tensord::fuzz
