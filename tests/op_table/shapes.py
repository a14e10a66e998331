"""Views, shapes, copies and writes."""

from op_table.rows import CUBE, INEXACT, F, Operand, X, method, row, shaped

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
row("to", lambda t, x: [x.to(dtype) for dtype in (t.bool, t.int64, t.float32, t.complex128)], X)
method("copy_", X, shaped(4))
method("copy_", X, Operand(dtype="float32"))
method("fill_", args=(3,))
method("fill_", X, shaped())
method("zero_")


method("unflatten", args=(1, (2, -1)))
method("movedim", CUBE, args=(0, -1))
method("movedim", CUBE, args=((2, 0), (0, 1)))
method("unfold", shaped(7, 2), args=(0, 3, 2))
method("unfold", args=(-1, 2, 2))
row("view_dtype", lambda t, x: x.contiguous().view(t.uint8), X, but=("empty",), grad=False)
row(
    "view_dtype",
    lambda t, x: x.clone().view(t.int64)[1:].view(t.int16),
    X,
    dtypes=("float32", "int32"),
    but=("empty",),
    grad=False,
)
method("split", args=(3, 1))
method("split_with_sizes", args=((1, 0, 3), -1))
method("chunk", shaped(5, 2), args=(4,))
method("tensor_split", shaped(5, 2), args=(3,))
method("tensor_split", args=((1, -1, 9), 1))
method("unbind", args=(1,))
for name in "hstack vstack dstack column_stack".split():
    for operand in (shaped(3), X):
        row(name, lambda t, x, y, name=name: getattr(t, name)([x, y]), operand, operand)
method("tile", CUBE, args=((2, 3),))
method("flip", CUBE, args=((0, -1),))
for turns in (1, 2, -1):
    method("rot90", CUBE, args=(turns, (2, 0)))
method("roll", args=(5,))
method("roll", CUBE, args=((1, -6), (1, 2)))
row("pad", lambda t, x: (F(t).pad(x, (1, 2, 0, 1), value=1), F(t).pad(x, (-1, 2))), X)
for mode in "reflect replicate circular".split():
    row(
        "pad",
        lambda t, x, mode=mode: F(t).pad(x, (3, 1, 2, 0), mode),
        CUBE,
        dtypes=INEXACT,
        but=("empty",),
    )
for name in "tril triu".split():
    method(name, CUBE, in_place=True)
    method(name, args=(-1,))
method("diag_embed")
method("diag_embed", args=(1, 2, 0))
