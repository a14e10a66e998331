// Powers, exponentials, logarithms, and trigonometric and special functions.
#ifndef CORE_OPS_ELEMENTWISE_TRANSCENDENTAL_H_
#define CORE_OPS_ELEMENTWISE_TRANSCENDENTAL_H_

#include "core/ops/expr.h"

namespace tensord {

Expr Pow(const Expr& base, const Expr& exponent);
Expr Sqrt(const Expr& x);
Expr Exp(const Expr& x);
Expr Log(const Expr& x);
Expr Expm1(const Expr& x);
Expr Log1p(const Expr& x);
Expr Tanh(const Expr& x);
Expr Sigmoid(const Expr& x);
Expr Erf(const Expr& x);
Expr Sin(const Expr& x);
Expr Cos(const Expr& x);
Expr Tan(const Expr& x);
Expr LogGamma(const Expr& x);
Expr LogAddExp(const Expr& a, const Expr& b);
Expr Atan2(const Expr& y, const Expr& x);

// The root, with a slope of 0 at 0 in place of an infinite one.
Expr SafeSqrt(const Expr& x);

}  // namespace tensord

#endif  // CORE_OPS_ELEMENTWISE_TRANSCENDENTAL_H_
