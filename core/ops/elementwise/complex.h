// The parts of complex numbers. A real tensor is its own real part and conjugate.
#ifndef CORE_OPS_ELEMENTWISE_COMPLEX_H_
#define CORE_OPS_ELEMENTWISE_COMPLEX_H_

#include "core/ops/expr.h"

namespace tensord {

Expr Real(const Expr& x);
Expr Imag(const Expr& x);
Expr Conj(const Expr& x);
// x / |x|, or 0.
Expr Sgn(const Expr& x);
// The conjugate transpose of the last two dimensions.
Expr Adjoint(const Expr& x);

Expr MakeComplex(const Expr& real, const Expr& imaginary);
// Like ViewAsComplex, but a copy, and so for any layout.
Expr FromParts(const Expr& parts);

}  // namespace tensord

#endif  // CORE_OPS_ELEMENTWISE_COMPLEX_H_
