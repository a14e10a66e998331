// Element types, and how they combine.
#ifndef CORE_TYPES_DTYPE_H_
#define CORE_TYPES_DTYPE_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace tensord {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kFloat8E4M3,
  kFloat8E5M2,
};
inline constexpr int kDTypeCount = 17;

// Each kind can stand for those before it.
enum class Kind : uint8_t { kBool, kInteger, kFloat, kComplex };

struct DTypeInfo {
  std::string_view name;
  int size;
  Kind kind;
  bool is_signed;
};

inline constexpr std::array<DTypeInfo, kDTypeCount> kDTypes = {{
    {"bool", 1, Kind::kBool, false},
    {"int8", 1, Kind::kInteger, true},
    {"int16", 2, Kind::kInteger, true},
    {"int32", 4, Kind::kInteger, true},
    {"int64", 8, Kind::kInteger, true},
    {"uint8", 1, Kind::kInteger, false},
    {"uint16", 2, Kind::kInteger, false},
    {"uint32", 4, Kind::kInteger, false},
    {"uint64", 8, Kind::kInteger, false},
    {"float16", 2, Kind::kFloat, true},
    {"bfloat16", 2, Kind::kFloat, true},
    {"float32", 4, Kind::kFloat, true},
    {"float64", 8, Kind::kFloat, true},
    {"complex64", 8, Kind::kComplex, true},
    {"complex128", 16, Kind::kComplex, true},
    {"float8_e4m3fn", 1, Kind::kFloat, true},
    {"float8_e5m2", 1, Kind::kFloat, true},
}};

constexpr const DTypeInfo& InfoOf(DType dtype) { return kDTypes[static_cast<int>(dtype)]; }
constexpr int64_t SizeOf(DType dtype) { return InfoOf(dtype).size; }
constexpr Kind KindOf(DType dtype) { return InfoOf(dtype).kind; }
constexpr bool IsInteger(DType dtype) { return KindOf(dtype) == Kind::kInteger; }
constexpr bool IsFloat(DType dtype) { return KindOf(dtype) == Kind::kFloat; }
constexpr bool IsFloat8(DType dtype) { return IsFloat(dtype) && SizeOf(dtype) == 1; }
constexpr bool IsFloat16(DType dtype) { return IsFloat(dtype) && SizeOf(dtype) == 2; }
constexpr bool IsComplex(DType dtype) { return KindOf(dtype) == Kind::kComplex; }
// Whether it is float or complex, and so can have a gradient.
constexpr bool IsInexact(DType dtype) { return KindOf(dtype) >= Kind::kFloat; }

// The dtype of a complex number's parts, and the other way round.
constexpr DType RealOf(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}
constexpr DType ComplexOf(DType dtype) {
  return RealOf(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

// The dtype in which arithmetic on `dtype` is done, before its result is rounded or wraps around.
constexpr DType Widened(DType dtype) {
  if (IsInteger(dtype) && SizeOf(dtype) < 8) return DType::kInt64;
  return IsFloat(dtype) && SizeOf(dtype) < 4 ? DType::kFloat32 : dtype;
}

struct Limits {
  double min, max;
  double epsilon = 0;
};

// Of the finite values. Those of a 64-bit integer are rounded.
Limits LimitsOf(DType dtype);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(InfoOf(dtype).name);
}

// The dtype of arithmetic between tensors of dtypes `a` and `b`, by PyTorch's rules. PyTorch does
// not promote uint16 to uint64 with signed integers; these follow the Array API, up to int64. Nor
// does it promote 8-bit floats, which here give way to any wider float.
DType Promote(DType a, DType b);

// Likewise, when `weak` belongs to a number or a 0-d tensor, which counts only if its kind is
// higher.
DType PromoteWeak(DType strong, DType weak);

}  // namespace tensord

#endif  // CORE_TYPES_DTYPE_H_
