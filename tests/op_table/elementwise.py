"""Elementwise and complex ops."""

from op_table.rows import (
    ALL,
    FLOATS,
    INEXACT,
    MASK,
    NONZERO,
    NUMBERS,
    POSITIVE,
    REALS,
    UNIT,
    Operand,
    X,
    function,
    index,
    method,
    row,
    shaped,
)

for name in "neg sign floor ceil trunc square exp expm1 sin cos tan tanh sigmoid erf relu".split():
    method(name, in_place=True)
method("abs")
for name in "abs round deg2rad rad2deg nan_to_num".split():
    method(name, in_place=True, dtypes=(*REALS, "bool"))
method("reciprocal", NONZERO, in_place=True)
for name in "sqrt rsqrt log log1p".split():
    method(name, POSITIVE, in_place=True)
for name in "add sub mul".split():
    method(name, X, X, in_place=True)
    method(name, X, shaped(4), in_place=True)
    method(name, shaped(3, 1), shaped(2, 1, 4))
    method(name, X, Operand(dtype="float32"))
    method(name, X, Operand((), dtype="float64"))
    for number in (2, -1.5):
        method(name, args=(number,), in_place=True)
for name in "add sub".split():
    method(name, X, X, alpha=3, in_place=True, dtypes=NUMBERS)
    method(name, X, X, alpha=0.5, dtypes=NUMBERS)
    method(name, args=(2,), alpha=3, dtypes=NUMBERS)
for name in "div remainder fmod".split():
    method(name, X, NONZERO, in_place=True)
    method(name, args=(-2,), in_place=True)
method("floor_divide", X, NONZERO, in_place=True, grad=False)
for mode in ("trunc", "floor"):
    method("div", X, NONZERO, rounding_mode=mode, in_place=True)
row("div", lambda t, x: (3 / x, 3 - x, 3 % x.detach(), 3 // x.detach()), NONZERO, dtypes=NUMBERS)
method("pow", POSITIVE, X, in_place=True, dtypes=NUMBERS)
for power in (0, 1, 2, 3, 5, -1, -2, 0.5, -0.5, 1.7):
    method("pow", POSITIVE, args=(power,), dtypes=NUMBERS)
row("pow", lambda t, x: (2**x, 0.5**x), POSITIVE, dtypes=NUMBERS)
for name in "maximum minimum".split():
    method(name, X, X)
    row(
        name,
        lambda t, x, y, name=name: getattr(t, name)(x.round(), y.round() + x * 0),
        X,
        X,
        dtypes=FLOATS,
    )
method("addcmul", X, X, shaped(4), value=2, in_place=True, dtypes=NUMBERS)
method("addcdiv", X, X, NONZERO, value=-0.5, in_place=True, dtypes=NUMBERS)
method("clamp", args=(-1, 1), in_place=True, dtypes=NUMBERS)
method("clamp", max=0.5, dtypes=NUMBERS)
row("clamp", lambda t, x, low: x.clamp(low, low + 1), X, shaped(4), dtypes=NUMBERS)
row("where", lambda t, c, x, y: t.where(c, x, y), MASK, X, shaped(4))
row("where", lambda t, c, x: (t.where(c, x, 2.5), t.where(c, 1, 0), x.where(c, x * x)), MASK, X)
method("masked_fill", X, MASK, args=(1,), in_place=True)
method("masked_fill", X, MASK, shaped(), in_place=True)
for name in "eq ne lt le gt ge logical_and logical_or logical_xor".split():
    method(name, X, shaped(4))
for name in "eq ne lt le gt ge".split():
    method(name, args=(1,))
    method(name, args=(0.5,))
for name in "isnan isinf isfinite logical_not".split():
    method(name)
    row(name, lambda t, x, name=name: getattr(t, name)(x.round() / 0), X, dtypes=FLOATS)
method("bitwise_not", in_place=True)
for name in "bitwise_and bitwise_or bitwise_xor".split():
    method(name, X, X, in_place=True)
    method(name, args=(5,))

for name in "bitwise_left_shift bitwise_right_shift".split():
    method(name, X, POSITIVE, in_place=True, dtypes=("int64", "int32", "uint8"))
    method(name, args=(7,), dtypes=("int64", "int32", "uint8"))
for name in "eq ne lt le gt ge logical_and logical_or logical_xor".split():
    method(name + "_", X, X, grad=False)
method("logical_not_", grad=False)
for name in "frac exp2 sinh cosh atan erfc sinc sgn".split():
    method(name, in_place=True)
for name in "log2 log10".split():
    method(name, POSITIVE, in_place=True)
# PyTorch's trigamma has only nine digits, so test_math.py has these derivatives.
for operand, dtypes in ((POSITIVE, ALL), (X, ("float64",))):
    method("lgamma", operand, in_place=True, dtypes=dtypes, orders=1)
    method("digamma", operand, in_place=True, dtypes=dtypes, grad=False)
for name in "asinh atanh".split():
    method(name, UNIT, dtypes=INEXACT)
    method(name + "_", UNIT, dtypes=INEXACT, grad=False)
for name in "asin acos erfinv logit".split():
    method(name, UNIT, in_place=True, dtypes=INEXACT)
row("acosh", lambda t, x: (x + 1).acosh(), POSITIVE)
row("acosh_", lambda t, x: (x + 1).acosh_(), POSITIVE, grad=False)
for name in "sqrt log log1p asin acos atanh acosh".split():
    method(name, dtypes=("complex128",))
method("logit", UNIT, eps=0.25, dtypes=FLOATS)
method("round", decimals=1, dtypes=("float64",))
row("polygamma", lambda t, x: (x.polygamma(2), t.polygamma(3, x)), POSITIVE, dtypes=("float64",))
method("polygamma_", POSITIVE, args=(2,), dtypes=("float64",))
for name in "atan2 hypot copysign nextafter".split():
    method(name, X, X, in_place=True, dtypes=FLOATS, grad=name != "nextafter")
method("copysign", args=(-0.0,), dtypes=REALS)
method("logaddexp", X, shaped(4), dtypes=FLOATS)
method("xlogy", X, POSITIVE, in_place=True, dtypes=REALS)
row("ldexp", lambda t, x, n: t.ldexp(x, n), X, index(5, 4), dtypes=FLOATS, grad=False)
for name in "fmax fmin".split():
    row(
        name,
        lambda t, x, y, name=name: getattr(t, name)(x.where(x > -1, t.nan), y),
        X,
        X,
        dtypes=FLOATS,
    )
row("heaviside", lambda t, x, y: t.heaviside(x.round(), y), X, X, dtypes=REALS, grad=False)
for name in "gcd lcm".split():
    method(name, X, X, in_place=True)
method("lerp", X, X, X, in_place=True)
for weight in (0.25, 2):
    method("lerp", X, shaped(4), args=(weight,), dtypes=INEXACT)
row(
    "nan_to_num",
    lambda t, x: [(x.round() / 0).nan_to_num(*given) for given in ((), (1, 2, 3))],
    X,
    dtypes=FLOATS,
    grad=False,
)
for name in "isposinf isneginf signbit".split():
    method(name)
for name in "isposinf isneginf".split():
    row(name, lambda t, x, name=name: getattr(t, name)(x.round() / 0), X, dtypes=FLOATS)
method("isclose", X, X, rtol=0.5, atol=0.25)

for name in "add sub mul div pow eq".split():
    method(name, POSITIVE, args=(1 - 2j,), dtypes=NUMBERS)
row("pow", lambda t, x: (-2) ** x, X, dtypes=("complex128",))
for name in "conj angle isreal adjoint".split():
    method(name)
function("real")
function("imag")
function("view_as_real", but=("empty",))
row("view_as_complex", lambda t, x: t.view_as_complex(x.contiguous()), shaped(3, 2), but=("empty",))
function("complex", X, shaped(4))
function("polar", POSITIVE, X)


def write_through_parts(t, x):
    z, pairs = x * 1, t.stack([x.real, x.imag], -1)
    early = z.imag
    z.real.mul_(z.imag.clone())
    t.view_as_complex(pairs)[..., 1:].mul_(2 - 1j)
    return z, early, pairs


row("real", write_through_parts, X, dtypes=("complex128",))
