// The primitive behind all elementwise ops: promotion, broadcasting and one opcode.
#ifndef CORE_OPS_ELEMENTWISE_POINTWISE_H_
#define CORE_OPS_ELEMENTWISE_POINTWISE_H_

#include <array>

#include "core/device/map_program.h"
#include "core/ops/apply.h"

namespace tensord {

// What an op does with bools and integers.
enum class Domain {
  kOwn,      // It computes in the operands' dtype, if the opcode is defined for that.
  kInexact,  // They become the default dtype.
};

// The place at which a derivative is taken. The operands have the dtype of the gradient. They are
// conjugated, which turns the formula of a holomorphic function into PyTorch's gradient.
struct Point {
  const Saved& saved;
  const Expr& g;

  Expr a() const { return operand(0); }
  Expr b() const { return operand(1); }
  Expr y() const;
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

template <const Rule& rule>
Expr Unary(const Expr& x) {
  return Pointwise(rule, {x});
}

template <const Rule& rule>
Expr Binary(const Expr& a, const Expr& b) {
  return Pointwise(rule, {a, b});
}

// PyTorch's promotion: tensors with dimensions count first, then 0-d tensors, then numbers.
DType ResultType(const Context& context, Inputs inputs);

}  // namespace tensord

#endif  // CORE_OPS_ELEMENTWISE_POINTWISE_H_
