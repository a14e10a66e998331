"""Fusion changes how much is launched and stored, and nothing else."""

import random

import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.raw_client import RawClient, call, integers
from support.sampling import Sampler

import tensord as td

STEPS = 40
SHAPES = [(5, 7), (3, 50, 33), (70, 130), (2, 4099)]
DTYPES = "float32 float32 float32 float64 float16 bfloat16 int32 int64 uint8".split()
FORMS = """{0} + {1}; {0} * {1}; {0} - {1} * 3; {0} * 0.3; t.maximum({0}, {1}); ({0} * 0.1).tanh()
    {0}.float().sin(); {0}.abs().sqrt(); t.where({0} > {1}, {0}, {1}); {0} / ({1}.abs() + 1)
    {0}.to(t.{dtype}); {0}.clone(); {0}.sum(); {0}.sum(-1, True); {0}.float().mean(0, True)
    ({0} * {1}).sum(-1, True); (({0} - {1}) ** 2).float().mean(); {0}.amax(0, True); {0}.flip(-1)
    {0}.double().softmax(-1); {0}.float().cumsum(-1); {0}.transpose(0, -1).clone().transpose(0, -1)
    {0} + t.rand_like({0}, dtype=t.float32); {0}.float().var(-1, keepdim=True, correction=0)"""
WRITES = """{0}.add_({1}.to({0}.dtype)); {0}.mul_(2); {0}.copy_({1}); {0}[..., ::2].mul_(3)
    {0}[1:].copy_({0}[:-1]); {0}[0].zero_(); {0}.copy_({0}.flip(0) + 1)"""


def choices(text):
    return [form.strip() for form in text.replace("\n", ";").split(";")]


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", Sampler(metafunc.config).seeds(300, 50, emulated=4))


@pytest.fixture(scope="module")
def unfused():
    with DaemonProcess("--nofusion") as daemon:
        yield daemon.address


def inputs_for(seed, turn):
    rng, shape = np.random.default_rng([seed, turn]), SHAPES[seed % len(SHAPES)]
    shapes = [shape, shape, shape[::-1], shape[-1:], (*shape[:-1], 1)]
    tensors = [td.tensor(rng.uniform(-3, 3, s).astype(np.float32)) for s in shapes]
    return [tensors[0].requires_grad_(), tensors[1], tensors[2].T, *tensors[3:]]


def random_function(seed):
    """Of five tensors. Lines are tried as they are written, and those that fail are left out."""
    rng, lines = random.Random(seed), []
    scope = {"t": td, **{f"v{i}": x for i, x in enumerate(inputs_for(seed, 0))}}
    names = [f"v{i}" for i in range(5)]
    while len(lines) < STEPS:
        operands = [rng.choice(names[-4:] if rng.random() < 0.7 else names) for _ in range(2)]
        writes = rng.random() < 0.2
        form = rng.choice(choices(WRITES if writes else FORMS))
        line = form.format(*operands, dtype=rng.choice(DTYPES))
        target = rng.choice(names[5:] + [f"v{len(names)}"] * 4)
        # What autograd may have saved is not written to.
        if writes and (operands[0] in names[:5] or any(scope[x].requires_grad for x in operands)):
            continue
        line = (
            f"{operands[0]} = {operands[0]}.clone(); {line}"
            if writes and rng.random() < 0.3
            else line
        )
        line = line if writes else f"{target} = {line}"
        try:
            exec(line, scope)
            td.synchronize()
        except (RuntimeError, IndexError):
            continue
        lines.append(line)
        names += [target] * (not writes and target not in names)
    kept = rng.sample(names[5:], 4)
    loss = " + ".join(f"{name}.float().sum()" for name in ["v0", *kept])
    gradient = f"t.autograd.grad({loss}, v0)"
    try:
        eval(gradient, scope)
        td.synchronize()
    except RuntimeError:
        gradient = "()"
    body = "\n    ".join([*lines, f"return {', '.join(kept)}, *{gradient}"])
    source = f"def f(v0, v1, v2, v3, v4):\n    {body}"
    exec(source, scope := {"t": td})
    return scope["f"], source


def bits_of(function, seed):
    """Of the results of a second call, by which time no op waits for its description."""
    for turn in range(2):
        td.manual_seed(seed)
        results = function(*inputs_for(seed, turn))
    values = [np.array(x.detach().double().tolist()) for x in results]
    return [(x.dtype, np.where(np.isnan(v), np.nan, v).tobytes()) for x, v in zip(results, values)]


def test_random_program_agrees_to_the_bit_fused_unfused_and_jitted(seed, unfused):
    with td.connect(unfused):
        function, source = random_function(seed)
        want = bits_of(function, seed)
    assert bits_of(function, seed) == want, source
    assert bits_of(td.jit(function), seed) == want, source


def gelu(x):
    return 0.5 * x * (1 + td.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def cost_of(work):
    """The launches of a call in a steady loop. Its commands go as one batch, through a program."""
    step = td.jit(work)
    step(), step(), td.synchronize()
    before = td.stats()
    held = step()
    after = td.stats()
    del held
    assert after["fusion_plans"] == before["fusion_plans"]
    return after["kernel_launches"] - before["kernel_launches"]


def test_a_chain_with_broadcasts_casts_and_two_results_is_one_launch():
    x, bias = td.ones(50, 60), td.ones(60, dtype=td.float16)
    assert cost_of(lambda: ((y := gelu(x + bias)), (y > 0).long())) == 1


def test_a_reduction_joins_the_work_before_it():
    a, b = td.ones(50, 64), td.ones(50, 64)
    assert cost_of(lambda: ((a - b) ** 2).sum(1)) == 1


def test_a_float32_sum_joins_work_on_narrow_operands():
    a = td.ones(50, 64).bfloat16()
    assert cost_of(lambda: a.float().square().sum(0)) == 1


def test_the_flag_turns_fusion_off(unfused):
    with td.connect(unfused):
        x = td.ones(8)
        assert cost_of(lambda: (x + 1).sin() * 2) == 3


def test_no_temporary_is_stored_and_dying_memory_is_reused(daemon):
    """The commands are sent as one batch, as a client in a steady loop sends them."""
    size = 10**5
    with RawClient(daemon.address) as client:
        stream = client.stream().open()
        stream.run(call("ones", integers(size), result=1), {"synchronize": {}})
        chain = [
            command
            for h in range(1, 10)
            for command in (call("sin", {"tensor": h}, result=h + 1), {"release": h})
        ]
        usage = stream.run(*chain, {"stats": {}})[0].usage
    assert (usage.kernel_launches, usage.devices[0].peak_bytes) == (2, 4 * size)


def test_only_what_depends_on_a_failure_is_poisoned():
    x, bad = td.ones(4), td.tensor([9, 0, 0, 0])

    @td.jit
    def both(index):
        good = x * 2
        return good, good + x[index]

    both(bad * 0), both(bad * 0)
    good, spoiled = both(bad)
    with pytest.raises(IndexError, match="index 9"):
        td.synchronize()
    assert good.tolist() == [2] * 4
    with pytest.raises(IndexError, match="index 9"):
        spoiled.tolist()


def test_an_op_that_can_fail_runs_though_nobody_reads_it():
    zero = td.zeros(2, dtype=td.int64)
    with pytest.raises(RuntimeError, match="division by zero"):
        (zero + 1) // zero
        td.synchronize()
