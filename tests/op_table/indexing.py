"""Indexing by tensors."""

from op_table.rows import (
    CUBE,
    DYNAMIC,
    FLOATS,
    MASK,
    NUMBERS,
    REALS,
    F,
    Operand,
    X,
    index,
    method,
    row,
    shaped,
)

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


def distinct(t, x):
    """Indices with no repeats in a row, as the order of repeated writes is not defined."""
    return t.tensor([[3, 0, 1], [2, 1, 0]])[: x.size(0), : x.size(1)]


row("take", lambda t, x, i: x.take(i - 6), X, index(12, 2, 3))
row(
    "take_along_dim",
    lambda t, x, i: (x.take_along_dim(i, 1), x.contiguous().take_along_dim(i.contiguous())),
    X,
    index(4, 1, 5),
)
for end in ("", "_"):

    def call(name, x, *args, end=end, **options):
        return getattr(x.clone(), name + end)(*args, **options)

    row(
        "scatter" + end,
        lambda t, x, s, call=call: call("scatter", x, 1, distinct(t, s), s),
        X,
        shaped(2, 3),
    )
    row("scatter" + end, lambda t, x, i, call=call: call("scatter", x, 0, i, 2), X, index(3, 2, 4))
    row(
        "index_add" + end,
        lambda t, x, i, s, call=call: call("index_add", x, 1, i, s, alpha=2),
        X,
        index(4, 6),
        shaped(3, 6),
        dtypes=NUMBERS,
    )
    row(
        "index_copy" + end,
        lambda t, x, s, call=call: call("index_copy", x, 0, t.tensor([2, 0]), s),
        X,
        shaped(2, 4),
    )
    row(
        "index_fill" + end,
        lambda t, x, i, call=call: call("index_fill", x, 1, i - 2, 1),
        X,
        index(4, 2),
    )
    row(
        "index_put" + end,
        lambda t, x, i, j, v, call=call: call("index_put", x, (i, j), v, accumulate=True),
        CUBE,
        index(2, 5, 1),
        index(3, 6),
        shaped(6, 4),
    )
    row(
        "masked_scatter" + end,
        lambda t, x, m, s, call=call: call("masked_scatter", x, m, s),
        X,
        MASK,
        shaped(5, 3),
    )
    for how in "sum prod mean amax amin".split():
        for own in (True, False):
            row(
                "scatter_reduce" + end,
                lambda t, x, i, s, call=call, how=how, own=own: call(
                    "scatter_reduce", x, 0, i, s, how, include_self=own
                ),
                X,
                index(3, 5, 4),
                shaped(5, 4),
                dtypes=("float64",) if end else (*REALS, "bool")[: 5 + (how != "mean")],
            )
for how in "prod amax".split():  # Zeros and ties.
    row(
        "scatter_reduce",
        lambda t, x, i, s, how=how: x.scatter_reduce(0, i, s + ((s / 2).round() - s).detach(), how),
        X,
        index(3, 5, 4),
        shaped(5, 4),
        dtypes=FLOATS,
        orders=1,
    )
row(
    "one_hot",
    lambda t, i: (F(t).one_hot(i, 6), F(t).one_hot(i)),
    index(4, 2, 3),
    dtypes=("int64",),
    **DYNAMIC,
)

KEYS = [
    lambda i, j, m: i - 2,
    lambda i, j, m: (i, j),
    lambda i, j, m: (slice(None), j, None, [0, -1, 1]),
    lambda i, j, m: (i, slice(1, None), j),
    lambda i, j, m: (..., 1, j),
    lambda i, j, m: (slice(None), m),
    lambda i, j, m: (1, m),
    lambda i, j, m: ([0], m[:, 0]),
    lambda i, j, m: (True, ..., []),
]


def assigned(x, key):
    """Each element is written with a function of itself, so repeated indices agree."""
    y, z = x.clone(), x.transpose(0, 2).clone().transpose(0, 2)
    y[key] = x[key].detach() * 2
    z[key] = 1
    return y, z


for number, key in enumerate(KEYS):
    # The last four have masks, and the very last the same one for each example.
    refusing = {"refused_by": (("jit", "vmap") if number < 8 else ("jit",)) if number > 4 else ()}
    operands = CUBE, index(2, 4, 1), index(3, 3), MASK
    row("index", lambda t, x, *picks, key=key: x[key(*picks)], *operands, **refusing)
    row(
        "index_put_",
        lambda t, x, *picks, key=key: assigned(x, key(*picks)),
        *operands,
        dtypes=("float64", "uint8"),
        **refusing,
    )
row(
    "nonzero",
    lambda t, x: (x.nonzero(), x.nonzero(as_tuple=True), t.where(x)),
    Operand((2, 3, 4), dtype="bool"),
    dtypes=("bool",),
    **DYNAMIC,
)
row("nonzero", lambda t, x: (x - 2).nonzero(), shaped(9), dtypes=NUMBERS, **DYNAMIC)
method("masked_select", CUBE, MASK, **DYNAMIC)
method("repeat_interleave", args=(2,))
method("repeat_interleave", args=(3, 0))
row(
    "repeat_interleave",
    lambda t, x, n: (x.repeat_interleave(n, 1), t.repeat_interleave(n)),
    X,
    index(3, 4),
    **DYNAMIC,
)
