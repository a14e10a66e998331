"""From its third call on like tensors, a program replays the launches of its second."""

import numpy as np
import pytest
import torch
from support.compare import assert_same, flatten, values, wave
from support.daemon_process import DaemonProcess
from support.raw_client import RawClient, call, integers

import tensord as td
from tensord._transport import sessions


def replays():
    return sessions.current().usage().program_replays


def warmed(function, *args):
    """A jitted function whose next call on such arguments is a replay."""
    jitted = td.jit(function)
    for _ in range(3):  # The first only traces.
        jitted(*args)
    return jitted


def layers(t, x, weights, cache, place):
    for w in weights:
        wide = x.to(t.float32)
        x = (wide * (wide.square().mean(-1, keepdim=True) + 1e-5).rsqrt()).to(x.dtype)
        a, b = x @ w, x @ w.T
        cache.index_copy_(0, place, a[:1])
        x = x + t.cat([-a[:, 20:], a[:, :20]], 1) * b.sigmoid() + cache.softmax(0)[-1]
    place.add_(1)
    return x, x.argmax(1), x[:0] * 2


@pytest.mark.parametrize("rows, dtype", [(1, "bfloat16"), (3, "float32"), (300, "float64")])
def test_a_replay_gives_the_bits_of_eager_code(rows, dtype):
    def run(function):
        kind = getattr(td, dtype)
        weights = [wave(td, 40, 40, phase=i).to(kind) / 4 for i in range(3)]
        cache, place = td.zeros(8, 40, dtype=kind), td.tensor([0])
        inputs = [wave(td, rows, 40, phase=i).to(kind) for i in range(6)]
        return flatten([[function(x, weights, cache, place) for x in inputs], cache, place])

    def step(*args):
        return layers(td, *args)

    for got, want in zip(run(td.jit(step)), run(step), strict=True):
        np.testing.assert_array_equal(values(got.double()), values(want.double()))
    assert replays() == 3


def test_other_aliasing_and_offsets_are_no_replay():
    def shift(t):
        def step(a, b):
            a.copy_(b * 2 + 1)

        step = td.jit(step) if t is td else step
        x, y = wave(t, 12), wave(t, 12, phase=1)
        for a, b in [(x[1:9], y[:8])] * 5 + [(x[1:9], x[:8]), (x[2:10], y[:8])] * 4:
            step(a, b)
        return x

    assert_same(shift(td), shift(torch))
    assert replays() > 2


def test_a_bad_index_poisons_only_what_depends_on_it():
    def step(x, index, total):
        picked = x.index_select(0, index)
        total.add_(picked.sum())
        return picked + 1, (x[:2] * 2).flip(0).cumsum(0)

    x, good, total = td.arange(4.0), td.tensor([3, 1]), td.zeros(())
    step = warmed(step, x, good, total)
    before = total.item()
    spoiled, spared = step(x, td.tensor([0, 9]), total)
    later, _ = step(x, good, total)
    with pytest.raises(IndexError, match=r"index 9 is out of bounds.*test_replay\.py"):
        td.synchronize()
    assert spared.tolist() == [2, 2] and later.tolist() == [4, 2]
    step(x, good, total)
    with pytest.raises(IndexError, match="index 9"):
        spoiled.tolist()
    assert total.item() == before + 2 * 4 and replays() == 3


def test_a_program_whose_launches_are_all_dead_is_not_replayed():
    def step(x):
        x + 1
        return x.view(-1)

    step = td.jit(step)
    assert [step(td.ones(1, 2)).tolist() for _ in range(5)] == [[1, 1]] * 5


def test_a_replayed_write_cures_a_poisoned_tensor():
    x, target = td.ones(2), td.zeros(2)
    fill = warmed(lambda x, target: target.copy_(x + 1), x, target)
    target.copy_(x.index_select(0, td.tensor([5, 0])))
    with pytest.raises(IndexError):
        td.synchronize()
    fill(x, target)
    assert target.tolist() == [2, 2] and replays() == 1


def test_autograd_notices_a_replayed_write():
    w, x = td.ones(3, requires_grad=True), td.ones(3)
    double = warmed(lambda x: x.mul_(2), x)
    loss = (w * x).sum()
    double(x)
    with pytest.raises(RuntimeError, match=r"in.place"):
        loss.backward()
        td.synchronize()
    assert replays() == 1


def test_draws_and_the_tape_are_not_replayed():
    w = td.ones(4, requires_grad=True)
    noisy, scaled = td.jit(lambda x: x + td.rand(4)), td.jit(lambda x: (x * w).sum())
    assert len({tuple(noisy(td.zeros(4)).tolist()) for _ in range(5)}) == 5
    for _ in range(5):
        scaled(td.ones(4)).backward()
    assert w.grad.tolist() == [5] * 4 and replays() == 0


def test_a_profile_shows_each_launch_of_a_program():
    x = td.ones(8, 8)
    step = warmed(lambda x: (x @ x).tanh(), x)
    with td.profile() as profile:
        y = step(x)
    assert y.shape == (8, 8) and "matmul" in str(profile) and "tanh" in str(profile)


def test_cancelling_poisons_what_a_replay_was_to_write():
    """On the CPU, as an emulated GPU takes no call while it runs a kernel."""
    x, total = td.ones(3, device="cpu"), td.zeros((), device="cpu")
    step = warmed(lambda x, total: total.add_(x.sum()), x, total)
    td.synchronize()
    endless = x[:1].expand(2**50).sum()
    step(x, total)
    assert replays() == 1
    td.cancel()
    for lost in endless, total:
        with pytest.raises(RuntimeError, match="cancelled"):
            lost.item()
    step(x, total.zero_())
    assert total.item() == 3 and replays() == 2


def test_numbers_fill_placeholders_and_are_checked_like_any_others(daemon):
    view = {"tensor": 1, "layout": {"dtype": "DATA_TYPE_INT64", "shape": [-7], "strides": [-6]}}
    define = {
        "program": 9,
        "inputs": [1],
        "outputs": [2],
        "placeholders": 2,
        "first_placeholder": -7,
    }
    define["commands"] = [call("add", {"view": view}, {"integer": -7}, result=2)]
    x = {"literal": {"shape": [5], "integers": range(5)}}
    with RawClient(daemon.address) as client:
        stream = client.stream().open()
        stream.run({"define": define}, call("tensor", x, result=1))

        def run(*numbers):
            args = {"integer": 9}, {"tensor": 1}, integers(*numbers)
            commands = call("call_program", *args, result=2), {"read": {"tensor": 2}}
            (reply,) = stream.run(*commands, {"release": 2})
            return reply.error.message or list(reply.tensor.integers)

        for _ in range(3):
            assert run(3, 2) == [3, 5, 7] and run(2, 4) == [2, 6] and run(0, 1) == []
        assert "takes 2 numbers, and 1 were given" in run(3)
        assert all(isinstance(run(*bad), str) for bad in [(3, 3), (-1, 1), (2**62, 2**62)])


def test_recordings_are_bounded_and_give_way_to_tensors():
    def chain(x):
        for _ in range(40):
            x = x.flip(0).cumsum(0).sin()
        return x

    with DaemonProcess("--session_memory=32") as daemon, td.connect(daemon.address):
        whole, step = td.ones(4096, device="cpu"), td.jit(chain)
        for start in range(30):  # Each offset has a recording of its own.
            for _ in range(4):
                step(whole[start : start + 4000])
        assert replays() >= 30 and td.stats()["overhead_bytes"] <= 3 << 20
        want = chain(whole[29:4029]).tolist()
        td.synchronize()
        stats = td.stats()
        full = td.ones((32 << 20) - stats["live_bytes"] - 4096, dtype=td.uint8, device="cpu")
        assert full[-1].item() == 1
        with pytest.raises(td.OutOfMemoryError):
            step(whole[29:4029]).tolist()
        del full
        assert step(whole[29:4029]).tolist() == want
