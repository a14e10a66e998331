// Elementwise ops. All broadcast and promote their operands, which may be numbers.
#ifndef CORE_OPS_ELEMENTWISE_H_
#define CORE_OPS_ELEMENTWISE_H_

#include "core/ops/expr.h"

namespace tensord {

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

Expr Where(const Expr& condition, const Expr& yes, const Expr& no);
Expr Maximum(const Expr& a, const Expr& b);
Expr Minimum(const Expr& a, const Expr& b);
Expr Exp(const Expr& x);
Expr Log(const Expr& x);
Expr Sqrt(const Expr& x);
Expr IsNan(const Expr& x);
Expr IsInf(const Expr& x);

}  // namespace tensord

#endif  // CORE_OPS_ELEMENTWISE_H_
