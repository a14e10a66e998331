// The primitive behind all elementwise ops: promotion, broadcasting and one opcode.
#ifndef CORE_OPS_POINTWISE_H_
#define CORE_OPS_POINTWISE_H_

#include <array>

#include "core/ops/apply.h"
#include "core/runtime/program.h"

namespace tensord {

// Which operands an op takes, and so the dtype that it computes in.
enum class Domain {
  kAny,
  kNumeric,   // Not bool.
  kIntegral,  // Bool or integer.
  kReal,      // Any, but bools and integers become the default dtype.
};

// The place at which a derivative is taken. The operands have the dtype of the gradient.
struct Point {
  const Saved& saved;
  const Expr& g;

  Expr a() const { return operand(0); }
  Expr b() const { return operand(1); }
  Expr y() const { return saved.output(); }
  Expr operand(int i) const;
};

struct Derivative {
  Needs needs = kNothing;
  Expr (*pullback)(const Point&) = nullptr;  // Null where the derivative is zero.
};

struct Rule {
  Opcode opcode;
  Domain domain;
  std::array<Derivative, 3> derivatives = {};  // By each operand.
};

// `rule` must be static, as the tape keeps a reference to it.
Expr Pointwise(const Rule& rule, Inputs inputs);

// PyTorch's promotion: tensors with dimensions count first, then 0-d tensors, then numbers.
DType ResultType(const Context& context, Inputs inputs);

}  // namespace tensord

#endif  // CORE_OPS_POINTWISE_H_
