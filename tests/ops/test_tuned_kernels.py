"""Each tuned kernel agrees with its composite, and with PyTorch in float64."""

import math
import random

import pytest
import torch
from support.daemon_process import DaemonProcess

import tensord as td

EPSILON = {"float32": 2**-18, "float16": 2**-10, "bfloat16": 2**-7}


@pytest.fixture(scope="module")
def untuned():
    with DaemonProcess("--notuned_kernels") as daemon:
        yield daemon


@pytest.fixture
def draws(sampler, request):
    """A source of random choices for each case of a test."""
    return [random.Random(f"{request.node.name} {seed}") for seed in sampler.seeds(200, 8, 1)]


class Operand:
    """Values that every library gets alike, in a layout that `rng` picks."""

    def __init__(self, rng, dtype, *shape, spread=1.0, grad=True):
        generator = torch.Generator().manual_seed(rng.getrandbits(32))
        values = torch.randn(shape, generator=generator) * spread
        self.values = values > -0.5 if dtype == "bool" else values.to(getattr(torch, dtype))
        self.grad = grad and self.values.is_floating_point()
        self.order = list(range(len(shape)))
        if len(shape) > 1 and rng.random() < 0.5:
            i = rng.randrange(len(shape) - 1)
            self.order[i : i + 2] = i + 1, i
        self.margin = rng.choice([0, 0, 3])

    def on(self, t):
        values = self.values
        if t is torch:
            wide = values.double() if values.is_floating_point() else values
            return wide.clone().requires_grad_(self.grad)
        stored = values.permute(self.order)
        stored = torch.cat([stored[..., :1]] * self.margin + [stored], -1)
        x = td.from_dlpack(stored, device=td.get_default_device())[..., self.margin :]
        return x.permute(self.order).requires_grad_(self.grad)


def outcome(t, function, operands):
    """The result and the gradients, in float64."""
    tensors = [x.on(t) for x in operands]
    leaves = [x for x in tensors if x.requires_grad]
    result = function(t, *tensors)
    gradients = ()
    if leaves:
        seed = (torch.arange(result.numel()) * 7 % 5 - 2.0).reshape(tuple(result.shape)) / 2
        seed = t.tensor(seed.tolist(), dtype=result.dtype).reshape(result.shape)
        gradients = t.autograd.grad(result, leaves, seed)
    return [torch.from_dlpack(x.detach().double().cpu()) for x in (result, *gradients)]


def check(untuned, dtype, function, *operands, slack=1, floor=1e-30):
    """A sum's error follows its terms, of which the largest result gives the size."""
    want = outcome(torch, function, operands)
    tuned = outcome(td, function, operands)
    with td.connect(untuned.address):
        composite = outcome(td, function, operands)
    for a, b, exact in zip(tuned, composite, want, strict=True):
        size = max(exact.nan_to_num(0, 0, 0).abs().max().item(), floor)
        near = {"rtol": 0, "atol": slack * EPSILON[dtype] * size, "equal_nan": True}
        torch.testing.assert_close(a, exact, **near)
        torch.testing.assert_close(b, exact, **near)


def linear(t, *tensors):
    return t.nn.functional.linear(*tensors)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_narrow_products(untuned, draws, dtype):
    for rng in draws:
        m, n = rng.choice([1, 1, 2, 4, 5, 50]), rng.choice([1, 7, 65, 304])
        k = rng.choice([2, 31, 264, 700, 1072])
        x, weight = Operand(rng, dtype, m, k), Operand(rng, dtype, n, k)
        check(untuned, dtype, linear, x, weight, *[Operand(rng, dtype, n)] * rng.randrange(2))
        batch = Operand(rng, dtype, 2, 1, m, k), Operand(rng, dtype, 3, k, n)
        # A gradient adds up the batch's rounded products, which may cancel.
        check(untuned, dtype, lambda t, a, b: a @ b, *batch, slack=2, floor=math.sqrt(max(m, n)))


@pytest.mark.large
@pytest.mark.parametrize("shape", [(1, 17000, 20), (3, 40, 17000), (1100, 20, 2100), (1, 1, 70000)])
def test_narrow_products_that_take_several_pieces(untuned, shape):
    m, n, k = shape
    for seed in range(2):
        rng = random.Random(seed)
        operands = [Operand(rng, "bfloat16", *size, grad=False) for size in [(m, k), (n, k), (n,)]]
        check(untuned, "bfloat16", linear, *operands)


def test_the_cpu_adds_a_bias_before_it_rounds():
    parts = [[256.0, 1.0]], [[1.0, 1.0]] * 3, [-256.0] * 3
    assert linear(td, *(td.tensor(x, device="cpu").bfloat16() for x in parts)).tolist() == [[1] * 3]


def dequantized(packed, scales):
    """The format, as the manual gives it."""
    levels = packed.long()
    if packed.dtype == torch.uint8:
        levels = torch.stack([levels % 16, levels // 16], -1).flatten(-2) - 8
    return levels * scales.double().repeat_interleave(levels.shape[-1] // scales.shape[-1], -1)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("dtype", EPSILON)
def test_quantized_products(untuned, draws, dtype, bits):
    for rng in draws:
        m, n = rng.choice([1, 1, 3, 5, 50]), rng.choice([1, 7, 65, 300])
        group = rng.choice([32, 32, 64, 128, 6])
        k = group * rng.choice([1, 3, 10])
        weight = Operand(rng, dtype, n, k, grad=False).on(td)
        parts = [
            torch.from_dlpack(x.cpu()).clone() for x in td.quantize_weight(weight, bits, group)
        ]

        def function(t, x, *bias, parts=parts):
            if t is torch:
                return linear(t, x, dequantized(*parts), *bias)
            return td.quantized_linear(
                x, *(td.from_dlpack(p, device=x.device) for p in parts), *bias
            )

        bias = [Operand(rng, dtype, n)] * rng.randrange(2)
        check(untuned, dtype, function, Operand(rng, dtype, m, k), *bias, floor=1)


@pytest.mark.parametrize("bits", [8, 4])
def test_a_quantized_product_takes_vectors_of_any_size_and_passes_on_nan(bits):
    rng = random.Random(0)
    weight = Operand(rng, "float32", 9, 96, grad=False).on(td)
    parts = td.quantize_weight(weight, bits)
    exact = dequantized(*(torch.from_dlpack(x.cpu()) for x in parts))
    x = Operand(rng, "float32", 4, 96, grad=False)
    x.values *= torch.tensor([[1e-20], [1e30], [1], [1]])
    x.values[2, 8:] = 0
    x.values[2, 3], x.values[3, 70] = 2 - 2**-20, math.nan
    got = torch.from_dlpack(td.quantized_linear(x.on(td), *parts).double().cpu())
    want = x.on(torch) @ exact.T
    size = want.abs().amax(1, keepdim=True)
    torch.testing.assert_close(
        got / size, want / size, rtol=0, atol=EPSILON["float32"], equal_nan=True
    )
    assert got[3].isnan().all()


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize("kind", ["plain", "causal", "bool mask", "float mask", "cache"])
def test_attention(untuned, draws, dtype, kind):
    for rng in draws:
        batch, shared, group = rng.choice([1, 2]), rng.choice([1, 2]), rng.choice([1, 3])
        queries, keys = rng.choice([1, 1, 2, 9, 130]), rng.choice([1, 5, 70, 300])
        depth, width = rng.choice([4, 20, 64]), rng.choice([3, 64])
        operands = [
            Operand(rng, dtype, batch, shared * group, queries, depth),
            Operand(rng, dtype, batch, shared, keys, depth),
            Operand(rng, dtype, batch, shared, keys, width),
        ]
        if kind.endswith(("mask", "cache")):
            shape = [rng.choice([1, size]) for size in (batch, shared * group, queries)]
            mask = Operand(rng, dtype if kind == "float mask" else "bool", *shape, keys, grad=False)
            hidden = -math.inf if kind == "float mask" else False
            mask.values[..., rng.randrange(keys) if kind == "cache" else keys :] = hidden
            mask.values[..., 1:2, :] = hidden  # A query that sees nothing.
            operands.append(mask)

        options = {
            "is_causal": kind == "causal",
            "enable_gqa": True,
            "scale": rng.choice([None, 0.2]),
        }

        def function(t, *tensors, options=options):
            return attend(t, *tensors, **options)

        check(untuned, dtype, function, *operands, slack=4, floor=1)


@pytest.mark.parametrize("queries", [1, 40, 128])
@pytest.mark.parametrize("kind", ["plain", "causal", "bool mask", "float mask"])
def test_attention_with_the_heads_of_real_models(untuned, draws, queries, kind):
    """Their sizes fill whole vectors, which a GPU's own kernel and cuDNN need."""
    for rng in draws[:40]:
        dtype = rng.choice(["bfloat16", "float16", *["float32"] * (queries == 1)])
        batch, shared, group = rng.choice([1, 2]), rng.choice([1, 2]), rng.choice([1, 2, 3, 7, 8])
        size, keys = rng.choice([8, 40, 128]), rng.choice([7, 128, 1100 if queries == 1 else 150])
        shapes = [(batch, shared * group, queries, size), *[(batch, shared, keys, size)] * 2]
        operands = [Operand(rng, dtype, *shape) for shape in shapes]
        for each in operands if queries == 1 else ():
            each.margin = 0
        if kind.endswith("mask"):
            shape = [rng.choice([1, n]) for n in shapes[0][:3]]
            mask = Operand(rng, dtype if kind == "float mask" else "bool", *shape, keys, grad=False)
            hidden = -math.inf if kind == "float mask" else False
            mask.values[..., rng.randrange(keys) :] = mask.values[:, 1:2, -1] = hidden
            operands.append(mask)

        def function(t, *tensors):
            return attend(t, *tensors, is_causal=kind == "causal", enable_gqa=True)

        check(untuned, dtype, function, *operands, slack=4, floor=1)


def attend(t, *tensors, **options):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return t.nn.functional.scaled_dot_product_attention(*tensors, **options)


def test_attention_with_huge_scores_and_nan(untuned):
    rng = random.Random(0)
    query, key, value = (Operand(rng, "float32", 2, length, 8) for length in (3, 300, 300))
    query.values, key.values = (query.values * 32).round(), (key.values * 32).round()
    for each in (query, key):
        each.grad = False
    check(untuned, "float32", attend, query, key, value, slack=64)
    query.values[0, 1, 2] = math.nan
    value.grad = False
    check(untuned, "float32", attend, query, key, value, slack=64)


def test_attention_under_a_mask_of_the_lowest_float_weighs_all_keys_alike():
    query, value = td.ones(1, 2, 4), td.ones(1, 5, 4, requires_grad=True)
    attend(td, query, td.ones(1, 5, 4), value, td.full((2, 5), td.finfo().min)).sum().backward()
    assert value.grad.flatten().tolist() == pytest.approx([2 / 5] * 20)


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_norms(untuned, draws, dtype, name):
    for rng in draws:
        rows, shape = rng.choice([(), (3,), (2, 70)]), rng.choice([(5,), (3, 11), (1000,)])
        x = Operand(rng, dtype, *rows, *shape, spread=rng.choice([1e-3, 1, 1e3]))
        count = rng.randrange(3 if name == "layer_norm" else 2)
        parameters = [Operand(rng, dtype, *shape) for _ in range(count)]

        def function(t, x, *parameters, shape=shape):
            return getattr(t.nn.functional, name)(x, shape, *parameters, eps=1e-4)

        check(untuned, dtype, function, x, *parameters, slack=2)


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_of_rows_that_start_anywhere(untuned, draws, dtype, name):
    for rng in draws[:40]:
        length = rng.choice([3, 64, 1001, 9000, 17003])
        x = Operand(rng, dtype, rng.choice([1, 5]), length, spread=rng.choice([1, 5]))
        x.values[:, 1 : rng.randrange(length) if name == "softmax" else 1] = -math.inf
        check(untuned, dtype, lambda t, x: getattr(x, name)(-1), x, slack=4, floor=1 / 8)


def test_layer_norm_keeps_a_small_variance_about_a_large_mean(untuned):
    x = Operand(random.Random(0), "float32", 3, 64)
    x.values = (x.values * 4).round() + 8192
    check(untuned, "float32", lambda t, x: t.nn.functional.layer_norm(x, (64,)), x)


@pytest.mark.parametrize("dtype", EPSILON)
def test_cross_entropy(untuned, draws, dtype):
    for rng in draws:
        rows, classes = rng.choice([2, 9, 40]), rng.choice([2, 37, 5000])
        logits = Operand(rng, dtype, rows, classes, spread=rng.choice([1, 1e3]))
        labels = [-100, *(rng.randrange(1, classes) for _ in range(rows - 1))]
        logits.values[:, 0] = rng.choice([0, -math.inf])
        weight = Operand(rng, dtype, classes, grad=False)
        weight.values = weight.values.abs() + 0.5
        reduction = rng.choice(["none", "mean"])

        def function(t, x, *weight, labels=labels, reduction=reduction):
            return t.nn.functional.cross_entropy(x, t.tensor(labels), *weight, reduction=reduction)

        check(untuned, dtype, function, logits, *[weight] * rng.randrange(2), slack=4, floor=1)


@pytest.mark.parametrize("dtype", EPSILON)
def test_convolution_of_any_layout(untuned, draws, dtype):
    for rng in draws[:4]:
        groups = rng.choice([1, 2])
        x, weight = Operand(rng, dtype, 2, 4 * groups, 6, 5), Operand(rng, dtype, 6, 4, 3, 2)
        settings = (rng.choice([1, 2]),), (1,), (1,), False, (0,), groups

        def function(t, x, weight, settings=settings):
            x = x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
            return (
                t.aten.convolution(x, weight, None, *settings)
                if t is td
                else t.convolution(x, weight, None, *settings)
            )

        check(untuned, dtype, function, x, weight, slack=2)


F = td.nn.functional
ONE_KERNEL = {
    "attention": lambda x: F.scaled_dot_product_attention(
        x[None], x[None], x[None], is_causal=True
    ),
    "convolution": lambda x: F.conv1d(x[None], x[:, :, None]),
    "layer norm": lambda x: F.layer_norm(x, (64,), x[0], x[1]),
    "linear": lambda x: F.linear(x, x, x[0]),
    "RMS norm": lambda x: F.rms_norm(x, (64,), x[0]),
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_an_op_in_16_bits_is_one_kernel_on_the_cpu(name):
    x = td.ones(64, 64, device="cpu").bfloat16()
    td.synchronize()
    before = td.stats()["kernel_launches"]
    result = ONE_KERNEL[name](x)
    td.synchronize()
    assert td.stats()["kernel_launches"] - before == 1 and result.dtype is td.bfloat16


@pytest.mark.parametrize("name", ["attention", "layer norm", "cross-entropy"])
def test_an_input_and_the_output_may_be_overwritten_before_the_backward_pass(name):
    def gradient(overwrites):
        leaf = td.arange(4096.0).reshape(64, 64).sin().requires_grad_()
        x = leaf * 1
        result = {
            "attention": lambda: F.scaled_dot_product_attention(x, leaf, leaf),
            "layer norm": lambda: F.layer_norm(x, (64,)),
            "cross-entropy": lambda: F.cross_entropy(x, td.arange(64), reduction="none"),
        }[name]()
        if overwrites:
            x.zero_()
        (result.mul_(3) if overwrites else result * 3).sin().sum().backward()
        return torch.tensor(leaf.grad.tolist())

    torch.testing.assert_close(gradient(True), gradient(False), rtol=1e-4, atol=1e-4)


def test_a_bad_label_spoils_the_loss_and_the_gradient():
    x = td.ones(2, 3, requires_grad=True)
    loss = F.cross_entropy(x, td.tensor([0, 3]))
    loss.backward()
    for spoiled in (loss, x.grad):
        with pytest.raises(IndexError, match="3"):
            spoiled.tolist()


def test_a_product_of_int8_is_exact():
    generator = torch.Generator().manual_seed(0)
    a = torch.randint(-128, 128, (19, 2500), generator=generator, dtype=torch.int8)
    a[0] = -128
    x = td.from_dlpack(a, device=td.get_default_device())
    assert td.aten.int_mm(x, x.T).tolist() == (a.long() @ a.long().T).tolist()
