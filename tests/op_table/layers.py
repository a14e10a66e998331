"""Convolution, pooling, norms, attention, activations, losses and optimizer steps."""

import torch

from op_table.rows import CUBE, FLOATS, UNIT, F, Operand, X, index, row, shaped
from tensord._core import dispatch
from tensord._schema import op_table


def layer(op, *operands, args=(), name=None, but=("0-d", "empty"), orders=2, **kwargs):
    def call(t, *tensors):
        return getattr(F(t), name or op)(*tensors, *args, **kwargs)

    row(op, call, *operands, dtypes=FLOATS, but=but, orders=orders)


layer("conv1d", shaped(2, 4, 9), shaped(6, 2, 3), shaped(6), stride=2, padding=3, groups=2)
layer("conv1d", shaped(2, 90), shaped(1, 2, 70), padding="same")
layer("conv2d", shaped(2, 3, 5, 6), shaped(4, 3, 3, 3), shaped(4), padding=1)
layer("conv2d", shaped(2, 4, 7, 6), shaped(4, 1, 2, 3), stride=(3, 2), dilation=(1, 2), groups=4)
layer("conv2d", shaped(3, 4, 4), shaped(2, 3, 2, 2), stride=2)
layer("conv3d", shaped(1, 2, 3, 4, 4), shaped(3, 2, 2, 2, 3), padding=(0, 1, 1))
layer("conv_transpose1d", shaped(2, 2, 4), shaped(2, 3, 3), shaped(3), output_padding=1, dilation=2)
layer(
    "conv_transpose2d",
    shaped(2, 4, 3, 4),
    shaped(4, 3, 3, 2),
    stride=2,
    padding=1,
    groups=2,
    output_padding=(1, 0),
)
layer("conv_transpose3d", shaped(2, 2, 3, 2), shaped(2, 1, 2, 2, 2), stride=2)

layer("max_pool1d", shaped(2, 3, 9), args=(2,))
layer("max_pool1d", shaped(1, 2, 80), args=(70, 4, 9), return_indices=True)
layer("max_pool2d", shaped(2, 2, 7, 6), args=(3, 2, 1), ceil_mode=True, return_indices=True)
layer("max_pool2d", shaped(2, 7, 8), args=((2, 3), 1), dilation=2)
layer("max_pool3d", shaped(1, 2, 4, 3, 4), args=(2,))
row(
    "max_pool2d",
    lambda t, x: F(t).max_pool2d(x.round(), 2, 1, return_indices=True),
    CUBE,
    dtypes=FLOATS,
    but=("0-d", "empty"),
)
layer("avg_pool1d", shaped(2, 2, 80), args=(70, 3, 2))
layer("avg_pool2d", shaped(2, 2, 7, 6), args=(3, 2, 1, True))
layer("avg_pool2d", shaped(2, 7, 6), args=(3, 2, 1, True, False))
layer("avg_pool2d", shaped(2, 4, 6), args=(2,), divisor_override=3)
layer("avg_pool3d", shaped(1, 2, 4, 3, 4), args=(2,))
layer("adaptive_avg_pool1d", shaped(2, 3, 4), args=(7,))
layer("adaptive_avg_pool2d", shaped(2, 2, 7, 6), args=((3, None),))
layer("adaptive_avg_pool2d", shaped(2, 2, 3, 5), args=(1,))
layer("adaptive_avg_pool3d", shaped(2, 3, 4, 5), args=(2,))
layer("adaptive_max_pool1d", shaped(2, 3, 7), args=(3,), return_indices=True)
layer("adaptive_max_pool2d", shaped(2, 2, 7, 3), args=((3, 4),), return_indices=True)
layer("adaptive_max_pool3d", shaped(2, 3, 4, 5), args=(2,))
for mode, size in [("bilinear", (2, 9)), ("bicubic", (4, 3))]:
    layer("resample", shaped(1, 2, 7, 6), name="interpolate", size=size, mode=mode, antialias=True)
for mode, border, align in [
    ("bilinear", "zeros", False),
    ("bilinear", "reflection", True),
    ("nearest", "border", False),
    ("bicubic", "border", True),
]:
    settings = mode, border, align
    layer("grid_sample", shaped(2, 2, 4, 5), shaped(2, 3, 4, 2), args=settings, orders=1)
layer(
    "grid_sample",
    shaped(1, 2, 3, 4, 5),
    Operand((1, 2, 3, 2, 3), "unit"),
    args=("bilinear", "zeros", False),
    orders=1,
)
for mode, rank in [("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)]:
    images = shaped(2, 2, *(3, 5, 4)[:rank])
    layer("resample", images, name="interpolate", size=4, mode=mode, align_corners=True)
    layer("resample", images, name="interpolate", scale_factor=1.7, mode=mode)
    layer("resample", images, name="interpolate", scale_factor=1.22, mode=mode)
for mode in ("nearest", "nearest-exact", "area"):
    layer("resample", shaped(1, 2, 5, 7), name="interpolate", size=(8, 3), mode=mode)
layer("resample", shaped(1, 2, 5, 7), name="interpolate", scale_factor=(2, 0.6))

SOLID = {"dtypes": FLOATS, "but": ("0-d", "empty", "broadcast")}
row("layer_norm", lambda t, x, w, b: F(t).layer_norm(x, (3, 4), w, b), CUBE, X, X, **SOLID)
row("layer_norm", lambda t, x: F(t).layer_norm(x, (4,), eps=0.1), X, **SOLID)
row("rms_norm", lambda t, x, w: F(t).rms_norm(x, (4,), w), CUBE, shaped(4), **SOLID)
row(
    "group_norm",
    lambda t, x, w, b: F(t).group_norm(x, 2, w, b),
    shaped(2, 4, 3),
    shaped(4),
    shaped(4),
    **SOLID,
)
row(
    "batch_norm",
    lambda t, x, w: F(t).batch_norm(x, None, None, w, None, True),
    CUBE,
    shaped(3),
    **SOLID,
)


def running(t, x, w, b):
    mean, variance = (x[0, :, 0].detach() * 0 + start for start in (0.5, 2))
    mean, variance = (each + (w + b).detach() * 0 for each in (mean, variance))
    F(t).batch_norm(x, mean, variance, w, b, True, 0.3)
    return F(t).batch_norm(x, mean.clone(), variance.clone(), w, b), mean, variance


row("batch_norm", running, CUBE, shaped(3), shaped(3), **SOLID)


def attention(*operands, **options):
    def call(t, *tensors):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return F(t).scaled_dot_product_attention(*tensors, **options)

    row("scaled_dot_product_attention", call, *operands, dtypes=FLOATS, but=("0-d", "empty"))


attention(shaped(2, 3, 4), shaped(2, 5, 4), shaped(2, 5, 2), is_causal=True)
attention(shaped(2, 4, 3, 2), shaped(2, 2, 5, 2), shaped(2, 2, 5, 3), enable_gqa=True, scale=0.3)
attention(shaped(2, 6, 4), shaped(2, 2, 4), shaped(2, 2, 3), Operand((6, 2), dtype="bool"))
attention(shaped(2, 3, 4), shaped(1, 5, 4), shaped(1, 5, 2), shaped(2, 1, 5))

for name in "gelu silu mish logsigmoid softplus elu leaky_relu hardtanh hardswish".split():
    row(name, lambda t, x, name=name: getattr(F(t), name)(x * 1.5), X, dtypes=FLOATS)
row("hardsigmoid", lambda t, x: F(t).hardsigmoid(x * 1.5), X, dtypes=("float32",))
layer("gelu", X, approximate="tanh", but=())
layer("softplus", X, args=(3, 4), but=())
layer("glu", CUBE)
layer("embedding", index(5, 2, 3), shaped(5, 4))
layer("embedding", index(3, 7), shaped(3, 2), padding_idx=-2)
row(
    "dropout",
    lambda t, x: [F(t).dropout(x, *how) for how in [(0.0,), (1.0,), (0.5, False)]],
    X,
    dtypes=FLOATS,
)

for reduction in ("mean", "sum", "none"):
    layer("l1_loss", X, X, reduction=reduction)
    layer("huber_loss", X, X, reduction=reduction, delta=1.5)
    layer("smooth_l1_loss", X, X, reduction=reduction, beta=1.5)
    layer("binary_cross_entropy", UNIT, UNIT, reduction=reduction, orders=1)
    layer("binary_cross_entropy_with_logits", X, UNIT, reduction=reduction)
layer("kl_div", X, UNIT, reduction="batchmean")
layer("kl_div", X, X, reduction="sum", log_target=True)


def weighted(t, x, y, w):
    return F(t).binary_cross_entropy_with_logits(x, y, w.detach(), pos_weight=w.detach() * 2)


row("binary_cross_entropy_with_logits", weighted, X, UNIT, Operand((4,), "positive"), **SOLID)


def steps(name, **settings):
    def call(t, x, slope):
        weight = (x + slope).detach().clone()
        optimizer = getattr(t.optim, name)([weight], lr=0.1, **settings)
        for i in range(3):
            weight.grad = (slope * (i - 0.5) + x).detach().clone()
            optimizer.step()
        return weight.detach()

    return call


STEPPING = {"dtypes": FLOATS, "grad": False, "refused_by": ("vmap",)}
row("sgd_step_", steps("SGD"), X, X, **STEPPING)
row("sgd_step_", steps("SGD", momentum=0.9, dampening=0.2, weight_decay=0.1), X, X, **STEPPING)
row("sgd_step_", steps("SGD", momentum=0.5, nesterov=True), X, X, **STEPPING)
row("adamw_step_", steps("AdamW", betas=(0.8, 0.9), weight_decay=0.3), X, X, **STEPPING)
row("adamw_step_", steps("Adam", weight_decay=0.3, eps=0.1), X, X, **STEPPING)


def drawn_again(t):
    state = t.get_rng_state()
    first = t.rand(5)
    t.set_rng_state(state)
    return t.equal(first, t.rand(5)), t.equal(first, t.rand(5))


def conformed(t, x):
    if t is torch:
        return x.T.contiguous().T.double(), (1, 3)
    y = dispatch.call(op_table.CONFORM, x, (3, 4), (1, 3), t.float64, None)
    return y, y.stride()


row("get_rng_state", drawn_again)
row("set_rng_state", drawn_again)
row("conform", conformed, X, **SOLID)
