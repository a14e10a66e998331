"""The ops that serve the PyTorch device, each beside the ATen op that it stands for."""

import torch

from op_table.rows import CUBE, X, index, pair, shaped

aten = torch.ops.aten


def off_tape(name, ours, theirs, *operands, **options):
    """`ours` gets the daemon's op, in place of the library."""

    def call(t, *tensors):
        return ours(getattr(t.aten, name), *tensors)

    pair(f"aten_{name}", call, theirs, *operands, grad=False, **options)


def gradients(function, grad, *operands):
    leaves = [x.detach().requires_grad_() for x in operands]
    return torch.autograd.grad(function(*leaves), leaves, grad)


def moments(x, dims):
    wide = x.double() if x.element_size() == 8 else x.float()
    return wide.mean(dims, True), (wide.var(dims, False, True) + 0.1).rsqrt()


def flat(results):
    """PyTorch's devices differ in the dtype of 16-bit statistics."""
    return results[0], [x.flatten().to(results[0].dtype) for x in results[1:]]


def groups(x):
    return moments(x.reshape(2, 3, -1), 2)


ROW, CHANNELS = shaped(4), shaped(3)
F = torch.nn.functional

for name, function in [("softmax", torch.softmax), ("log_softmax", torch.log_softmax)]:
    off_tape(
        f"{name}_backward",
        lambda op, grad, x, name=name: op(grad, getattr(x, name)(1), 1),
        lambda grad, x, f=function: gradients(lambda x: f(x, 1), grad, x)[0],
        X,
        X,
    )
off_tape(
    "dropout",
    lambda op, x: (op(x, 0.0), op(x, 1.0)),
    lambda x: (aten.native_dropout(x, 0.0, True), aten.native_dropout(x, 1.0, True)),
    X,
)
off_tape(
    "dropout_backward",
    lambda op, x, y: op(x, y > 0, 1.5),
    lambda x, y: aten.native_dropout_backward(x, y > 0, 1.5),
    X,
    X,
)
off_tape(
    "nll_loss",
    lambda op, x, y, w: op(x, y, w, 2, "sum"),
    lambda x, y, w: aten.nll_loss_forward(x, y, w, 2, 2),
    X,
    index(4, 3),
    ROW,
)

off_tape(
    "layer_norm",
    lambda op, x, w, b: flat(op(x, [4], w, b, 0.1)),
    lambda x, w, b: flat(aten.native_layer_norm(x, [4], w, b, 0.1)),
    *(CUBE, ROW, ROW),
)
off_tape(
    "layer_norm_backward",
    lambda op, grad, x, w: op(grad, x, [4], *moments(x, 2), w),
    lambda grad, x, w: gradients(lambda x, *wb: F.layer_norm(x, [4], *wb, 0.1), grad, x, w, w),
    *(CUBE, CUBE, ROW),
)
off_tape(
    "rms_norm",
    lambda op, x, w: flat(op(x, [4], w, 0.1)),
    lambda x, w: flat(aten._fused_rms_norm(x, [4], w, 0.1)),
    *(CUBE, ROW),
)
off_tape(
    "rms_norm_backward",
    lambda op, grad, x, w: op(grad, x, [4], (x.square().mean(2, True) + 0.1).rsqrt(), w),
    lambda grad, x, w: gradients(lambda x, w: F.rms_norm(x, [4], w, 0.1), grad, x, w),
    *(CUBE, CUBE, ROW),
)
off_tape(
    "group_norm",
    lambda op, x, w, b: flat(op(x, 3, w, b, 0.1)),
    lambda x, w, b: flat(aten.native_group_norm(x.contiguous(), w, b, 2, 3, 4, 3, 0.1)),
    *(CUBE, CHANNELS, CHANNELS),
)
off_tape(
    "group_norm_backward",
    lambda op, grad, x, w: op(grad, x, 3, *groups(x), w),
    lambda grad, x, w: gradients(lambda x, *wb: F.group_norm(x, 3, *wb, 0.1), grad, x, w, w),
    *(CUBE, CUBE, CHANNELS),
)
off_tape(
    "batch_norm",
    lambda op, x, w, b: flat(op(x, None, None, w, b, True, 0.5, 0.1)),
    lambda x, w, b: flat(aten.native_batch_norm(x, w, b, None, None, True, 0.5, 0.1)),
    *(CUBE, CHANNELS, CHANNELS),
)
off_tape(
    "batch_norm_backward",
    lambda op, grad, x, w: op(grad, x, *moments(x, (0, 2)), w, True),
    lambda grad, x, w: gradients(
        lambda x, *wb: F.batch_norm(x, None, None, *wb, True, eps=0.1), grad, x, w, w
    ),
    *(CUBE, CUBE, CHANNELS),
)
off_tape(
    "convolution",
    lambda op, x, w, b: op(x.transpose(1, 2), w, b, [2], [1], [1], False, [0], 1),
    lambda x, w, b: aten.convolution(x.transpose(1, 2), w, b, [2], [1], [1], False, [0], 1),
    *(CUBE, shaped(3, 4, 2), CHANNELS),
)
off_tape("int_mm", lambda op, x: op(x, x.T), lambda x: x.int() @ x.int().T, X, dtypes=("int8",))

QUERY, SHARED, LABELS = shaped(4, 3, 2), shaped(2, 5, 2), index(4, 3)


def attend(query, key, value):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)


def scores_of(query, key):
    scores = query.double() @ key.double().repeat_interleave(2, 0).mT / 2**0.5
    return scores.masked_fill(torch.ones(3, 5).triu(1) > 0, -torch.inf)


def with_log_sum_exp(results, dtype):
    return results[0].to(dtype), results[1].sum(-1).to(dtype)


off_tape(
    "attention",
    lambda op, q, k, v: with_log_sum_exp(op(q, k, v, None, True, None), q.dtype),
    lambda q, k, v: (attend(q, k, v), scores_of(q, k).logsumexp(-1).to(q.dtype)),
    *(QUERY, SHARED, SHARED),
)
pair(
    "aten_attention_backward",
    lambda t, grad, *x: t.aten.attention_backward(
        grad, *x, None, *t.aten.attention(*x, None, True, None), True, None
    ),
    lambda grad, *x: gradients(attend, grad, *x),
    *(QUERY, QUERY, SHARED, SHARED),
    grad=False,
)
off_tape(
    "cross_entropy",
    lambda op, x, y: with_log_sum_exp(op(x, y, 2), x.dtype),
    lambda x, y: (F.cross_entropy(x, y, ignore_index=2, reduction="none"), x.logsumexp(1)),
    *(X, LABELS),
)
pair(
    "aten_cross_entropy_backward",
    lambda t, grad, x, y: t.aten.cross_entropy_backward(
        grad, x, y, t.aten.cross_entropy(x, y, 2)[1], 2
    ),
    lambda grad, x, y: gradients(
        lambda x: F.cross_entropy(x, y, ignore_index=2, reduction="none"), grad, x
    )[0],
    *(CHANNELS, X, LABELS),
    grad=False,
)


def update(name, ours, theirs, count):
    """Both get lists: of a weight, a gradient, each of `count` states, and a step's number."""

    def run(step, x, grad):
        lists = [[x.contiguous().clone()], [grad.contiguous().clone()]]
        lists += [[(x * grad).abs().contiguous() + i] for i in range(count)]
        step(*lists, [(x.sum() * 0 + 3).float()])
        return lists

    off_tape(
        name,
        lambda op, *operands: run(lambda *lists: ours(op, *lists), *operands),
        lambda *operands: run(theirs, *operands),
        *(X, X),
    )


ADAM = {"lr": 0.1, "beta1": 0.8, "beta2": 0.9, "weight_decay": 0.3, "eps": 0.01, "maximize": True}
SGD = {"lr": 0.1, "momentum": 0.5, "dampening": 0.0, "weight_decay": 0.3, "nesterov": True}
SGD |= {"is_first_step": False, "maximize": False}
ADAGRAD = {"lr": 0.1, "lr_decay": 0.2, "weight_decay": 0.3, "eps": 0.01, "maximize": False}
for decoupled, fused in [(False, aten._fused_adam_), (True, aten._fused_adamw_)]:
    update(
        "fused_adam_",
        lambda op, *lists, decoupled=decoupled: op(*lists, decoupled=decoupled, **ADAM),
        lambda *lists, fused=fused: fused(*lists, amsgrad=True, **ADAM),
        3,
    )


def uncounted(op, x):
    steps = [(x.sum() * 0 + 3).float() for _ in range(2)]
    for taken, count in enumerate(steps):
        op([count], count * 0 + taken)
    return steps


off_tape("uncount_step_", uncounted, lambda x: [torch.tensor(2.0), torch.tensor(3.0)], X)
update(
    "fused_sgd_",
    lambda op, *lists: op(*lists[:3], **SGD),
    lambda *lists: aten._fused_sgd_(*lists[:3], **SGD),
    1,
)
update(
    "fused_adagrad_",
    lambda op, *lists: op(*lists, **ADAGRAD),
    lambda *lists: aten._fused_adagrad_(*lists, **ADAGRAD),
    1,
)


def unscaled(op, x):
    found = []
    for grad in (x.contiguous().clone(), x.contiguous() / 0):
        flag = (x.sum() * 0).float()
        op([grad], flag, flag + 0.25)
        found += grad, flag
    return found


def rescaled(op, x):
    zero = (x.sum() * 0).float()
    scale, tracker, found = zero + 8, zero.int(), []
    for overflowed in (0, 0, 0, 1, 0):
        op(scale, tracker, zero + overflowed, 2.0, 0.25, 2)
        found += scale.clone(), tracker.clone()
    return found


UNSCALE = aten._amp_foreach_non_finite_check_and_unscale_
off_tape("amp_unscale_", unscaled, lambda x: unscaled(UNSCALE, x), X)
off_tape("amp_update_scale_", rescaled, lambda x: rescaled(aten._amp_update_scale_, x), X)

FACTORED = {"dtypes": ("float64", "complex128"), "but": ("0-d", "empty", "broadcast")}
TALL, SQUARE = shaped(2, 4, 3), shaped(2, 3, 3)
off_tape("lu_factor", lambda op, a: op(a), torch.linalg.lu_factor_ex, TALL, **FACTORED)
off_tape("geqrf", lambda op, a: op(a), torch.geqrf, TALL, **FACTORED)
off_tape(
    "cholesky",
    lambda op, a: (op(a @ a.mH, True), op(-a @ a.mH)[1]),
    lambda a: (
        torch.linalg.cholesky_ex(a @ a.mH, upper=True),
        torch.linalg.cholesky_ex(-a @ a.mH)[1],
    ),
    SQUARE,
    **FACTORED,
)
off_tape(
    "householder_product",
    lambda op, a, tau: op(a, tau),
    torch.linalg.householder_product,
    TALL,
    shaped(2, 2),
    **FACTORED,
)
off_tape(
    "pivoted_rows",
    lambda op, swaps: op(swaps + 1, 4),
    lambda swaps: torch.lu_unpack(torch.ones(2, 4, 3), swaps.int().contiguous() + 1)[0].argmax(2),
    index(4, 2, 3),
    dtypes=("int64",),
)
