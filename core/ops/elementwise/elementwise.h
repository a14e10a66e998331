// Elementwise ops. All broadcast and promote their operands, which may be numbers.
#ifndef CORE_OPS_ELEMENTWISE_ELEMENTWISE_H_
#define CORE_OPS_ELEMENTWISE_ELEMENTWISE_H_

#include <limits>

#include "absl/status/status.h"
#include "core/ops/expr.h"

namespace tensord {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr operator-(const Expr& x);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);

Expr Equal(const Expr& a, const Expr& b);
Expr NotEqual(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator~(const Expr& x);

Expr Where(const Expr& condition, const Expr& yes, const Expr& no);
Expr Maximum(const Expr& a, const Expr& b);
Expr Minimum(const Expr& a, const Expr& b);
Expr Abs(const Expr& x);
Expr Floor(const Expr& x);
Expr Ceil(const Expr& x);
Expr Round(const Expr& x);
Expr FloorDivide(const Expr& a, const Expr& b);
Expr Remainder(const Expr& a, const Expr& b);
Expr IsNan(const Expr& x);
Expr IsInf(const Expr& x);
Expr IsFinite(const Expr& x);

// A copy of `x`, which fails late with `requirement_error` unless all of `condition` is true.
Expr Require(const Expr& x, const Expr& condition, absl::Status requirement_error);

}  // namespace tensord

#endif  // CORE_OPS_ELEMENTWISE_ELEMENTWISE_H_
