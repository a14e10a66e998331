#include "core/cuda/codegen/source.h"

#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "core/cuda/kernel_text.h"

namespace tensord::cuda {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::Substitute;

std::string TypeName(DType dtype) {
  if (dtype == DType::kBool) return "uint8_t";
  if (IsInteger(dtype)) return StrCat(InfoOf(dtype).name, "_t");
  if (IsComplex(dtype)) return StrCat("Complex<", TypeName(RealOf(dtype)), ">");
  if (IsFloat8(dtype)) return dtype == DType::kFloat8E4M3 ? "Float8<3>" : "Float8<2>";
  if (SizeOf(dtype) == 2) return dtype == DType::kFloat16 ? "Float16" : "BFloat16";
  return dtype == DType::kFloat32 ? "float" : "double";
}

// With $0, $1 and $2 for the operands.
std::string_view Formula(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case Opcode::kLoad:
    case Opcode::kPosition:
    case Opcode::kConstant:
    case Opcode::kRequire:
    case Opcode::kCast:       return "$0";
    case Opcode::kNeg:        return "Negated($0)";
    case Opcode::kAbs:        return "Magnitude($0)";
    case Opcode::kSign:       return "Sign($0)";
    case Opcode::kConj:       return "Conjugate($0)";
    case Opcode::kNot:        return "Inverted($0)";
    case Opcode::kFloor:      return "floor($0)";
    case Opcode::kCeil:       return "ceil($0)";
    case Opcode::kRound:      return "rint($0)";
    case Opcode::kTrunc:      return "trunc($0)";
    case Opcode::kSqrt:       return "sqrt($0)";
    case Opcode::kExp:        return "exp($0)";
    case Opcode::kExpm1:      return "expm1($0)";
    case Opcode::kLog:        return "log($0)";
    case Opcode::kLog1p:      return "log1p($0)";
    case Opcode::kSin:        return "sin($0)";
    case Opcode::kCos:        return "cos($0)";
    case Opcode::kTan:        return "tan($0)";
    case Opcode::kLog2:       return "log2($0)";
    case Opcode::kLog10:      return "log10($0)";
    case Opcode::kAsin:       return "asin($0)";
    case Opcode::kAcos:       return "acos($0)";
    case Opcode::kAtan:       return "atan($0)";
    case Opcode::kSinh:       return "sinh($0)";
    case Opcode::kCosh:       return "cosh($0)";
    case Opcode::kAsinh:      return "asinh($0)";
    case Opcode::kAcosh:      return "acosh($0)";
    case Opcode::kAtanh:      return "atanh($0)";
    case Opcode::kTanh:       return "tanh($0)";
    case Opcode::kSigmoid:    return "1 / (1 + exp(-$0))";
    case Opcode::kErf:        return "erf($0)";
    case Opcode::kErfc:       return "erfc($0)";
    case Opcode::kErfinv:     return "InverseErf($0)";
    case Opcode::kLgamma:     return "LogGamma($0)";
    case Opcode::kErfcx:      return "ScaledErfc($0)";
    case Opcode::kNdtri:      return "NormalQuantile($0)";
    case Opcode::kAiry:       return "Airy($0)";
    case Opcode::kAtan2:      return "atan2($0, $1)";
    case Opcode::kHypot:      return "hypot($0, $1)";
    case Opcode::kCopysign:   return "copysign($0, $1)";
    case Opcode::kNextAfter:  return "nextafter($0, $1)";
    case Opcode::kLogAddExp:  return "LogOfSum($0, $1)";
    case Opcode::kPolygamma:  return "Polygamma($0, $1)";
    case Opcode::kZeta:       return "HurwitzZeta($0, $1)";
    case Opcode::kGammaLower: return "IncompleteGamma($0, $1, false)";
    case Opcode::kGammaUpper: return "IncompleteGamma($0, $1, true)";
    case Opcode::kBesselJ:    return "BesselJ($0, $1)";
    case Opcode::kBesselY:    return "BesselY($0, $1)";
    case Opcode::kBesselI:    return "ScaledBesselI($0, $1)";
    case Opcode::kBesselK:    return "ScaledBesselK($0, $1)";
    case Opcode::kGammaSample: return "GammaSample($0, $1)";
    case Opcode::kBinomial:   return "BinomialSample($0, $1, $2)";
    case Opcode::kPoisson:    return "PoissonSample($0, $1)";
    case Opcode::kAdd:        return "Plus($0, $1)";
    case Opcode::kSub:        return "Minus($0, $1)";
    case Opcode::kMul:        return "Times($0, $1)";
    case Opcode::kDiv:        return "Quotient($0, $1)";
    case Opcode::kFloorDiv:   return "FloorQuotient($0, $1)";
    case Opcode::kRemainder:  return "Remainder($0, $1)";
    case Opcode::kFmod:       return "Fmod($0, $1)";
    case Opcode::kPow:        return "Power($0, $1)";
    case Opcode::kMaximum:    return "Larger($0, $1)";
    case Opcode::kMinimum:    return "Smaller($0, $1)";
    case Opcode::kAnd:        return "$0 & $1";
    case Opcode::kOr:         return "$0 | $1";
    case Opcode::kXor:        return "$0 ^ $1";
    case Opcode::kGcd:        return "Gcd($0, $1)";
    case Opcode::kShiftLeft:  return "ShiftedLeft($0, $1)";
    case Opcode::kShiftRight: return "ShiftedRight($0, $1)";
    case Opcode::kPhilox:     return "RandomBits($0, $1)";
    case Opcode::kEqual:      return "$0 == $1";
    case Opcode::kNotEqual:   return "$0 != $1";
    case Opcode::kLess:       return "$0 < $1";
    case Opcode::kLessEqual:  return "$0 <= $1";
    case Opcode::kWhere:      return "$0 ? $1 : $2";
  }
  // clang-format on
  return "";
}

bool IsNarrowFloat(DType dtype) { return IsFloat(dtype) && SizeOf(dtype) < 4; }

std::string CastFormula(DType from, DType to) {
  if (from == to) return "$0";
  std::string value = from == DType::kBool ? "($0 != 0)" : "$0";
  if (IsNarrowFloat(from)) value = "Widen($0)";
  if (to == DType::kBool) return StrCat(value, " != 0");
  if (IsComplex(to)) return StrCat(TypeName(to), "(", value, ")");
  if (IsComplex(from)) value += ".re";
  if (IsNarrowFloat(to)) return StrCat("Narrow<", TypeName(to), ">(", value, ")");
  return IsInteger(to) && IsInexact(from) ? StrCat("Truncated<", TypeName(to), ">(", value, ")")
                                          : value;
}

// Register r is the variable r<r>. Inputs are named by their index, x<i>, and constants c<i>.
std::string Statements(const MapProgram& program, size_t first_store) {
  std::string text;
  for (Register r = 0; r <= program.result(); ++r) {
    const auto& [opcode, dtype, args] = program[r];
    const char* prefix = ArityOf(opcode) > 0 ? "r" : opcode == Opcode::kConstant ? "c" : "x";
    const std::string formula = opcode == Opcode::kCast ? CastFormula(program[args[0]].dtype, dtype)
                                                        : std::string(Formula(opcode));
    if ((IsDivision(opcode) && IsInteger(dtype)) || opcode == Opcode::kRequire)
      StrAppend(&text, "  if (r", args[ArityOf(opcode) - 1], " == 0) fault->raised = 1;\n");
    StrAppend(&text, "  const ", TypeName(dtype), " r", r, " = ",
              Substitute(formula, StrCat(prefix, args[0]), StrCat(prefix, args[1]),
                         StrCat(prefix, args[2])),
              ";\n");
  }
  for (const Register r : program.side_results())
    StrAppend(&text, "  x", first_store++, " = r", r, ";\n");
  return StrCat(text, "  return r", program.result(), ";\n");
}

// Defines Compute, and what kernels/common.cuh and kernels/transpose.cuh describe.
std::string ProgramText(const Variant& variant) {
  std::vector<std::string> input_types(variant.inputs.size());
  std::string parameters, formals, actuals, members, load, store, tiles, stage;
  const size_t first_store = variant.inputs.size() - variant.program.side_results().size();
  for (const Instruction& instruction : variant.program.instructions()) {
    const std::string type = TypeName(instruction.dtype);
    const int index = instruction.args[0];
    if (instruction.opcode == Opcode::kConstant) {
      const std::string declaration = Substitute("const $0 c$1, ", type, index);
      StrAppend(&parameters, declaration);
      StrAppend(&formals, declaration);
      StrAppend(&actuals, "c", index, ", ");
    } else if (ArityOf(instruction.opcode) == 0) {
      input_types[index] = type;
    }
  }
  for (size_t i = 0; i < variant.inputs.size(); ++i) {
    static constexpr std::string_view kReads[] = {
        "Load(in$1 + at.of[$1])", "Splat(in$1[at.of[$1]])", "Splat(tile$1[row][col])",
        "Splat<$0>(in$1 + at.of[$1])"};
    const Access access = variant.inputs[i];
    auto add = [&](std::string& text, std::string_view form) {
      StrAppend(&text, Substitute(form, input_types[i], i));
    };
    add(actuals, "x.x$1.lanes[lane], ");
    if (access == Access::kStore) {
      input_types[i] =
          TypeName(variant.program[variant.program.side_results()[i - first_store]].dtype);
      add(parameters, "$0* side$1, ");
      add(formals, "$0& x$1, ");
      add(members, "Pack<$0> x$1; ");
      add(store, "Store(side$1 + at.of[$1], x.x$1); ");
      continue;
    }
    add(parameters, access == Access::kPosition ? "const $0 in$1, " : "const $0* in$1, ");
    add(formals, "const $0 x$1, ");
    add(members, "Pack<$0> x$1; ");
    add(load, StrCat(kReads[static_cast<int>(access)], ", "));
    if (access != Access::kStaged) continue;
    // The odd width puts a column's elements in different banks.
    add(tiles, "__shared__ $0 tile$1[kSide][kSide + 1]; ");
    add(stage, "tile$1[row][col] = in$1[at.of[$1]]; ");
  }
  return Substitute(
      "#define PARAMETERS $0\nstruct Loaded { $8};\n#define LOAD(at) Loaded{$1}\n"
      "#define TILES $2\n#define STAGE(at) $3\n"
      "#define COMPUTE(x, lane) Compute($4fault)\n#define STORE(x, at) $7\n"
      "inline Result Compute($5Fault* fault) {\n$6}\n",
      parameters, load, tiles, stage, actuals, formals, Statements(variant.program, first_store),
      store, members);
}

std::string_view Identity(Opcode combine, DType dtype) {
  if (combine == Opcode::kAdd || combine == Opcode::kMul)
    return combine == Opcode::kMul ? "1" : "0";
  const bool lowest = combine != Opcode::kMinimum;
  if (IsFloat(dtype)) return lowest ? "-Infinity()" : "Infinity()";
  if (dtype == DType::kInt64) return lowest ? "(-0x7FFFFFFFFFFFFFFF - 1)" : "0x7FFFFFFFFFFFFFFF";
  return lowest ? "0" : dtype == DType::kBool ? "1" : "0xFFFFFFFFFFFFFFFF";
}

std::string ReductionText(Opcode combine, DType dtype) {
  const DType total =
      combine != Opcode::kAdd || !IsInexact(dtype) ? dtype : Promote(dtype, DType::kFloat64);
  return Substitute(
      "#define IDENTITY Result($0)\nusing Total = $1;\ntemplate <typename T> T Combine(T a, T b) { "
      "return "
      "$2; }\n",
      Identity(combine, dtype), TypeName(total), Substitute(Formula(combine), "a", "b"));
}

// A statement that brings `x` to `place`.
std::string ScatterText(const Variant& variant) {
  if (variant.combine == Opcode::kLoad) return "*place = x";
  // Combining bools can move them only one way, so it needs no atomics.
  if (variant.dtype == DType::kBool)
    return StrCat("if (x != ", Identity(variant.combine, DType::kBool), ") *place = x");
  if (variant.combine == Opcode::kAdd) return "AddTo(place, x)";
  return Substitute("CombineInto<uint$0_t>(place, x, [](Result a, Result b) { return $1; })",
                    8 * SizeOf(variant.dtype), Substitute(Formula(variant.combine), "a", "b"));
}

// Compiling takes time, so a kernel gets only the headers that it uses.
std::string MathText(const Variant& variant) {
  bool complex = IsComplex(variant.dtype), special = false;
  for (const auto& [opcode, dtype, args] : variant.program.instructions()) {
    complex |= IsComplex(dtype);
    special |= (opcode >= Opcode::kErfinv && opcode <= Opcode::kAiry) ||
               (opcode >= Opcode::kPolygamma && opcode <= Opcode::kPoisson) ||
               opcode == Opcode::kBinomial;
  }
  return StrCat(
      text::scalar_math,
      special ? StrCat(text::special_math, text::bessel_math, text::sampling_math) : "",
      "using namespace tensord::scalar;\n",
      complex ? StrCat(text::complex_math, "using tensord::complex_math::Complex;\n") : "");
}

struct FormText {
  std::string_view name;
  std::array<std::string_view, 4> files;
};

FormText TextOf(Form form) {
  using namespace text;
  // clang-format off
  switch (form) {
    case Form::kMap:                  return {"map", {map}};
    case Form::kTranspose:            return {"transpose", {transpose}};
    case Form::kReduce:               return {"reduce", {team, reduce}};
    case Form::kGather:               return {"gather", {indexed}};
    case Form::kScatter:              return {"scatter", {indexed}};
    case Form::kScan:                 return {"scan", {scan}};
    case Form::kSort:                 return {"sort", {sort}};
    case Form::kSelect:               return {"select", {team, text::select}};
    case Form::kSoftmax:              return {"softmax", {team, rows, log_sum_exp, softmax}};
    case Form::kCrossEntropy:         return {"cross_entropy", {team, rows, log_sum_exp, cross_entropy}};
    case Form::kCrossEntropyBackward: return {"cross_entropy_backward", {rows, cross_entropy_backward}};
    case Form::kNorm:                 return {"norm", {team, rows, norm}};
    case Form::kNormBackward:         return {"norm_backward", {team, rows, norm_backward}};
    case Form::kNormParameters:       return {"norm_parameters", {norm_parameters}};
    case Form::kVectorProduct:        return {"vector_product", {team, weights, vector_product}};
    case Form::kDequantize:           return {"dequantize", {weights, dequantize}};
    case Form::kAttentionDecode:      return {"attention_decode", {team, attention_parts, attention_decode}};
    case Form::kAttentionMerge:       return {"attention_merge", {attention_parts, attention_merge}};
    case Form::kPivots:               return {"pivots", {pivots}};
    case Form::kFormQ:                return {"form_q", {form_q}};
    case Form::kRelayFaults:          return {"relay_faults", {relay_faults}};
    case Form::kVerdict:              return {"verdict", {verdict}};
    case Form::kClock:                break;
  }
  // clang-format on
  return {"clock", {text::clock}};
}

// What the variant defines for its form's files.
std::string Definitions(const Variant& variant) {
  std::string text;
  for (const auto [name, dtype] : variant.types)
    StrAppend(&text, "using ", name, " = ", TypeName(dtype), ";\n");
  for (const auto [name, value] : variant.settings)
    StrAppend(&text, "constexpr int ", name, " = ", value, ";\n");
  if (!variant.program.instructions().empty()) text += ProgramText(variant);
  if (variant.form == Form::kScatter) {
    StrAppend(&text, "#define SCATTER ", ScatterText(variant), "\n");
  } else if (variant.combine != Opcode::kLoad) {
    text += ReductionText(variant.combine, variant.dtype);
  }
  return text;
}

}  // namespace

std::string KeyOf(const Variant& v) {
  std::string key;
  auto add = [&](auto... fields) {
    (key.append(reinterpret_cast<const char*>(&fields), sizeof(fields)), ...);
  };
  add(v.form, v.dtype, v.wide_index, v.max_axes, v.lanes, v.combine, v.is_guarded,
      static_cast<uint16_t>(v.inputs.size()));
  for (Access access : v.inputs) add(access);
  for (const TypeAlias& type : v.types) add(type.dtype);
  for (const Setting& setting : v.settings) add(setting.value);
  for (const Instruction& i : v.program.instructions()) add(i.opcode, i.dtype, i.args);
  for (const Register r : v.program.side_results()) add(r);
  return key;
}

std::string NameOf(Form form) { return StrCat("tensord_", TextOf(form).name); }

std::string SourceOf(const Variant& variant) {
  return StrCat(text::prelude, MathText(variant),
                Substitute("using Index = $0;\nusing Result = $1;\nconstexpr int kOperands = $2, "
                           "kMaxAxes = $3, kLanes = $4;\n",
                           variant.wide_index ? "uint64_t" : "uint32_t", TypeName(variant.dtype),
                           variant.inputs.size() + 1, int{variant.max_axes}, int{variant.lanes}),
                "#define kernel ", NameOf(variant.form),
                variant.is_guarded ? "\n#define GUARDED\n" : "\n", text::floats, text::common,
                Definitions(variant), absl::StrJoin(TextOf(variant.form).files, ""));
}

}  // namespace tensord::cuda
