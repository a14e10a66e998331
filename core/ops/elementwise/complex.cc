#include "core/ops/elementwise/complex.h"

#include <numbers>

#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/pointwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

Expr PhasePullback(const Point& p) {
  const Expr z = p.saved.input(0), y = p.saved.output(), origin = Equal(z, 0);
  return Where(origin, 0, (p.g - y * y * Conj(p.g)) / (2 * Abs(Where(origin, 1, z))));
}

constexpr Rule kConjRule{
    Opcode::kConj, Domain::kOwn, {{{kNothing, [](const Point& p) { return Conj(p.g); }}}}};
constexpr Rule kSignRule{Opcode::kSign, Domain::kOwn};
constexpr Rule kPhaseRule{Opcode::kSign, Domain::kOwn, {{{kFirst | kOutput, PhasePullback}}}};

Expr Angle(const Expr& x) {
  if (IsComplex(x.dtype())) return Atan2(Imag(x), Real(x));
  const Expr real = AsInexact(x);
  return Where(real < 0, std::numbers::pi,
               Where(IsNan(real), Detached(real), Where(false, real, 0)));
}

Expr Polar(const Expr& modulus, const Expr& angle) {
  if (modulus.dtype() != angle.dtype() || !IsFloat(angle.dtype()))
    return MakeComplex(modulus, angle);
  return MakeComplex(modulus * Cos(angle), modulus * Sin(angle));
}

Expr IsReal(const Expr& x) { return IsComplex(x.dtype()) ? Equal(Imag(x), 0) : Equal(x, x) | true; }

Expr AdjointOp(const Expr& x) {
  return x.rank() == 1 ? Invalid("takes matrices, not shape ", Show(x.shape())) : Adjoint(x);
}

}  // namespace

Expr Real(const Expr& x) {
  return x.ok() && IsComplex(x.dtype()) ? Select(ViewAsReal(x), -1, 0) : x;
}
Expr Imag(const Expr& x) { return Select(ViewAsReal(x), -1, 1); }
Expr Adjoint(const Expr& x) {
  return x.ok() && x.rank() == 0 ? Conj(x) : Conj(Transpose(x, -1, -2));
}

Expr Conj(const Expr& x) {
  if (!x.ok() || !IsComplex(x.dtype())) return x;
  if (!x->is_number()) return Unary<kConjRule>(x);
  const Scalar number = Conjugate(x->number().As<Complex<double>>());
  return x.has_context() ? Expr(x.context(), Tensor(number)) : Expr(number);
}

Expr Sgn(const Expr& x) {
  return x.ok() && IsComplex(x.dtype()) ? Unary<kPhaseRule>(x) : Unary<kSignRule>(x);
}

Expr MakeComplex(const Expr& real, const Expr& imaginary) {
  TD_PROPAGATE(real);
  TD_PROPAGATE(imaginary);
  if (real.dtype() != imaginary.dtype() || real.dtype() != RealOf(ComplexOf(real.dtype())))
    return Invalid("both parts must be float32 or float64, not ", real.dtype(), " and ",
                   imaginary.dtype());
  TD_ASSIGN(const Dims shape, BroadcastShapes(real.shape(), imaginary.shape()));
  return ViewAsComplex(Stack({Expand(real, shape), Expand(imaginary, shape)}, -1));
}

Expr FromParts(const Expr& parts) {
  TD_PROPAGATE(parts);
  return ViewAsComplex(CopyAs(parts, parts.dtype(), ContiguousLayout(parts.shape())));
}

void AddComplexOps(OpList& ops) {
  // clang-format off
  ops.Add("complex(real, imag)", &MakeComplex, "Complex numbers from their parts.");
  ops.Add("polar(abs, angle)", &Polar, "Complex numbers from their magnitudes and angles.");
  ops.Add("real(input)", &Real, "A view of the real parts.").View();
  ops.Add("imag(input)", &Imag, "A view of the imaginary parts.").View();
  ops.Add("view_as_real(input)", &ViewAsReal, "A view with the two parts along a new last dimension.").View();
  ops.Add("view_as_complex(input)", &ViewAsComplex, "A view of pairs along the last dimension as complex numbers.").View();
  ops.Add("conj(input)", &Conj, "The conjugate: a copy of a complex tensor, or a real one itself.");
  ops.Add("adjoint(input)", &AdjointOp, "The conjugate transpose of the last two dimensions.");
  ops.Add("angle(input)", &Angle, "The angle from the positive real axis.");
  ops.Add("sgn(input)", &Sgn, "input / abs(input), or 0.").AndInPlace();
  ops.Add("isreal(input)", &IsReal, "Whether each element has no imaginary part.");
  // clang-format on
}

}  // namespace tensord
