#ifndef CORE_TYPES_SCALAR_H_
#define CORE_TYPES_SCALAR_H_

#include <concepts>
#include <cstdint>

#include "core/types/dtype.h"
#include "core/types/element.h"

namespace tensord {

// A number as a client writes it. It has a kind, and takes its precision from where it is used.
class Scalar {
 public:
  constexpr Scalar() = default;
  constexpr Scalar(double value) : kind_(Kind::kFloat), inexact_(value) {}
  constexpr Scalar(Complex<double> value) : kind_(Kind::kComplex), inexact_(value) {}
  template <std::integral T>
  constexpr Scalar(T value)
      : kind_(std::same_as<T, bool> ? Kind::kBool : Kind::kInteger), integer_(value) {}

  constexpr Kind kind() const { return kind_; }

  template <typename T>
  constexpr T As() const {
    return kind_ >= Kind::kFloat ? Convert<T>(inexact_) : Convert<T>(integer_);
  }

  // The dtype of a tensor made from this number alone.
  constexpr DType NaturalType(DType default_float) const {
    if (kind_ == Kind::kComplex) return ComplexOf(default_float);
    if (kind_ == Kind::kFloat) return default_float;
    return kind_ == Kind::kBool ? DType::kBool : DType::kInt64;
  }

 private:
  Kind kind_ = Kind::kInteger;
  int64_t integer_ = 0;
  Complex<double> inexact_ = 0;
};

}  // namespace tensord

#endif  // CORE_TYPES_SCALAR_H_
