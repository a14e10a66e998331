"""Devices, transfers and the ordering of streams. These need `--device cuda`, and a GPU or two."""

import threading
import time

import numpy as np
import pytest
import torch
from support.compare import assert_same
from support.hazards import shuffle_between_devices
from support.processes import eventually

import tensord as td

pytestmark = pytest.mark.cuda


@pytest.fixture
def devices():
    return ["cpu"] + [f"cuda:{i}" for i in range(min(td.cuda.device_count(), 2))]


def test_tensors_say_where_they_are(devices):
    x = td.ones(2, device="cpu").cuda()
    assert td.cuda.is_available() and td.cuda.get_device_name(0)
    assert (x.device, x.is_cuda, x.cpu().is_cuda) == (td.device("cuda", 0), True, False)
    assert x.to("cuda") is x and x.cuda(0) is x and x.to(0) is x
    assert repr(x) == "tensor([1., 1.], device='cuda:0')"
    assert td.tensor(np.ones(10**6)).device == x.device
    assert td.zeros_like(x, device=devices[-1]).device == td.device(devices[-1])
    with pytest.raises(TypeError, match=r"cpu\(\)"):
        x.numpy()


def test_a_missing_device_is_named_beside_those_there_are():
    for name in (f"cuda:{td.cuda.device_count()}", "mps"):
        with pytest.raises(RuntimeError, match=f"no device '{name}'; this daemon has cpu, cuda:0"):
            td.ones(1, device=name)


def test_mixing_devices_is_an_error_that_names_both():
    gpu, cpu = td.ones(2, 2), td.ones(2, 2, device="cpu")
    for mix in (
        lambda: gpu + cpu,
        lambda: gpu @ cpu,
        lambda: td.cat([gpu, cpu]),
        lambda: cpu.sum().add_(gpu.sum()),
        lambda: cpu.gather(0, gpu.long()),
        lambda: td.nn.functional.cross_entropy(gpu, cpu[0].long()),
        lambda: gpu.clone().requires_grad_().backward(cpu),
        lambda: setattr(gpu, "grad", cpu),
    ):
        with pytest.raises(RuntimeError, match=r"found (cuda:0 and cpu|cpu and cuda:0)"):
            mix()


def test_host_scalars_and_indices_may_join_gpu_tensors():
    scale = td.tensor(3.0, device="cpu", requires_grad=True)
    picked = (td.arange(4.0) * scale).index_select(0, td.tensor([3, 1], device="cpu"))
    picked.sum().backward()
    assert (picked.tolist(), picked.is_cuda) == ([9, 3], True)
    assert (scale.grad.item(), scale.grad.is_cuda) == (4, False)


def test_gradients_of_any_order_cross_every_kind_of_transfer(devices):
    def slopes(t, route):
        x = t.linspace(-1, 1, 12, dtype=t.float64, device="cpu").reshape(3, 4).requires_grad_()
        y = x.T[1:]
        for device in route:
            y = y.to(device).sin().T
        (first,) = t.autograd.grad(y.sum(), x, create_graph=True)
        return first, t.autograd.grad(first.square().sum(), x)

    route = [*devices[1:], *devices[::-1], devices[-1]]
    assert_same(slopes(td, route), slopes(torch, ["cpu"] * len(route)))


def test_a_transfer_keeps_the_order_of_dimensions_and_any_size(devices):
    source = np.arange(1500 * 2001, dtype=np.float32).reshape(1500, 2001)
    x = td.tensor(source, device="cpu").T
    for device in [*devices[1:], "cpu"]:
        x = x.to(device)
        assert x.stride() == (1, 2001) and x[:0].to("cpu").shape == (0, 1500)
    np.testing.assert_array_equal(x.numpy(), source.T)


@pytest.mark.parametrize("seed", range(10))
def test_streams_keep_the_order_of_the_program(seed, devices):
    assert shuffle_between_devices(seed, devices)


def test_sessions_share_memory_blocks_without_sharing_data(daemon, devices):
    failures = []

    def tenant(x, value):
        for _ in range(40):
            if (x.new_full((50_000,), value) + x).cpu().sum().item() != 50_000 * value:
                failures.append(value)

    sessions, threads = [], []
    for value in range(1, 5):
        sessions.append(td.connect(daemon.address))
        threads.append(threading.Thread(target=tenant, args=(td.zeros(50_000), value)))
    for thread in threads:
        thread.start()
    for thread, opened in zip(threads, sessions):
        thread.join()
        opened.close()
    assert failures == []


@pytest.mark.parametrize("index", [-1, 4, 2**62])
def test_a_bad_index_is_reported_and_the_gpu_lives_on(index):
    x, indices = td.arange(4.0), td.tensor([0, index])
    for bad in (lambda: x.gather(0, indices), lambda: x.scatter_add(0, indices, x)):
        with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
            (bad().cpu() + 1).tolist()
    with pytest.raises(RuntimeError, match="division by zero"):
        (indices // indices).tolist()
    assert x.sum().item() == 6


def test_closing_a_session_stops_its_endless_kernel(daemon):
    with td.connect(daemon.address):
        endless = td.ones(1).expand(2**55).sum()
        assert td.stats()["kernel_launches"] == 2 and endless.is_cuda
        time.sleep(1)  # Long enough for it to be compiled and launched.
    eventually(lambda: td.stats()["daemon_live_bytes"] == 0, 30)
    assert td.ones(3).sum().item() == 3


def test_one_seed_gives_the_same_draws_on_each_device():
    def draws(device):
        td.manual_seed(9)
        exact = (
            td.rand(5000, device=device).tolist(),
            td.randint(1000, (9,), device=device).tolist(),
        )
        return exact, td.randn(5000, device=device).tolist()

    (cpu_exact, cpu_normal), (gpu_exact, gpu_normal) = draws("cpu"), draws("cuda")
    assert gpu_exact == cpu_exact
    np.testing.assert_allclose(gpu_normal, cpu_normal, atol=1e-5)


def test_tf32_is_used_only_on_request():
    a, identity = td.full((256, 256), 1 + 2**-20), td.eye(256)
    assert td.equal(a @ identity, a)
    td.set_float32_matmul_precision("high")
    # Permission is all that cuBLAS can be given, and cards before sm_80 have no TF32.
    product = (a @ identity).max().item()
    assert product == 1 if "Emulated" in td.cuda.get_device_name() else product in (1, 1 + 2**-20)
    td.set_float32_matmul_precision("highest")
    assert td.equal(a @ identity, a)


def test_memory_figures_follow_the_tensors():
    x, on_host = td.zeros(10**6), td.zeros(10**6, device="cpu")
    assert td.cuda.memory_allocated() == 4 * 10**6 <= td.cuda.memory_reserved()
    assert td.stats()["live_bytes"] == 8 * 10**6
    del x, on_host
    assert (td.cuda.memory_allocated("cuda:0"), td.cuda.max_memory_allocated(0)) == (0, 4 * 10**6)


def test_events_time_the_work_between_them():
    start, end = td.cuda.Event(enable_timing=True), td.cuda.Event(enable_timing=True)
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    td.ones(10**6).exp()
    end.record()
    end.synchronize()
    td.cuda.synchronize()
    assert 0 < start.elapsed_time(end) == -end.elapsed_time(start)
