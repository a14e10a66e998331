"""Reductions, statistics, scans and sorting."""

from op_table.rows import (
    CUBE,
    DISTINCT,
    DYNAMIC,
    FLOATS,
    INEXACT,
    NUMBERS,
    REALS,
    X,
    function,
    index,
    method,
    row,
    shaped,
)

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
    # The deviation of equal numbers has no derivative.
    method(name, args=(0, False, True), but=("broadcast",) * (name == "std"))

for name in "count_nonzero nansum nanmean aminmax".split():
    for options in ({}, {"dim": 1}):
        method(name, CUBE, dtypes=(*REALS, "bool"), grad=name != "aminmax", **options)
for name in "var_mean std_mean".split():
    function(name, CUBE, dim=1)


def with_nans(x):
    return x.where(x > -1.5, float("nan"))


for name in "nansum nanmean".split():
    row(
        name,
        lambda t, x, name=name: getattr(with_nans(x), name)(-1),
        shaped(3, 9),
        dtypes=FLOATS,
        orders=1,
    )
for name in "median nanmedian".split():
    method(name, DISTINCT, dtypes=REALS, but=("empty",))
    method(name, DISTINCT, dim=1, keepdim=True, dtypes=REALS)
    row(
        name,
        lambda t, x, name=name: getattr(with_nans(x), name)(1).values,
        shaped(3, 6),
        dtypes=FLOATS,
        grad=False,
    )
row("mode", lambda t, x: x.round().mode(1).values, shaped(3, 9), dtypes=REALS, grad=False)
for how in "linear lower higher nearest midpoint".split():
    method("quantile", DISTINCT, args=(0.3, 1), interpolation=how, dtypes=FLOATS, but=("empty",))
row(
    "quantile",
    lambda t, x: x.quantile(x.new_tensor([0, 0.6, 1]), keepdim=True),
    DISTINCT,
    dtypes=FLOATS,
)
for name in "quantile nanquantile".split():
    row(
        name,
        lambda t, x, name=name: getattr(with_nans(x), name)(0.4, 1),
        shaped(3, 6),
        dtypes=FLOATS,
        but=("empty",),
        grad=False,
    )
method("cov", shaped(3, 7), dtypes=NUMBERS)
method("cov", shaped(5), correction=0, dtypes=FLOATS)
method("corrcoef", shaped(3, 7), dtypes=INEXACT, grad=False)
row(
    "bincount",
    lambda t, i, w: (i.bincount(), i.bincount(w, 9)),
    index(5, 8),
    shaped(8),
    dtypes=FLOATS,
    but=("empty",),
    grad=False,
    **DYNAMIC,
)
row("histc", lambda t, x: (x.histc(5), x.histc(3, -1, 2)), CUBE, dtypes=FLOATS, grad=False)

for name in "cumsum cumprod".split():
    method(name, CUBE, args=(1,), in_place=True, dtypes=NUMBERS)
    method(name, shaped(2, 7), args=(-1,))
row("cumprod", lambda t, x: (x + (x.round() - x).detach()).cumprod(1), shaped(4, 6), dtypes=FLOATS)
for name in "cummax cummin".split():
    method(name, CUBE, args=(2,))
    row(name, lambda t, x, name=name: getattr(with_nans(x), name)(0), X, dtypes=FLOATS)
method("logcumsumexp", shaped(5, 3), args=(0,), dtypes=FLOATS, orders=1)
method("diff", CUBE)
row("diff", lambda t, x, y: x.diff(2, 0, y, y), X, X)
function("trapezoid", X, X, dtypes=NUMBERS)
function("trapezoid", dx=0.5, dim=0, dtypes=NUMBERS, but=("empty",))

for name in "sort argsort".split():
    method(name, CUBE, stable=True)
    method(name, CUBE, dim=1, descending=True, stable=True)
    row(
        name,
        lambda t, x, name=name: getattr(with_nans(x), name)(stable=True),
        shaped(2, 9),
        dtypes=FLOATS,
    )
method("topk", DISTINCT, args=(2,), dtypes=REALS)
method("topk", DISTINCT, args=(5, 1, False), dtypes=REALS)
method("kthvalue", DISTINCT, args=(2,), dtypes=REALS)
for right in (False, True):
    row(
        "searchsorted",
        lambda t, s, x, right=right: t.searchsorted(s.sort().values, x.contiguous(), right=right),
        shaped(2, 5),
        shaped(2, 7),
        dtypes=REALS,
    )
    row(
        "bucketize",
        lambda t, x, s, right=right: t.bucketize(x.contiguous(), s.sort().values, right=right),
        X,
        shaped(6),
        dtypes=REALS,
    )
row(
    "searchsorted",
    lambda t, s: t.searchsorted(s.contiguous(), 1, sorter=s.argsort(), out_int32=True),
    shaped(6),
    dtypes=REALS,
)
for name in "unique unique_consecutive".split():
    for options in ({}, {"return_counts": True}, {"return_inverse": True, "return_counts": True}):
        row(
            name,
            lambda t, x, name=name, options=options: getattr(x.round(), name)(**options),
            CUBE,
            dtypes=REALS,
            grad=False,
            **DYNAMIC,
        )
    row(
        name,
        lambda t, x, name=name: getattr(x > 0, name)(
            return_inverse=True, return_counts=True, dim=0
        ),
        shaped(12, 3),
        dtypes=("int64",),
        **DYNAMIC,
    )
row(
    "isin",
    lambda t, x, y: (t.isin(x.round(), y.round()), t.isin(x, 2, invert=True), t.isin(2, y)),
    X,
    shaped(5),
    dtypes=REALS,
    grad=False,
)
