"""What PyTorch asks of a device besides its ops: memory, streams, events, seeds and errors."""

import gc
import json
import sys
import weakref

import pytest
import torch
from support.daemon_process import DaemonProcess

import tensord as td
import tensord.torch

F = torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
native = pytest.mark.native


def slow_sum():
    """It takes about a second, and no memory."""
    return torch.ones(1, dtype=torch.int64, device="tensord").expand(2**30).sum()


def test_distances_do_not_hold_all_differences():
    x = torch.randn(200, 400)
    want = torch.autograd.grad(F.pdist(x.requires_grad_(), 3).sum(), x)[0]
    ours = x.detach().to("tensord").requires_grad_()
    torch.tensord.reset_peak_memory_stats()
    got = torch.autograd.grad(F.pdist(ours, 3).sum(), ours)[0].cpu()
    assert torch.tensord.max_memory_allocated() < 200 * 200 * 400 * 4 / 2
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)


def test_it_is_the_accelerator():
    assert torch.accelerator.is_available() and torch.accelerator.device_count() == 1
    assert torch.accelerator.current_accelerator().type == "tensord"
    tensord.torch.set_devices(["cpu", "cpu"])
    try:
        with torch.accelerator.device_index(1):
            assert torch.tensord.current_device() == torch.accelerator.current_device_index() == 1
            assert str(torch.ones(1, device="tensord").device) == "tensord:1"
        assert torch.accelerator.current_device_index() == 0
    finally:
        tensord.torch.set_devices(None)


@pytest.mark.parametrize(
    "wait",
    [
        torch.accelerator.synchronize,
        torch.tensord.synchronize,
        lambda: torch.accelerator.current_stream().synchronize(),
        lambda: torch.tensord.current_stream().record_event().synchronize(),
    ],
)
def test_a_wait_ends_after_the_work(wait):
    total, done = slow_sum(), torch.tensord.Event()
    done.record()
    assert not done.query() and not torch.tensord.current_stream().query()
    wait()
    assert done.query() and total.item() == 2**30


def test_events_time_the_work_between_them():
    marks = [torch.tensord.Event(enable_timing=True) for _ in range(3)]
    stream = torch.tensord.Stream()
    with torch.tensord.stream(stream):
        assert torch.tensord.current_stream() == stream
        marks[0].record()
        total = slow_sum()
        marks[1].record(), marks[2].record()
    torch.tensord.current_stream().wait_stream(stream)
    marks[2].synchronize()
    assert marks[0].elapsed_time(marks[1]) > marks[1].elapsed_time(marks[2]) >= 0
    assert torch.tensord.current_stream() == torch.tensord.default_stream() and total > 0


@native
def test_pytorchs_own_streams_and_events_work():
    stream, start, end = torch.Stream(), *(torch.Event(enable_timing=True) for _ in range(2))
    weight = torch.ones(3, device="tensord", requires_grad=True)
    with stream:
        assert torch.accelerator.current_stream() == stream != torch.tensord.default_stream()
        start.record()
        loss = (weight * 2).sum()
        stream.record_event(end)
    torch.accelerator.current_stream().wait_event(end)
    loss.backward()
    end.synchronize()
    assert start.elapsed_time(end) >= 0 and weight.grad.tolist() == [2, 2, 2]


@pytest.mark.parametrize("module", [torch.accelerator, torch.tensord])
def test_memory_figures_follow_the_tensors(module):
    kept, dropped = (torch.ones(2**18, device="tensord") for _ in range(2))
    module.synchronize()
    del dropped
    assert (module.memory_allocated(), module.max_memory_allocated()) == (2**20, 2**21)
    module.reset_peak_memory_stats(), module.empty_cache()
    assert module.memory_stats()["allocated_bytes.all.peak"] == kept.nbytes
    free, total = torch.tensord.mem_get_info()
    assert (
        total - free == kept.nbytes and total <= torch.tensord.get_device_properties().total_memory
    )


def test_running_out_of_memory_is_pytorchs_error_and_the_session_goes_on():
    with DaemonProcess("--memory=64") as small, td.connect(small.address):
        with pytest.raises(torch.OutOfMemoryError, match=r" out of memory\.") as error:
            torch.rand(2**26, device="tensord").sort().values[0].item()
        assert isinstance(error.value, td.OutOfMemoryError) and len(error.value.args) == 1
        assert torch.ones(3, device="tensord").sum().item() == 3


def test_the_random_state_is_saved_and_restored_without_the_daemon():
    torch.tensord.manual_seed(5)
    assert torch.tensord.initial_seed() == 5
    with torch.random.fork_rng(device_type="tensord"):
        first, second = (torch.rand(4, device="tensord") for _ in range(2))
    again = torch.rand(4, device="tensord")
    assert td.stats()["round_trips"] == 0
    assert first.tolist() == again.tolist() != second.tolist()
    torch.tensord.set_rng_state(
        torch.tensor([5, 0], device="tensord")
    )  # As release 0.1.0 saved it.
    assert torch.rand(4, device="tensord").tolist() == first.tolist()


@native
def test_a_generator_has_a_stream_of_its_own():
    def draws(generator):
        ones = torch.ones(20, device="tensord")
        return [
            torch.randn(3, device="tensord", generator=generator).tolist(),
            torch.randperm(9, device="tensord", generator=generator).tolist(),
            torch.randint(99, (3,), device="tensord", generator=generator).tolist(),
            torch.multinomial(ones, 3, generator=generator).tolist(),
            torch.poisson(ones, generator).tolist(),
            torch.normal(ones, 2.0, generator=generator).tolist(),
            torch.bernoulli(ones / 2, generator=generator).tolist(),
            ones.uniform_(generator=generator).tolist(),
        ]

    before, generator = torch.tensord.get_rng_state(), torch.Generator("tensord").manual_seed(7)
    first, state, second = draws(generator), generator.get_state(), draws(generator)
    assert all(a != b for a, b in zip(first, second))
    assert draws(torch.Generator("tensord").set_state(state)) == second
    assert draws(generator.manual_seed(7)) == first
    assert torch.equal(torch.tensord.get_rng_state(), before)


def test_a_cpu_generator_is_refused():
    with pytest.raises(RuntimeError, match="'tensord' device type for generator but found 'cpu'"):
        torch.rand(2, device="tensord", generator=torch.Generator())


@native
@pytest.mark.parametrize("count", [6, 700_000])
def test_copies_do_not_wait_if_asked(count):
    source = torch.arange(count, pin_memory=True)
    assert source.is_pinned() and not source.clone().is_pinned()
    total = slow_sum()
    x = source.to("tensord", non_blocking=True).view(2, -1) + total
    source.zero_()
    copies = x.T.to("cpu", non_blocking=True), source.view(2, -1).copy_(x, non_blocking=True)
    x.zero_()
    done = torch.tensord.current_stream().record_event()
    assert td.stats()["round_trips"] == 0
    done.synchronize()
    want = torch.arange(count).view(2, -1) + 2**30
    assert torch.equal(copies[0], want.T) and torch.equal(copies[1], want)


def test_a_late_error_names_the_users_line_and_op():
    layer, words = torch.nn.Embedding(3, 2).to("tensord"), torch.tensor([7], device="tensord")
    scores = torch.ones(1, 3, device="tensord")
    for _ in range(2):  # The second time, there are plans.
        for name, function in [
            ("embedding", lambda: layer(words)),
            ("cross_entropy", lambda: F.cross_entropy(scores, words)),
            ("index_select", lambda: scores.index_select(1, words)),
        ]:
            result, line = function(), function.__code__.co_firstlineno
            with pytest.raises(IndexError, match=rf"^{name}: .*7.*called at {__file__}:{line}\)"):
                result.tolist()


def test_a_late_error_outlives_the_code_that_it_names():
    scores, words = torch.ones(1, 3, device="tensord"), torch.tensor([7], device="tensord")
    for line in range(1, 5):  # Each is likely to get the address of the one before.
        cell = compile("\n" * (line - 1) + "scores.index_select(1, words)", "cell", "eval")
        result, reference = eval(cell, {"scores": scores, "words": words}), weakref.ref(cell)
        del cell
        assert reference() is None
        with pytest.raises(IndexError, match=rf"called at cell:{line}\)"):
            result.tolist()


def test_sparse_and_nested_tensors_are_a_clear_error():
    x = torch.ones(2, 2, device="tensord")
    for function in (
        x.to_sparse,
        lambda: x.cpu().to_sparse().to("tensord"),
        lambda: torch.nested.as_nested_tensor([x, x[:1]]) * 2,
    ):
        with pytest.raises(NotImplementedError, match="has no sparse or nested tensors"):
            function()


def test_the_profiler_shows_the_daemons_launches(tmp_path):
    x = torch.ones(200, 200, device="tensord")
    with torch.profiler.profile() as profile:
        y = (x @ x).tanh()
    times = {event.key: event.self_device_time_total for event in profile.key_averages()}
    assert times["mm"] > 0 and times["tanh"] > 0 and "aten::mm" in times and y.is_tensord
    assert "Self TENSORD" in profile.key_averages().table(sort_by="self_device_time_total")
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = {
        e["name"]: e for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    assert (
        events["mm"]["cat"] == "kernel"
        and 0 < events["mm"]["ts"] - events["aten::mm"]["ts"] + 5e4 < 1e7
    )


@native
def test_a_planned_op_runs_no_python_whatever_its_length():
    def step(length):
        x = torch.ones(2, length, 4, device="tensord")
        calls = []
        sys.setprofile(
            lambda frame, event, arg: (
                calls.append(frame.f_code.co_name) if event == "call" else None
            )
        )
        try:
            (torch.cat([x, x[:, :1]], 1) * length).softmax(1).transpose(1, 2).sum(2).add_(1)
        finally:
            sys.setprofile(None)
        return set(calls) - {"attend", "check", "_wake"}  # These wake the sender.

    step(4), step(5)
    assert step(6) == step(300) == set()


@pytest.mark.parametrize("is_collecting", [True, False])
def test_a_failed_backward_pass_leaves_the_garbage_collector_as_it_was(is_collecting):
    y = torch.ones(1, device="tensord", requires_grad=True) * 2
    y.register_hook(lambda grad: 1 // 0)
    gc.enable() if is_collecting else gc.disable()
    try:
        with pytest.raises(ZeroDivisionError):
            y.sum().backward()
        assert gc.isenabled() == is_collecting
    finally:
        gc.enable()
