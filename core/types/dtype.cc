#include "core/types/dtype.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

namespace tensord {
namespace {

DType PromoteIntegers(DType a, DType b) {
  if (InfoOf(a).is_signed == InfoOf(b).is_signed) return std::max(a, b);
  if (InfoOf(b).is_signed) std::swap(a, b);
  for (DType wide : {DType::kInt16, DType::kInt32}) {
    if (SizeOf(wide) >= SizeOf(a) && SizeOf(wide) > SizeOf(b)) return wide;
  }
  return DType::kInt64;
}

}  // namespace

Limits LimitsOf(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (IsInteger(dtype)) {
    const double count = std::ldexp(1.0, 8 * SizeOf(dtype));
    return InfoOf(dtype).is_signed ? Limits{-count / 2, count / 2 - 1} : Limits{0, count - 1};
  }
  if (dtype == DType::kFloat8E4M3) return {-448, 448, 0x1p-3};
  if (dtype == DType::kFloat8E5M2) return {-57344, 57344, 0x1p-2};
  if (dtype == DType::kFloat16) return {-65504, 65504, 0x1p-10};
  if (dtype == DType::kBFloat16) return {-0x1.FEp127, 0x1.FEp127, 0x1p-7};
  if (RealOf(dtype) == DType::kFloat32) return {-FLT_MAX, FLT_MAX, FLT_EPSILON};
  return {-DBL_MAX, DBL_MAX, DBL_EPSILON};
}

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (a > b) std::swap(a, b);
  if (KindOf(a) == Kind::kInteger && KindOf(b) == Kind::kInteger) return PromoteIntegers(a, b);
  if (IsFloat8(b) && IsInexact(a)) return IsFloat8(a) ? DType::kFloat16 : a;
  if (a == DType::kFloat16 && b == DType::kBFloat16) return DType::kFloat32;
  if (a == DType::kFloat64 && b == DType::kComplex64) return DType::kComplex128;
  return b;
}

DType PromoteWeak(DType strong, DType weak) {
  if (KindOf(weak) <= KindOf(strong)) return strong;
  if (IsFloat(strong)) return Promote(strong, DType::kComplex64);
  return weak;
}

}  // namespace tensord
