"""Creation, random numbers and devices."""

import tensord as td
from op_table.rows import FLOATS, POSITIVE, REALS, X, method, row
from tensord._core import dispatch
from tensord._schema import op_table


def clock():
    return dispatch.call(op_table.CLOCK, td.get_default_device())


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
row("randint", lambda t, x: t.randint(4, 5, x.shape, dtype=x.dtype), X, dtypes=REALS)
row("bernoulli", lambda t, x: t.bernoulli((x > 0).to(x.dtype)), X, dtypes=FLOATS)
method("uniform_", args=(2.0, 2.0), dtypes=FLOATS)
method("normal_", args=(-1.5, 0.0), dtypes=FLOATS)

row(
    "randint_like",
    lambda t, x: (t.randint_like(x, 4, 5), t.randint_like(x, 1)),
    X,
    dtypes=REALS,
    grad=False,
)
row("randperm", lambda t: [t.randperm(n).sort().values for n in (0, 1, 9)])
row(
    "normal",
    lambda t, x: (t.normal(x, 0.0), t.normal(x, x * 0), t.normal(2.0, 0.0, (2,))),
    X,
    dtypes=FLOATS,
    grad=False,
)
row("poisson", lambda t, x: t.poisson(x * 0), POSITIVE, dtypes=FLOATS)
row("multinomial", lambda t: (t.eye(3).multinomial(1), t.eye(3)[1].multinomial(4, True)))
method("bernoulli_", args=(1.0,), dtypes=REALS)
method("random_", args=(3, 4), dtypes=REALS)
row("exponential_", lambda t, x: x.clone().exponential_(2) > 0, X, dtypes=FLOATS)
row("cauchy_", lambda t, x: x.clone().cauchy_(3, 1e-30).round(), X, dtypes=FLOATS, grad=False)
row("log_normal_", lambda t, x: x.clone().log_normal_(1, 1e-30), X, dtypes=FLOATS, grad=False)
row("geometric_", lambda t, x: x.clone().geometric_(1 - 1e-15), X, dtypes=REALS, grad=False)
row("logspace", lambda t: (t.logspace(-1, 2, 4), t.logspace(0, 3, 4, 2, dtype=t.float64)))
row("linspace", lambda t: t.linspace(1j, 2, 3))
row("full", lambda t: (t.full((2,), 1 - 2j), t.tensor([1, 2j]), t.full((1,), -1, dtype=t.uint8)))

# Devices. PyTorch has no clock op, so that row compares what must hold. test_cuda.py has the rest.
row("clock", lambda t: t is not td or bool(clock() <= clock()))
row(
    "depend_on",
    lambda t, x: dispatch.call(op_table.DEPEND_ON, [x]).item() == 1 if t is td else True,
    X,
)
row("set_float32_matmul_precision", lambda t: t.set_float32_matmul_precision("highest"))
