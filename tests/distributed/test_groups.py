"""The daemon's groups, through the ops of the protocol and through the C++ client."""

import contextlib

import pytest
from support.credentials import ANN, BOB
from support.daemon_process import DaemonProcess
from support.emulator import emulated
from support.processes import ROOT, eventually, run
from support.proxy import Proxy

import tensord as td
from tensord._core.dispatch import call
from tensord._schema import op_table as ops

cuda = pytest.mark.cuda
GROUP = 1


@pytest.fixture
def two_gpus():
    if td.cuda.device_count() < 2:
        pytest.skip("it takes two GPUs")


def new_id():
    return call(ops.NEW_GROUP_ID, "cuda:0").tolist()


def join(group_id, rank, size=2, gpu=None, timeout=60.0):
    """Returns a tensor of the rank."""
    device = f"cuda:{rank if gpu is None else gpu}"
    call(ops.JOIN_GROUP, GROUP, group_id, rank, size, device, timeout)
    return td.full((4096,), rank + 1.0, device=device)


def all_reduce(x):
    call(ops.ALL_REDUCE_, x, GROUP, "sum")


@contextlib.contextmanager
def two_ranks(first, second=None):
    """Yields each rank's session and tensor, after a first collective."""
    with td.connect(first) as zero:
        x = join(group_id := new_id(), 0)
        with td.connect(second or first) as one:
            y = join(group_id, 1)
            all_reduce(x), all_reduce(y)
            assert x.amin().item() == y.amax().item() == 3
            yield zero, x, one, y


def test_a_cpu_has_no_groups():
    with pytest.raises(NotImplementedError, match="only GPUs"):
        call(ops.NEW_GROUP_ID, "cpu")


@cuda
def test_a_group_of_one_rank_runs_every_collective():
    join(new_id(), 0, size=1)
    x = td.arange(6.0, device="cuda")
    results = [td.empty(6, device="cuda") for _ in range(3)]
    all_reduce(x)
    call(ops.BROADCAST_, x, GROUP, 0)
    call(ops.ALL_GATHER_, results[0], GROUP, x)
    call(ops.REDUCE_SCATTER_, results[1], GROUP, x, "mean")
    call(ops.EXCHANGE_, results[2:], GROUP, [x], [0], [0])
    call(ops.LEAVE_GROUP, GROUP)
    assert [each.tolist() for each in results] == [[0, 1, 2, 3, 4, 5]] * 3


@cuda
def test_a_collective_whose_result_nobody_keeps_still_runs(daemon, two_gpus):
    with two_ranks(daemon.address) as (_, x, _, y):
        all_reduce(x * 2)
        all_reduce(y)
        assert y.amin().item() == 9


@cuda
@pytest.mark.emulator
def test_other_work_goes_on_while_a_collective_waits_for_its_peer():
    with emulated(TRACE=1) as daemon, two_ranks(daemon.address) as (_, x, _, y):
        other, before = x + 1, len(daemon.log)
        all_reduce(x)
        other = other.cumsum(0)
        eventually(lambda: "scan" in daemon.log[before:])
        all_reduce(y)
        assert (x.amin().item(), other[-1].item()) == (6, 4 * 4096)


@cuda
@pytest.mark.parametrize("ending", ["cancel", "close"])
def test_a_rank_that_ends_is_named_to_the_other_and_spares_the_rest(daemon, two_gpus, ending):
    bystander = td.ones(3, device="cuda:1")
    with two_ranks(daemon.address) as (_, x, one, _):
        kept = x.clone()
        all_reduce(x)
        getattr(one, ending)()
        with pytest.raises(RuntimeError, match="rank 1"):
            x.amin().item()
        assert kept.amin().item() == 3
    assert bystander.sum().item() == 3


@cuda
def test_a_rank_that_sleeps_leaves_its_group_and_keeps_its_tensors(two_gpus):
    with (
        DaemonProcess("--lease=0.2", "--metrics=127.0.0.1:0") as daemon,
        Proxy(daemon.address) as proxy,
        two_ranks(daemon.address, proxy.address) as (_, x, one, y),
    ):
        with proxy.outage():
            all_reduce(x)
            with pytest.raises(RuntimeError, match="rank 1"):
                x.amin().item()
            eventually(lambda: daemon.metrics()["sessions_asleep"] == 1)
        assert y.amin().item() == 3
        with pytest.raises(RuntimeError, match="a group ends when its session sleeps"):
            all_reduce(y)
            one.synchronize()


@cuda
def test_an_operand_is_not_spilled_while_its_collective_waits(two_gpus):
    with DaemonProcess("--gpu_memory=40") as daemon, two_ranks(daemon.address) as (_, x, _, y):
        large = [each.new_ones(1 << 20) for each in (x, y)]
        all_reduce(large[0])
        with td.connect(daemon.address), td.connect(daemon.address) as greedy:
            held = [td.ones(1 << 18, device="cuda:0") for _ in range(30)]
            greedy.synchronize()
            all_reduce(large[1])
            assert [each.amin().item() for each in (*large, held[0])] == [2, 2, 1]


@cuda
def test_a_rank_that_never_joins_ends_in_the_timeout():
    x = join(new_id(), 0, timeout=0.5)
    with pytest.raises(RuntimeError, match="have joined within 500ms"):
        all_reduce(x)
        x.amin().item()


@cuda
def test_two_ranks_cannot_share_a_gpu(daemon):
    with td.connect(daemon.address):
        join(group_id := new_id(), 0)
        with td.connect(daemon.address), pytest.raises(RuntimeError, match="a GPU of its own"):
            join(group_id, 1, gpu=0)


@cuda
def test_only_its_user_may_join_a_group(secrets):
    with DaemonProcess(f"--tokens={secrets}/tokens") as daemon:
        with td.connect(daemon.address, token=ANN):
            group_id = new_id()
        with td.connect(daemon.address, token=BOB), pytest.raises(PermissionError, match="user"):
            join(group_id, 0)


@cuda
def test_a_daemon_joins_another_only_with_the_operators_flag():
    with DaemonProcess("--collectives") as other, td.connect(other.address):
        group_id = new_id()
    with pytest.raises(PermissionError, match="--collectives"):
        join(group_id, 1, gpu=0)


@cuda
def test_the_cpp_client_has_the_same_collectives(daemon, two_gpus):
    lines = run(ROOT / "bazel-bin/tests/support/ranks", address=daemon.address).splitlines()
    assert lines == ["3 3 | 2 2 | 1 1 2 2 | 2 2 | 2 2", "3 3 | 2 2 | 1 1 2 2 | 4 4 | 1 1"]
