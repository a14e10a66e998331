// The small typed programs in which all elementwise work is written.
#ifndef CORE_DEVICE_MAP_PROGRAM_H_
#define CORE_DEVICE_MAP_PROGRAM_H_

#include <array>
#include <cstdint>
#include <initializer_list>

#include "absl/container/inlined_vector.h"
#include "core/types/dtype.h"
#include "core/types/scalar.h"

namespace tensord {

// The operands of an instruction share a dtype, except for the condition of kWhere. Integers wrap.
// Only loads, constants and casts take a dtype that is not its own Widened.
enum class Opcode : uint8_t {
  // Sources. Their one argument is an index, not a register.
  kLoad,      // An element of an input.
  kPosition,  // Where that element would be, as an int64. Such an input needs no memory.
  kConstant,

  // One operand.
  kCast,
  kRequire,  // A bool, which must be true.
  kNeg,
  kAbs,
  kSign,
  kConj,
  kNot,  // Bitwise.
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kLog2,
  kLog10,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kSigmoid,
  kFloor,
  kCeil,
  kRound,  // Half to even.
  kTrunc,
  kErf,
  kErfc,
  kErfinv,
  kLgamma,
  kErfcx,
  kNdtri,
  kAiry,

  // Two operands.
  kAtan2,
  kHypot,
  kCopysign,
  kNextAfter,
  kLogAddExp,
  kPolygamma,   // Derivative `b` of the digamma function at `a`.
  kZeta,        // Hurwitz's, with the exponent `a`.
  kGammaLower,  // The regularized incomplete gamma functions, with the shape `a`.
  kGammaUpper,
  kBesselJ,  // These four are of the whole order `b` at `a`.
  kBesselY,
  kBesselI,      // Times exp(-|a|).
  kBesselK,      // Times exp(a).
  kGammaSample,  // The sample with shape `a` that the uniform sample `b` stands for.
  kPoisson,      // The sample with rate `a` that the uniform sample `b` stands for.
  kAdd,
  kSub,
  kMul,
  kDiv,  // For integers, this truncates. It and the next three fail on an integer divisor of 0.
  kFloorDiv,
  kRemainder,  // Takes the sign of the divisor.
  kFmod,       // Takes the sign of the dividend.
  kPow,
  kMaximum,  // NaN wins.
  kMinimum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kGcd,
  kPhilox,  // Element `a` of the stream of random int64s that has the seed `b`.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,

  // Three operands.
  kBinomial,  // The successes in `a` trials of chance `b` that the uniform sample `c` stands for.
  kWhere,
};

constexpr int ArityOf(Opcode opcode) {
  if (opcode < Opcode::kCast) return 0;
  if (opcode < Opcode::kAtan2) return 1;
  return opcode < Opcode::kBinomial ? 2 : 3;
}

constexpr bool IsDivision(Opcode opcode) {
  return opcode >= Opcode::kDiv && opcode <= Opcode::kFmod;
}

constexpr bool IsComparison(Opcode opcode) {
  return opcode >= Opcode::kEqual && opcode <= Opcode::kLessEqual;
}

// Whether the back ends have `opcode` for operands of this dtype, once they are widened.
bool IsDefined(Opcode opcode, DType operand);

constexpr DType ResultTypeOf(Opcode opcode, DType operand) {
  if (IsComparison(opcode)) return DType::kBool;
  return opcode == Opcode::kAbs ? RealOf(operand) : operand;
}

// Names the result of an instruction by the instruction's position.
using Register = uint16_t;

struct Instruction {
  Opcode opcode;
  DType dtype;  // Of the result, which is rounded to it.
  std::array<Register, 3> args;

  bool operator==(const Instruction&) const = default;
};

// Computes one element, which is the result of the last instruction, and maybe some on the side.
class MapProgram {
 public:
  Register Load(int input, DType dtype);
  Register Position(int input);
  Register Constant(Scalar value, DType dtype);
  Register Cast(Register value, DType dtype);
  Register Emit(Opcode opcode, std::initializer_list<Register> args);

  // These serve fusion. `Append` takes an instruction as it is.
  Register Append(Instruction instruction);
  void SetConstant(int index, Scalar value) { constants_[index] = value; }
  void AlsoStore(Register value) { side_results_.push_back(value); }
  void Return(Register value);

  // What goes to outputs 1 and up, which have the whole shape even if output 0 is reduced.
  const auto& side_results() const { return side_results_; }
  const auto& instructions() const { return instructions_; }
  const Instruction& operator[](Register r) const { return instructions_[r]; }
  Register result() const { return instructions_.size() - 1; }
  // Constants are passed to a kernel when it runs, so one compiled kernel serves all their values.
  const auto& constants() const { return constants_; }

  // The dtype that an instruction computes in, which is that of its last operand.
  DType OperandType(const Instruction& instruction) const;

  // Whether it may divide an integer by zero, or has a requirement.
  bool CanFail() const;

 private:
  const Scalar* ConstantIn(Register r) const;
  Register Pow(Register base, Register exponent);

  absl::InlinedVector<Instruction, 6> instructions_;
  absl::InlinedVector<Scalar, 1> constants_;
  absl::InlinedVector<Register, 4> side_results_;
};

}  // namespace tensord

#endif  // CORE_DEVICE_MAP_PROGRAM_H_
