// How a C++ function becomes an op that clients can call by name.
#ifndef CORE_OPS_OP_H_
#define CORE_OPS_OP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/ops/expr.h"

namespace tensord {

// An argument. The first alternative is None.
using Value = std::variant<std::monostate, Tensor, std::vector<Tensor>, Scalar, Dims,
                           std::string_view, DType, Device*>;
using Results = absl::InlinedVector<Tensor, 1>;
using MaybeTensor = std::optional<Expr>;
inline constexpr int64_t kMaxResults = 1 << 16;

// In the order of the wire's ParameterType, which documents them.
enum class Type {
  kTensor,
  kTensors,
  kOperand,
  kScalar,
  kPosition,
  kNumber,
  kFlag,
  kInteger,
  kIntegers,
  kText,
  kDType,
  kDevice
};

struct Parameter {
  Type type;
  bool optional = false;
  std::string_view name;
  std::string_view default_text;  // Empty if the argument is required.
  Value default_value;
  bool keyword_only = false;
};

struct Op {
  // Takes one checked value for each parameter.
  using Body = std::function<absl::StatusOr<Results>(Context&, absl::Span<const Value>)>;

  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  Body body;
  bool variadic = false;
  // The names of several results, or "*" for a list, or "?" for a number that the arguments choose.
  std::vector<std::string_view> results;

  bool in_place = false;   // It writes to its first argument, and returns that if anything.
  bool is_view = false;    // Its results always view its first argument, and it launches nothing.
  bool is_random = false;  // It draws from the session's random stream.
  // Two equal calls may differ, or be told apart, in some other way than by writing in place.
  bool has_effect = false;
  // That effect is on what no launch shows: a setting of the session, the tape or vmap's levels.
  bool uses_state = false;
  bool data_dependent = false;  // The shapes of its results depend on elements.
  bool runs_backward = false;   // It runs a backward pass, and so uses the tensors on the tape.
  bool frees_graph = false;     // That pass may free those tensors.
  bool runs_program = false;    // It runs a registered program, which may use any tensor.
  bool is_collective = false;   // Other ranks wait for it. Its second argument is their group.
};

// Turns what an op's function returns into its results.
absl::StatusOr<Results> Collect(const Expr& result);
absl::StatusOr<Results> Collect(const ExprsOr& results);
absl::StatusOr<Results> Collect(const absl::Status& status);
inline absl::StatusOr<Results> Collect(absl::StatusOr<Results> results) { return results; }

namespace op_internal {

// For each type that an op's function may take: its Type, and how to get it from a Value.
template <typename T>
struct Param;

template <typename T, Type type>
struct Stored {
  static constexpr Type kType = type;
  static const T& Get(Context& /*context*/, const Value& value) { return std::get<T>(value); }
};

template <>
struct Param<Scalar> : Stored<Scalar, Type::kScalar> {};
template <>
struct Param<Dims> : Stored<Dims, Type::kIntegers> {};
template <>
struct Param<std::string_view> : Stored<std::string_view, Type::kText> {};
template <>
struct Param<DType> : Stored<DType, Type::kDType> {};
template <>
struct Param<Device*> : Stored<Device*, Type::kDevice> {};

template <typename T>
  requires std::is_integral_v<T>
struct Param<T> {
  static constexpr Type kType = std::is_same_v<T, bool> ? Type::kFlag : Type::kInteger;
  static T Get(Context& /*context*/, const Value& value) { return std::get<Scalar>(value).As<T>(); }
};

template <>
struct Param<Expr> {
  static constexpr Type kType = Type::kTensor;
  static Expr Get(Context& context, const Value& value);
};

template <>
struct Param<std::vector<Expr>> {
  static constexpr Type kType = Type::kTensors;
  static std::vector<Expr> Get(Context& context, const Value& value);
};

template <typename T>
struct Param<std::optional<T>> {
  static constexpr Type kType = Param<T>::kType;
  static std::optional<T> Get(Context& context, const Value& value) {
    if (value.index() == 0) return std::nullopt;
    return Param<T>::Get(context, value);
  }
};

template <typename T>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<std::optional<T>> = true;

}  // namespace op_internal

// The ops of one family.
class OpList {
 public:
  // Adds an op. `signature` is written as in Python, and names each parameter of `function` but a
  // leading Context. Their types come from C++, unless annotated with Operand, Position or Number.
  //
  //   Add("select(input, dim, index: Position)", &Select, "One slice along a dimension.");
  //
  // The function returns an Expr, ExprsOr, a Status or a StatusOr<Results>. It changes nothing if
  // it fails. With ExprsOr, the signature ends in an arrow and Op::results: `-> values, indices`.
  template <typename R, typename... Args>
  OpList& Add(std::string_view signature, R (*function)(Args...), std::string_view summary) {
    return Bind<R, Args...>(signature, summary,
                            [function](Context&, auto&&... args) { return function(args...); });
  }
  template <typename R, typename... Args>
  OpList& Add(std::string_view signature, R (*function)(Context&, Args...),
              std::string_view summary) {
    return Bind<R, Args...>(signature, summary, function);
  }

  // Adds `name_`, which writes the result of the last op added into its first argument.
  void AndInPlace();
  // Likewise, with a function of its own that takes the same parameters.
  template <typename... Args>
  void AndInPlace(Expr (*function)(Args...)) {
    AndInPlace();
    ops_.back().body =
        BodyOf<Args...>([function](Context&, auto&&... args) { return function(args...); });
  }
  // Gives the last op added a `requires_grad` parameter.
  OpList& MakesLeaf();

  // Keeps the last op added off the tape, so that its results never require grad.
  OpList& OffTape();

  // Each sets the flags of Op for the last op added.
  OpList& InPlace() { return Set(&Op::in_place); }
  OpList& View() { return Set(&Op::is_view); }
  OpList& Random() { return Set(&Op::is_random).HasEffect(); }
  OpList& HasEffect() { return Set(&Op::has_effect); }
  OpList& UsesState() { return Set(&Op::uses_state).HasEffect(); }
  OpList& DependsOnData() { return Set(&Op::data_dependent); }
  OpList& RunsBackward() { return Set(&Op::runs_backward).UsesState(); }
  OpList& FreesGraph() { return Set(&Op::frees_graph); }
  OpList& RunsProgram() { return Set(&Op::runs_program); }

  OpList& Collective() { return Set(&Op::is_collective).InPlace().UsesState().OffTape(); }

  std::vector<Op> Take() { return std::move(ops_); }

 private:
  OpList& Set(bool Op::* flag) {
    ops_.back().*flag = true;
    return *this;
  }

  template <typename... Args, typename Function>
  static Op::Body BodyOf(Function function) {
    using op_internal::Param;
    return [function](Context& context, absl::Span<const Value> values) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return Collect(function(context, Param<std::decay_t<Args>>::Get(context, values[I])...));
      }(std::index_sequence_for<Args...>{});
    };
  }

  template <typename R, typename... Args, typename Function>
  OpList& Bind(std::string_view signature, std::string_view summary, Function function) {
    using op_internal::Param;
    return Declare(
        signature, summary,
        {{Param<std::decay_t<Args>>::kType, op_internal::kIsOptional<std::decay_t<Args>>}...},
        BodyOf<Args...>(function), !std::is_same_v<R, Expr>);
  }

  OpList& Declare(std::string_view signature, std::string_view summary,
                  std::initializer_list<std::pair<Type, bool>> types, Op::Body body, bool variadic);

  std::vector<Op> ops_;
};

}  // namespace tensord

#endif  // CORE_OPS_OP_H_
