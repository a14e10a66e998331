"""PyTorch's own tables of ops, modules and optimizers, on the device beside the CPU."""

import copy

import pytest
import torch
from support.sampling import Sampler
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_optimizers import optim_db
from torch.testing._internal.common_utils import set_rng_seed
from torch.utils._pytree import tree_leaves, tree_map

import tensord.torch  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore")

# docs/pytorch.md has the same two lists.
MISSING = {
    "chalf",
    "nn.functional.interpolate.inter-area",
    "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu",
}
AS_ON_CUDA = {"_native_batch_norm_legit", "native_batch_norm"}  # Only their first result is shared.
# Results that are random or unset, or whose signs are free, agree only in shape and dtype.
BY_FORM = """bernoulli cauchy dropout eig empty exponential fractional_max_pool geometric lowrank
    multi_head_attention multinomial normal qr rand resize rrelu svd uniform""".split()
TOLERANCE = {torch.float32: 2e-3, torch.float64: 1e-6}
SAMPLES = 6  # Of one entry's inputs.


def pytest_generate_tests(metafunc):
    sampler = Sampler(metafunc.config)
    ops = [
        (op, dtype) for op in op_db for dtype in TOLERANCE if dtype in op.supported_dtypes("cpu")
    ]
    for name, table, sampled, emulated, label in [
        ("op_entry", ops, 200, 6, lambda entry: f"{entry[0].full_name}-{entry[1]}"),
        ("module_entry", module_db, 30, 2, lambda entry: entry.name),
        ("optimizer_entry", optim_db, 5, 1, lambda entry: entry.name),
    ]:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, sampler.pick(table, name, sampled, emulated), ids=label)


def spread(samples, sampler):
    return samples[:: max(1, len(samples) // (1 if sampler.is_emulated else SAMPLES))]


def tensors_in(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def is_strided(tree):
    return all(x.layout == torch.strided and not x.is_nested for x in tensors_in(tree))


def moved(tree, device):
    """Each tensor keeps its strides, its offset and the rest of its storage."""

    def move(x):
        if not isinstance(x, torch.Tensor):
            return device if isinstance(x, str) and x == "cpu" else x
        plain = x.detach().resolve_conj().resolve_neg()
        whole = plain.as_strided((plain.untyped_storage().nbytes() // x.itemsize,), (1,), 0)
        view = whole.to(device, copy=True).as_strided(
            x.shape, plain.stride(), plain.storage_offset()
        )
        return view.detach().requires_grad_(x.requires_grad)

    return tree_map(move, tree)


def with_gradients(results, inputs):
    outputs = [y for y in tensors_in(results) if y.requires_grad]
    leaves = [x for x in tensors_in(inputs) if x.requires_grad]
    if not (outputs and leaves):
        return tree_leaves(results)
    seeds = [(torch.arange(y.numel()) % 5 - 1.5).view(y.shape).to(y) for y in outputs]
    return [*tree_leaves(results), *torch.autograd.grad(outputs, leaves, seeds, allow_unused=True)]


def assert_agree(got, want, dtype, by_value=True):
    if by_value:
        near = dict.fromkeys(("rtol", "atol"), TOLERANCE[dtype])
        torch.testing.assert_close(got, want, equal_nan=True, check_device=False, **near)
    else:
        got, want = ([(x.shape, x.dtype) for x in tensors_in(each)] for each in (got, want))
        assert got == want


def run_op(op, sample, device, by_value):
    x, args, kwargs = moved((sample.input, sample.args, sample.kwargs), device)
    if op.name == "tensor_split":  # Its indices stay on the CPU, on every device.
        args = sample.args
    results = op(x, *args, **kwargs)
    results = results[0] if op.name in AS_ON_CUDA else results
    return with_gradients(results, (x, args, kwargs) if by_value else ())


def test_an_op_gives_the_cpus_values_and_gradients(op_entry, sampler):
    op, dtype = op_entry
    grad = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")

    def compare():
        set_rng_seed(sampler.seed)
        # Its wrapper, sample_inputs, would spend most of the test's time on walking the stack.
        samples = list(op.sample_inputs_func(op, "cpu", dtype, grad))
        for sample in spread(samples, sampler):
            is_random = any(word in op.name for word in BY_FORM) or sample.kwargs.get("dropout_p")
            try:
                want = run_op(op, sample, "cpu", not is_random)
            except Exception:  # The table has inputs for other devices too.
                continue
            if is_strided((sample.input, sample.args, want)):
                assert_agree(
                    run_op(op, sample, "tensord", not is_random), want, dtype, not is_random
                )

    if op.full_name in MISSING:
        with pytest.raises(NotImplementedError, match="tensord"):
            compare()
    else:
        compare()


@pytest.mark.parametrize("training", [False, True])
def test_a_module_gives_the_cpus_values_gradients_and_buffers(module_entry, training, sampler):
    options = {"device": "cpu", "dtype": torch.float64, "requires_grad": True, "training": training}
    samples = [
        x for x in module_entry.module_inputs_func(module_entry, **options) if x.forward_input
    ]
    for sample in spread(samples, sampler):
        made = sample.constructor_input
        module = module_entry.module_cls(*made.args, **made.kwargs).double().train(training)
        if isinstance(module, torch.nn.modules.lazy.LazyModuleMixin):  # So that both get one draw.
            module(*sample.forward_input.args)
        dropouts = [m for m in module.modules() if isinstance(m, torch.nn.Dropout) and m.p]
        is_random = training and bool(dropouts or "RReLU" in module_entry.name)
        is_random |= "Fractional" in module_entry.name and module._random_samples is None

        def run(device, module=module, call=sample.forward_input):
            placed = copy.deepcopy(module).to(device)
            if getattr(placed, "_random_samples", None) is not None:
                placed._random_samples = placed._random_samples.to(device)
            args, kwargs = moved((call.args, call.kwargs), device)
            results = placed(*args, **kwargs)
            leaves = args, kwargs, list(placed.parameters())
            return with_gradients(results, leaves), list(placed.buffers())

        assert_agree(run("tensord"), run("cpu"), torch.float64, not is_random)


def test_an_optimizer_takes_the_cpus_steps(optimizer_entry, sampler):
    def descend(device, options):
        wave = torch.arange(12, dtype=torch.float64).sin()
        weights = [
            x.to(device, copy=True).requires_grad_() for x in (wave.view(3, 4), wave.view(2, 6))
        ]
        optimizer = optimizer_entry.optim_cls(weights, **copy.deepcopy(options))

        def closure():
            optimizer.zero_grad()
            loss = (weights[0].view(2, 6) * weights[1] - 1).square().sum()
            loss.backward()
            return loss

        for _ in range(3):
            optimizer.step(closure)
        return weights

    if optimizer_entry.only_supports_sparse_grads:
        with pytest.raises(NotImplementedError, match="no sparse"):
            torch.ones(1, device="tensord").to_sparse()
        return
    precision = (
        torch.float32 if optimizer_entry.name == "Muon" else torch.float64
    )  # It uses bfloat16.
    inputs = optimizer_entry.optim_inputs_func(device="cpu")
    for sample in inputs[: 1 if sampler.is_emulated else None]:
        want = descend("cpu", sample.kwargs)
        for way in ("plain", *optimizer_entry.supported_impls):
            if way != "differentiable":
                options = {**sample.kwargs, **({} if way == "plain" else {way: True})}
                if not (way == "foreach" and isinstance(options.get("lr"), torch.Tensor)):
                    assert_agree(descend("tensord", options), want, precision)
