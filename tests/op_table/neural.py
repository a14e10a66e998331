"""Layers, losses and autograd."""

from op_table.rows import CUBE, FLOATS, REALS, F, Operand, X, index, method, row, shaped

# Along the last dimension softmax is a kernel, and along others a composite.
for name in ("softmax", "log_softmax"):
    for dim in (-1, 0, 1):
        method(name, CUBE, args=(dim,), dtypes=FLOATS)
    method(name, shaped(2, 75), args=(1,), dtypes=FLOATS)
    row(name, lambda t, x, name=name: getattr(x, name)(-1, t.float64), X, dtypes=REALS)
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
    lambda t, x: t.autograd.grad((y := x.detach().requires_grad_()).cos().sum(), y),
    X,
    dtypes=FLOATS,
    grad=False,
)
for name in "requires_grad_ backward get_grad set_grad retain_grad".split():
    row(name, accumulated, X, dtypes=FLOATS, refused_by=("vmap",))
