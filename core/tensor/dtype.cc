#include "core/tensor/dtype.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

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

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (a > b) std::swap(a, b);
  if (KindOf(a) == Kind::kInteger && KindOf(b) == Kind::kInteger) return PromoteIntegers(a, b);
  if (a == DType::kFloat16 && b == DType::kBFloat16) return DType::kFloat32;
  if (a == DType::kFloat64 && b == DType::kComplex64) return DType::kComplex128;
  return b;
}

DType PromoteWeak(DType strong, DType weak) {
  if (KindOf(weak) <= KindOf(strong)) return strong;
  if (IsFloat(strong)) return Promote(strong, DType::kComplex64);
  return weak;
}

absl::Status CheckSupported(DType dtype) {
  if (dtype == DType::kBool || dtype == DType::kInt64 || IsFloat(dtype)) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(
      "dtype ", dtype, " is not supported: use bool, int64 or a floating-point dtype"));
}

}  // namespace tensord
