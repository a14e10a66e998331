#include "core/device/map_program.h"

#include <algorithm>

namespace tensord {

bool IsDefined(Opcode opcode, DType operand) {
  using enum Opcode;
  auto among = [&](Opcode first, Opcode last) { return opcode >= first && opcode <= last; };
  if (opcode == kRequire) return operand == DType::kBool;
  if (opcode == kConj) return IsComplex(operand);
  if (opcode == kPhilox) return operand == DType::kInt64;
  if (among(kSqrt, kSigmoid)) return IsInexact(operand);
  if (among(kFloor, kPoisson) || opcode == kBinomial) return IsFloat(operand);
  if (among(kShiftLeft, kGcd)) return IsInteger(operand);
  if (opcode == kNot || among(kAnd, kXor)) return !IsInexact(operand);
  if (among(kFloorDiv, kFmod)) return IsInteger(operand) || IsFloat(operand);
  if (among(kMaximum, kMinimum) || among(kLess, kLessEqual)) return !IsComplex(operand);
  return operand != DType::kBool ||
         !(among(kNeg, kAbs) || opcode == kSub || opcode == kDiv || opcode == kPow);
}

Register MapProgram::Load(int input, DType dtype) {
  return Append({Opcode::kLoad, dtype, {static_cast<Register>(input)}});
}

Register MapProgram::Position(int input) {
  return Append({Opcode::kPosition, DType::kInt64, {static_cast<Register>(input)}});
}

Register MapProgram::Constant(Scalar value, DType dtype) {
  constants_.push_back(value);
  return Append({Opcode::kConstant, dtype, {static_cast<Register>(constants_.size() - 1)}});
}

Register MapProgram::Cast(Register value, DType dtype) {
  return (*this)[value].dtype == dtype ? value : Append({Opcode::kCast, dtype, {value}});
}

Register MapProgram::Emit(Opcode opcode, std::initializer_list<Register> args) {
  Instruction instruction{opcode};
  std::copy(args.begin(), args.end(), instruction.args.begin());
  if (opcode == Opcode::kPow) return Pow(instruction.args[0], instruction.args[1]);
  instruction.dtype = ResultTypeOf(opcode, OperandType(instruction));
  return Append(instruction);
}

void MapProgram::Return(Register value) {
  if (value != result()) Append({Opcode::kCast, (*this)[value].dtype, {value}});
}

DType MapProgram::OperandType(const Instruction& instruction) const {
  return (*this)[instruction.args[ArityOf(instruction.opcode) - 1]].dtype;
}

bool MapProgram::CanFail() const {
  return std::any_of(instructions_.begin(), instructions_.end(), [&](const Instruction& i) {
    if (!IsDivision(i.opcode) || IsInexact(i.dtype)) return i.opcode == Opcode::kRequire;
    const Scalar* divisor = ConstantIn(i.args[1]);
    return divisor == nullptr || divisor->As<int64_t>() == 0;
  });
}

Register MapProgram::Append(Instruction instruction) {
  instructions_.push_back(instruction);
  return result();
}

const Scalar* MapProgram::ConstantIn(Register r) const {
  return (*this)[r].opcode == Opcode::kConstant ? &constants_[(*this)[r].args[0]] : nullptr;
}

// The common exponents cost a fraction of the general function.
Register MapProgram::Pow(Register base, Register exponent) {
  const DType dtype = (*this)[base].dtype;
  if (const Scalar* constant = ConstantIn(exponent);
      constant != nullptr && IsInexact(dtype) && constant->As<Complex<double>>().im == 0) {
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
