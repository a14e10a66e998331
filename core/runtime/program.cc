#include "core/runtime/program.h"

#include <algorithm>

namespace tensord {

Register Program::Load(int input, DType dtype) {
  return Append({Opcode::kLoad, dtype, {static_cast<Register>(input)}});
}

Register Program::Position(int input) {
  return Append({Opcode::kPosition, DType::kInt64, {static_cast<Register>(input)}});
}

Register Program::Constant(Scalar value, DType dtype) {
  constants_.push_back(value);
  return Append({Opcode::kConstant, dtype, {static_cast<Register>(constants_.size() - 1)}});
}

Register Program::Cast(Register value, DType dtype) {
  return (*this)[value].dtype == dtype ? value : Append({Opcode::kCast, dtype, {value}});
}

Register Program::Emit(Opcode opcode, std::initializer_list<Register> args) {
  Instruction instruction{opcode};
  std::copy(args.begin(), args.end(), instruction.args.begin());
  if (opcode == Opcode::kPow) return Pow(instruction.args[0], instruction.args[1]);
  instruction.dtype = IsComparison(opcode) ? DType::kBool : OperandType(instruction);
  return Append(instruction);
}

DType Program::OperandType(const Instruction& instruction) const {
  return (*this)[instruction.args[ArityOf(instruction.opcode) - 1]].dtype;
}

bool Program::CanFail() const {
  return std::any_of(instructions_.begin(), instructions_.end(), [&](const Instruction& i) {
    if (!IsDivision(i.opcode) || IsFloat(i.dtype)) return false;
    const Scalar* divisor = ConstantIn(i.args[1]);
    return divisor == nullptr || divisor->As<int64_t>() == 0;
  });
}

Register Program::Append(Instruction instruction) {
  instructions_.push_back(instruction);
  return result();
}

const Scalar* Program::ConstantIn(Register r) const {
  return (*this)[r].opcode == Opcode::kConstant ? &constants_[(*this)[r].args[0]] : nullptr;
}

// The common exponents cost a fraction of the general function.
Register Program::Pow(Register base, Register exponent) {
  const DType dtype = (*this)[base].dtype;
  if (const Scalar* constant = ConstantIn(exponent); constant != nullptr && IsFloat(dtype)) {
    const double power = constant->As<double>();
    auto inverse = [&](Register r) { return Emit(Opcode::kDiv, {Constant(1, dtype), r}); };
    if (power == 1) return Emit(Opcode::kMul, {base, exponent});
    if (power == 2) return Emit(Opcode::kMul, {base, base});
    if (power == 3) return Emit(Opcode::kMul, {Emit(Opcode::kMul, {base, base}), base});
    if (power == 0.5) return Emit(Opcode::kSqrt, {base});
    if (power == -0.5) return inverse(Emit(Opcode::kSqrt, {base}));
    if (power == -1) return inverse(base);
    if (power == -2) return inverse(Emit(Opcode::kMul, {base, base}));
  }
  return Append({Opcode::kPow, dtype, {base, exponent}});
}

}  // namespace tensord
