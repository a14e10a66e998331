"""One row for each op of the daemon. test_ops.py runs each against PyTorch.

A row's function takes a library and tensors. Its operands are described by their shapes. The test
then tries every dtype, and contiguous, strided, broadcast, 0-d and empty operands.
"""

from typing import NamedTuple

import tensord as td
from tensord import _dispatch, _table

SHAPE = (3, 4)
FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "int64")
ALL = (*NUMBERS, "bool")


class Operand(NamedTuple):
    shape: tuple = SHAPE
    values: str = "any"  # Or "positive", "nonzero", "unit" or "index".
    dtype: str | None = None  # The one under test, unless given.
    bound: int = 0  # For indices.


class Row(NamedTuple):
    op: str
    function: object
    operands: tuple
    dtypes: tuple
    grad: bool


X = Operand()
POSITIVE = Operand(values="positive")
NONZERO = Operand(values="nonzero")
MASK = Operand(dtype="bool")
CUBE = Operand((2, 3, 4))
ROWS = []


def shaped(*shape):
    return Operand(shape)


def index(bound, *shape):
    return Operand(shape, "index", "int64", bound)


def row(op, function, *operands, dtypes=ALL, grad=True):
    ROWS.append(Row(op, function, operands, dtypes, grad))


def method(op, *operands, args=(), in_place=False, dtypes=ALL, grad=True, **kwargs):
    """A row for `x.op(*others, *args, **kwargs)`, and one for `x.op_(...)` if asked."""
    operands = operands or (X,)

    def plain(t, x, *others):
        return getattr(x, op)(*others, *args, **kwargs)

    def mutating(t, x, *others):
        # Through a strided view of a computed tensor, to see the write reach the base's gradient.
        base = t.stack([x, x], -1)
        getattr(base[..., 1], op.rstrip("_") + "_")(*others, *args, **kwargs)
        return base

    if not op.endswith("_"):
        row(op, plain, *operands, dtypes=dtypes, grad=grad)
    if in_place or op.endswith("_"):
        row(op.rstrip("_") + "_", mutating, *operands, dtypes=dtypes, grad=grad)


def clock():
    return _dispatch.call(_table.CLOCK, td.get_default_device())


def F(t):
    return t.nn.functional


# Creation.
row("tensor", lambda t: (t.tensor([[1, 2]]), t.tensor(0.5), t.tensor([True]), t.tensor([[], []])))
for name in ("zeros", "ones"):
    row(name, lambda t, x, name=name: getattr(t, name)(x.shape, dtype=x.dtype), X)
    row(name, lambda t, name=name: (getattr(t, name)(2, 3), getattr(t, name)(size=(1,))))
    row(f"{name}_like", lambda t, x, name=name: getattr(t, f"{name}_like")(x), X)
row("empty", lambda t, x: t.empty(x.shape, dtype=x.dtype).fill_(1), X)
row("empty_like", lambda t, x: t.empty_like(x).fill_(1), X)
row("full", lambda t: [t.full((2,), value) for value in (True, -3, 2.5)])
row("full_like", lambda t, x: (t.full_like(x, 2.5), t.full_like(x, 3, dtype=t.float64)), X)
row("arange", lambda t: (t.arange(5), t.arange(9, 2, -3), t.arange(0), t.arange(0.5, 3, 0.4)))
row("arange", lambda t: (t.arange(2**60, 2**60 + 3), t.arange(4, dtype=t.float64)))
row("linspace", lambda t: [t.linspace(-1, 2.5, n) for n in (0, 1, 2, 7)])
row("linspace", lambda t: t.linspace(0, 10, 4, dtype=t.int64))
row("eye", lambda t: (t.eye(3), t.eye(2, 4, dtype=t.bool), t.eye(0)))

# Random draws differ from PyTorch's, so these compare what must hold. test_random.py has the rest.
row("manual_seed", lambda t: t.equal(*[(t.manual_seed(3), t.rand(9))[1] for _ in range(2)]))
for name in ("rand", "randn"):
    row(
        name,
        lambda t, x, name=name: getattr(t, name)(x.shape, dtype=x.dtype).abs() * 0,
        X,
        dtypes=FLOATS,
    )
    row(
        f"{name}_like",
        lambda t, x, name=name: getattr(t, f"{name}_like")(x).abs() * 0,
        X,
        dtypes=FLOATS,
    )
row("randint", lambda t, x: t.randint(4, 5, x.shape, dtype=x.dtype), X, dtypes=NUMBERS)
row("bernoulli", lambda t, x: t.bernoulli((x > 0).to(x.dtype)), X, dtypes=FLOATS)
method("uniform_", args=(2.0, 2.0), dtypes=FLOATS)
method("normal_", args=(-1.5, 0.0), dtypes=FLOATS)

# Elementwise.
for (
    name
) in "neg sign floor ceil round trunc square exp expm1 sin cos tan tanh sigmoid erf relu".split():
    method(name, in_place=True)
method("abs", in_place=True)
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

# Reductions.
for name in "sum prod mean var std amax amin max min argmax argmin any all".split():
    method(name, CUBE)
    method(name, CUBE, args=(0,))
    method(name, CUBE, dim=-1, keepdim=True)
    row(
        name, lambda t, x, name=name: getattr(x.round(), name)(1), CUBE, dtypes=FLOATS
    )  # Ties and zeros.
for name in "sum mean var std amax amin any all logsumexp".split():
    method(name, CUBE, args=((0, 2),))
for name in "amax amin max min prod".split():
    row(
        name,
        lambda t, x, name=name: getattr(x + (x.round() - x).detach(), name)(1),
        CUBE,
        dtypes=FLOATS,
    )
method("logsumexp", CUBE, args=(1, True))
row("sum", lambda t, x: (x.sum(dtype=t.float64), x.sum(axis=1, keepdims=True)), X)
row("mean", lambda t, x: x.mean(0, dtype=t.float64), X)
for name in ("var", "std"):
    method(name, dim=1, correction=0)
    method(name, args=(0, False, True))

# Matrix products.
for left, right in [
    ((4,), (4,)),
    ((3, 4), (4,)),
    ((4,), (4, 5)),
    ((3, 4), (4, 5)),
    ((1, 4), (4, 1)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 5)),
    ((4,), (2, 4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((3, 0), (0, 5)),
]:
    method("matmul", shaped(*left), shaped(*right), dtypes=NUMBERS)
method("mm", X, shaped(4, 2), dtypes=NUMBERS)
method("bmm", CUBE, shaped(2, 4, 5), dtypes=NUMBERS)
method("mv", X, shaped(4), dtypes=NUMBERS)
method("dot", shaped(4), shaped(4), dtypes=NUMBERS)
method("outer", shaped(3), shaped(4))
method("addmm", shaped(2), X, shaped(4, 2), dtypes=NUMBERS)
method("addmm", shaped(3, 2), X, shaped(4, 2), beta=0, alpha=2, dtypes=NUMBERS)

# Views and shapes.
for name in ("view", "reshape"):
    method(name, CUBE, args=(6, 4))
    method(name, CUBE, args=(-1,))
    method(name, CUBE, args=(2, 1, 3, 2, 2))
method("flatten", CUBE)
method("flatten", CUBE, args=(1,))
method("squeeze", shaped(1, 3, 1))
method("squeeze", shaped(1, 3, 1), args=(-1,))
method("squeeze", shaped(1, 3, 1), args=((0, 1),))
for dim in (0, 1, -1, 2):
    method("unsqueeze", args=(dim,))
method("expand", shaped(3, 1), args=(2, -1, 5))
method("permute", CUBE, args=(2, 0, -2))
method("transpose", CUBE, args=(0, -1))
method("t")
method("t", CUBE)
method("select", CUBE, args=(1, -1))
row("slice", lambda t, x: (x[1:], x[:, ::2, 1:3], x[..., 5:], x[None, 1, :, -3:]), CUBE)
method("diagonal")
method("diagonal", CUBE, args=(1, 2, 0))
method("diagonal", args=(-7,))
for size, stride, offset in [((2, 3), (1, 4), 1), ((3, 3), (2, 1), 0), ((2, 4), (0, 3), 2)]:
    row(
        "as_strided",
        lambda t, x, at=(size, stride, offset): x.contiguous().clone().as_strided(*at),
        X,
    )
row(
    "cat",
    lambda t, x, y: (t.cat([x, y, x]), t.cat((x, x), -1)),
    X,
    Operand((2, 4), dtype="float32"),
)
row("cat", lambda t, x: t.cat([t.zeros(0, dtype=x.dtype), x], 1), X)
row("stack", lambda t, x, y: (t.stack([x, y]), t.stack([x, y, x], -1)), X, X)
method("repeat", args=(2, 1, 3))
method("diag", shaped(3), args=(-1,))
method("diag", args=(1,))

# Copies and writes.
method("clone")
method("contiguous")
row("to", lambda t, x: [x.to(dtype) for dtype in (t.bool, t.int64, t.float32, t.float64)], X)
method("copy_", X, shaped(4))
method("copy_", X, Operand(dtype="float32"))
method("fill_", args=(3,))
method("fill_", X, shaped())
method("zero_")

# Devices. PyTorch has no clock op, so that row compares what must hold. test_cuda.py has the rest.
row("clock", lambda t: t is not td or bool(clock() <= clock()))
row("set_float32_matmul_precision", lambda t: t.set_float32_matmul_precision("highest"))

# Indexing.
row("gather", lambda t, x, i: x.gather(1, i), X, index(4, 2, 6))
row("gather", lambda t, x, i: x.gather(0, i), CUBE, index(2, 5, 3, 2))
row("index_select", lambda t, x, i: x.index_select(-2, i), CUBE, index(3, 5))
row("scatter_add", lambda t, x, i, s: x.scatter_add(1, i, s), X, index(4, 2, 6), shaped(2, 6))
row(
    "scatter_add_",
    lambda t, x, i, s: x.clone().scatter_add_(0, i, s),
    X,
    index(3, 5, 4),
    shaped(5, 4),
)

# Neural networks. Along the last dimension softmax is a kernel, and along others a composite.
for name in ("softmax", "log_softmax"):
    for dim in (-1, 0, 1):
        method(name, CUBE, args=(dim,), dtypes=FLOATS)
    method(name, shaped(2, 75), args=(1,), dtypes=FLOATS)
    row(name, lambda t, x, name=name: getattr(x, name)(-1, t.float64), X)
row("linear", lambda t, x, w, b: F(t).linear(x, w, b), CUBE, shaped(5, 4), shaped(5), dtypes=FLOATS)
row("linear", lambda t, x, w: F(t).linear(x, w), shaped(4), shaped(5, 4), dtypes=FLOATS)
for reduction in ("mean", "sum", "none"):

    def loss(name, reduction=reduction, **options):
        def function(t, x, target, *weight):
            weights = [w.detach() for w in weight]
            return getattr(F(t), name)(x, target, *weights, reduction=reduction, **options)

        return function

    WEIGHT = Operand((4,), "positive")
    row("mse_loss", loss("mse_loss"), X, X, dtypes=FLOATS)
    for name in ("nll_loss", "cross_entropy"):
        row(name, loss(name), X, index(4, 3), dtypes=FLOATS)
        row(name, loss(name), shaped(4), index(4), dtypes=FLOATS)
        row(
            name, loss(name, ignore_index=1), shaped(6, 4, 2), index(4, 6, 2), WEIGHT, dtypes=FLOATS
        )
    smooth = loss("cross_entropy", label_smoothing=0.2, ignore_index=2)
    row("cross_entropy", smooth, shaped(9, 4), index(4, 9), WEIGHT, dtypes=FLOATS)
    soft = loss("cross_entropy", label_smoothing=0.1)
    row("cross_entropy", soft, X, Operand(values="unit"), WEIGHT, dtypes=FLOATS)


# Autograd.
def accumulated(t, x):
    leaf = x.detach().requires_grad_()
    inner = leaf * leaf
    inner.retain_grad()
    before = leaf.grad
    leaf.grad = t.ones_like(leaf)
    inner.sin().sum().backward()
    return before, leaf.grad, inner.grad


method("detach")
row(
    "grad",
    lambda t, x: t.autograd.grad(x.requires_grad_().cos().sum(), x),
    X,
    dtypes=FLOATS,
    grad=False,
)
for name in "requires_grad_ backward get_grad set_grad retain_grad".split():
    row(name, accumulated, X, dtypes=FLOATS)
