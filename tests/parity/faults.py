"""Faults that tensor libraries have shipped. Each stands for a whole kind.

Each URL is a public report of the same kind of fault in another library; the inputs are our own.
"""

import numpy as np

NAN, INF = float("nan"), float("inf")
EXPECTED = {
    "inplace_add_own_transpose": np.float32([[-4, 2, -3], [2, 8, 3], [-3, 3, -2]]),
    "inplace_add_shifted_self": np.float32([1, 2, 2, 2]),
    "upload_negative_stride": np.float32([9, 6, 3, 0]),
}


def _ramp(t, *shape, mod=11):
    """Small signed whole numbers in float32, so sums and products are exact."""
    n = int(np.prod(shape))
    return t.tensor(((np.arange(n) * 7 + 3) % mod - mod // 2).reshape(shape).astype(np.float32))


def inplace_through_strided_view(t):
    """In-place result never reaches a non-contiguous destination.

    https://github.com/pytorch/pytorch/issues/118115
    """
    base = t.arange(12.0).reshape(3, 4)
    view = base.t()[1::2]
    view.addcdiv_(
        t.tensor([[2.0, 4.0, 6.0], [8.0, 10.0, 12.0]]), t.tensor([2.0, 4.0, 8.0]), value=4
    )
    return base


def matmul_broadcast_batch(t):
    """Stride-0 batch is folded into one wrong GEMM.

    https://github.com/huggingface/candle/issues/3744
    """
    a, b = _ramp(t, 1, 2, 3), _ramp(t, 4, 3, 5)
    return a.expand(4, 2, 3) @ b, a[0, :1].expand(2, 3) @ b[1]


def inplace_add_own_transpose(t):
    """Operand overlaps the output; the result is x + x.T.

    https://github.com/cupy/cupy/issues/2407
    """
    x = _ramp(t, 3, 3)
    return x.add_(x.t())


def inplace_into_expanded(t):
    """Racing writes to a stride-0 destination; RAISES RuntimeError.

    https://github.com/cupy/cupy/issues/2405
    """
    return t.tensor([[1.0], [2.0]]).expand(2, 3).mul_(t.tensor([2.0, 3.0, 5.0]))


def upload_negative_stride(t):
    """Backward-strided source read from the wrong address.

    https://github.com/ml-explore/mlx/issues/2755
    """
    return t.tensor(np.arange(10, dtype=np.float32)[::-3])


def matmul_empty_inner_dim(t):
    """K=0 product returns stale memory instead of zeros.

    https://github.com/pytorch/pytorch/issues/31421
    """
    dirty = t.full((2, 4, 5), 7.0)
    del dirty
    a = t.ones(2, 4, 0, requires_grad=True)
    y = a @ t.ones(2, 0, 5)
    y.sum().backward()
    return y.detach(), a.grad


def float32_long_column_mean(t):
    """A running float32 sum stalls on a long outer axis.

    https://github.com/pytorch/pytorch/issues/38716
    """
    return t.tensor([1.0, 3.0]).expand(20_000_000, 2).contiguous().mean(dim=0)


def integer_floor_division(t):
    """Integer division goes through floats or rounds the wrong way.

    https://github.com/tinygrad/tinygrad/issues/10321
    """
    a, b = t.tensor([82, -9, 9, -9, 2**60 + 5]), t.tensor([41, 4, -4, -4, 3])
    return a // b, a % b, t.div(a, b, rounding_mode="trunc"), t.fmod(a, b)


def integer_division_by_zero(t):
    """SIGFPE kills the process; RAISES RuntimeError on CPU.

    https://github.com/pytorch/pytorch/pull/25837
    """
    return t.tensor([6, 5]) // t.tensor([3, 0])


def int_min_over_minus_one(t):
    """INT_MIN / -1 traps on x86; the quotient must wrap. Trunc mode would kill PyTorch 2.10.

    https://github.com/pytorch/pytorch/issues/138425
    """
    a, b = t.tensor([-(2**63), 7]), t.tensor([-1, -1])
    return a // b, a % b, t.fmod(a, b)


def nan_in_max_and_argmax(t):
    """Comparisons skip NaN, so max and argmax disagree.

    https://github.com/ml-explore/mlx/issues/4274
    """
    x = t.arange(70.0)
    x[41] = NAN
    x[67] = NAN
    return x.max(), x.argmax(), x.argmin(), t.maximum(x[40:43], t.tensor(50.0)), x[40:43].relu()


def beta_zero_ignores_nan(t):
    """beta=0 still multiplies the ignored input.

    https://github.com/pytorch/pytorch/issues/187521
    """
    return t.addmm(t.tensor([NAN, INF]), _ramp(t, 2, 3), _ramp(t, 3, 2), beta=0, alpha=2)


def grad_inplace_on_view(t):
    """Writing through a view must rewrite the history of its base and older views.

    https://github.com/pytorch/pytorch/issues/3313
    """
    x = t.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], requires_grad=True)
    w = t.tensor([10.0, 20.0], requires_grad=True)
    base = x.t() * 2
    older = base[:, 1]
    base[1].mul_(w)
    (base.sum() + older.sum()).backward()
    return x.grad, w.grad


def saved_tensor_changed_via_alias(t):
    """Version check misses a write through another view; RAISES RuntimeError.

    https://github.com/pytorch/pytorch/issues/197887
    """
    data, w = t.ones(2, 3), t.ones(2, requires_grad=True)
    loss = (data.t() * w).sum()
    data[1].zero_()
    loss.backward()
    return w.grad


def grad_at_ties(t):
    """Every tied maximum gets the whole gradient.

    https://github.com/microsoft/CNTK/issues/3855
    """
    a, b, c = (t.tensor([2.0, 7.0, 7.0, 1.0], requires_grad=True) for _ in range(3))
    (a.amax(dim=0) + b.max(dim=0)[0] + t.maximum(c, t.tensor(2.0)).sum()).backward()
    return a.grad, b.grad, c.grad


def grad_pow_at_zero(t):
    """0 * log(0) or 0 * 0**-1 makes the gradient NaN.

    https://github.com/ml-explore/mlx/issues/628
    """
    base = t.zeros(3, requires_grad=True)
    power = t.tensor([0.0, 1.0, 3.0], requires_grad=True)
    y = base**power
    y.sum().backward()
    return y.detach(), base.grad, power.grad


def rand_half_excludes_one(t):
    """Rounding to 16 bits lets rand return 1.0.

    https://github.com/pytorch/pytorch/issues/197079
    """
    t.manual_seed(5)
    draws = [t.rand(200_000, dtype=d).float() for d in (t.float16, t.bfloat16)]
    return tuple((x.max() < 1) & (x.min() >= 0) & ((x.mean() - 0.5).abs() < 0.01) for x in draws)


def view_over_2_31_elements(t):
    """Element count overflows int32 (stride-0 view, so huge byte offsets are NOT covered).

    https://github.com/ml-explore/mlx/issues/4539
    """
    rows = 2**19 + 3
    col = t.zeros(rows, 1, dtype=t.uint8)
    col[-1] = 9
    big = col.expand(rows, 4096)
    return t.tensor(big.numel()), big[-2:, -2:].clone(), big.amax(dim=0)[-3:]


def nan_in_sort(t):
    """NaN breaks the ordering; it must sort as the largest value.

    https://github.com/ml-explore/mlx/issues/2665
    """
    x = t.tensor([4.0, -NAN, -INF, INF, NAN, -2.0])
    values, indices = t.sort(x, stable=True)
    return values, indices, t.sort(x, descending=True)[0]


def grad_repeated_indices(t):
    """Repeated indices overwrite gradient instead of adding.

    https://github.com/pytorch/pytorch/issues/1631
    """
    x, y = t.zeros(4, requires_grad=True), t.zeros(4, requires_grad=True)
    index, weight = t.tensor([3, 1, 3, 3]), t.tensor([1.0, 2.0, 4.0, 8.0])
    ((x.gather(0, index) + y[t.tensor([-1, 1, 3, -1])]) * weight).sum().backward()
    return x.grad, y.grad


def complex_conjugate_matmul(t):
    """Lazy conjugation is dropped by matmul (gradient checked too).

    https://github.com/pytorch/pytorch/issues/148599
    """
    z = t.tensor([[1 + 2j, 3 - 1j]], requires_grad=True)
    y = z @ t.tensor([[2 + 1j, -4j]]).conj().t()
    y.real.sum().backward()
    return y.detach(), z.grad


def inplace_add_shifted_self(t):
    """Overlapping operand is read after it was written. NumPy is right, PyTorch 2.10 is not."""
    x = t.ones(4, 3)
    x[1:, :2].add_(x[:-1, :2])
    return x[:, 0]
