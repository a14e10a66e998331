"""What the rows are made of.

A row's function takes a library and tensors. Its operands are described by their shapes. The test
then tries every dtype, and contiguous, strided, broadcast, 0-d and empty operands.
"""

from typing import NamedTuple

SHAPE = (3, 4)
FLOATS = ("float32", "float64")
INEXACT = (*FLOATS, "complex128")
REALS = (*FLOATS, "int64", "int32", "uint8")
NUMBERS = (*REALS, "complex128")
ALL = (*NUMBERS, "bool")


class Operand(NamedTuple):
    shape: tuple = SHAPE
    values: str = "any"  # Or "positive", "nonzero", "unit", "distinct" or "index".
    dtype: str | None = None  # The one under test, unless given.
    bound: int = 0  # For indices.


class Row(NamedTuple):
    op: str
    function: object
    operands: tuple
    dtypes: tuple
    grad: bool = True
    refused_by: tuple = ()  # The transforms that must refuse it.
    orders: int = 2  # How many derivatives PyTorch has.
    but: tuple = ()  # Layouts for which PyTorch has no answer, or an arbitrary one.


X = Operand()
POSITIVE = Operand(values="positive")
NONZERO = Operand(values="nonzero")
UNIT = Operand(values="unit")
DISTINCT = Operand((3, 5), "distinct")
MASK = Operand(dtype="bool")
CUBE = Operand((2, 3, 4))
ROWS = []
NAMESPACES = ("fft", "linalg", "special")
DYNAMIC = {"refused_by": ("jit", "vmap")}  # For a row in which values decide a shape.


def shaped(*shape):
    return Operand(shape)


def index(bound, *shape):
    return Operand(shape, "index", "int64", bound)


def row(op, function, *operands, dtypes=ALL, **options):
    ROWS.append(Row(op, function, operands, dtypes, **options))


def take_options(kwargs):
    return {name: kwargs.pop(name) for name in Row._fields if name in kwargs}


def function(op, *operands, args=(), **kwargs):
    """A row for `library.op(*operands, *args, **kwargs)`. `linalg_det` is `library.linalg.det`."""
    options = take_options(kwargs)

    def call(t, *tensors):
        prefix, _, name = op.partition("_")
        found = getattr(getattr(t, prefix), name) if prefix in NAMESPACES else getattr(t, op)
        return found(*tensors, *args, **kwargs)

    row(op, call, *(operands or (X,)), **options)


def method(op, *operands, args=(), in_place=False, **kwargs):
    """A row for `x.op(*others, *args, **kwargs)`, and one for `x.op_(...)` if asked."""
    operands, options = operands or (X,), take_options(kwargs)

    def plain(t, x, *others):
        return getattr(x, op)(*others, *args, **kwargs)

    def mutating(t, x, *others):
        # Through a strided view of a computed tensor, to see the write reach the base's gradient.
        base = t.stack([x, x], -1)
        getattr(base[..., 1], op.rstrip("_") + "_")(*others, *args, **kwargs)
        return base

    if not op.endswith("_"):
        row(op, plain, *operands, **options)
    if in_place or op.endswith("_"):
        row(op.rstrip("_") + "_", mutating, *operands, **options)


def pair(op, ours, theirs, *operands, **options):
    """A row for an op that PyTorch has in another form. `ours` also gets the library."""

    def call(t, *tensors):
        return ours(t, *tensors) if t.__name__ == "tensord" else theirs(*tensors)

    row(op, call, *operands, **{"dtypes": FLOATS, "but": ("0-d", "empty"), **options})


def F(t):
    return t.nn.functional
