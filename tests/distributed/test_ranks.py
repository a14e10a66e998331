"""Programs with several ranks, started as users start them. Their checks are in scenarios.py."""

import contextlib
import os
import re
import runpy
import socket
import subprocess
from pathlib import Path

import pytest
from support.daemon_process import DaemonProcess
from support.processes import ROOT, eventually, start

import tensord as td
from tensord._transport import placement

pytestmark = pytest.mark.timeout(400)

SCENARIOS = Path(__file__).with_name("scenarios.py")
COLLECTIVES = ["reductions", "movements", "messages", "subgroups"]
TRAINING = ["ddp", "sync_batch_norm", "fsdp", "tensor_parallel", "trainer"]
FAULTS = ["mismatches", "failures", "absence"]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
NOTICE = "are relayed through their processes"
ONE_GPU_EACH = [{"CUDA_VISIBLE_DEVICES": index, "TENSORD_EMULATE_GPUS": "1"} for index in "01"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


def torchrun(addresses, ranks, *program):
    launcher = "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"
    place = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    command = "tensorctl", "run", *launcher, *place, *program
    env = os.environ | LOOPBACK | {"TENSORD_ADDRESS": ",".join(addresses)}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=380)


def need_two_gpus(daemon):
    with td.connect(daemon.address):
        if td.cuda.device_count() < 2:
            pytest.skip("it takes two GPUs")


@contextlib.contextmanager
def two_daemons(*flags):
    with contextlib.ExitStack() as stack:
        environments = (os.environ | LOOPBACK | each for each in ONE_GPU_EACH)
        yield [stack.enter_context(DaemonProcess(*flags, env=env)) for env in environments]


def assert_passed(result, folder, names, ranks=2):
    passed = [name for name in names if len(list(folder.glob(f"{name}.*"))) == ranks]
    assert (passed, result.returncode) == (names, 0), result.stderr[-6000:]


def test_two_ranks_on_cpu_daemons(tmp_path):
    names = [*COLLECTIVES, "gloo", *TRAINING, *FAULTS]
    with two_daemons("--metrics=127.0.0.1:0") as daemons:
        result = torchrun([each.address for each in daemons], 2, SCENARIOS, tmp_path, *names)
        assert_passed(result, tmp_path, names)
        assert all(each.metrics()["commands_total"] > 1000 for each in daemons)
    assert result.stderr.count(NOTICE) == 2


@pytest.mark.full
def test_three_ranks_on_one_cpu_daemon(daemon, tmp_path):
    names = [*COLLECTIVES, "gloo", "ddp", *FAULTS]
    assert_passed(torchrun([daemon.address], 3, SCENARIOS, tmp_path, *names), tmp_path, names, 3)


@pytest.mark.cuda
def test_two_ranks_on_the_gpus_of_one_daemon(daemon, tmp_path):
    need_two_gpus(daemon)
    names = [*COLLECTIVES, *TRAINING, *FAULTS]
    result = torchrun([daemon.address], 2, SCENARIOS, tmp_path, *names)
    assert_passed(result, tmp_path, names)
    assert NOTICE not in result.stderr


@pytest.mark.cuda
def test_two_ranks_on_the_gpus_of_two_daemons(daemon, tmp_path):
    need_two_gpus(daemon)
    names = [*COLLECTIVES, "ddp", *FAULTS]
    with two_daemons("--collectives") as daemons:
        result = torchrun([each.address for each in daemons], 2, SCENARIOS, tmp_path, *names)
    assert_passed(result, tmp_path, names)
    assert NOTICE not in result.stderr


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_rank_that_is_killed_ends_the_other_and_leaves_no_memory(tmp_path, device):
    """Without torchrun, which would end the other rank itself."""
    with DaemonProcess("--lease=0.5", "--metrics=127.0.0.1:0") as daemon:
        if device == "cuda":
            need_two_gpus(daemon)
        job = LOOPBACK | {"MASTER_PORT": free_port(), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        command = "tensorctl", "run", SCENARIOS, tmp_path, "endless"
        ranks = [start(*command, address=daemon.address, RANK=r, LOCAL_RANK=r, **job) for r in "01"]
        try:
            assert ranks[1].stdout.readline() == "training\n", ranks[1].stderr.read()
            ranks[1].kill()
            out, err = ranks[0].communicate(timeout=30)  # The group's timeout is 100 s.
            assert ranks[0].returncode == 3 and "rank 1" in out, out + err
        finally:
            for rank in ranks:
                rank.kill()
                rank.communicate()
        eventually(lambda: not any(n for k, n in daemon.metrics().items() if "memory_live" in k))


def test_the_example_gives_what_one_pytorch_process_does(daemon):
    example = ROOT / "examples/data_parallel.py"
    result = torchrun([daemon.address], 2, example)
    expected = runpy.run_path(example)["train"]("cpu")
    losses = [float(loss) for loss in re.findall(r"loss (\d\.\d{6})", result.stdout)]
    assert losses == pytest.approx([expected] * 2, rel=1e-3) and expected < 0.2, result.stderr


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("a:1", 1),
        ("a:1, tls://b:2,unix:/c", 3),
        ("ipv4:10.0.0.1:1,10.0.0.2:1", 1),
        ("unix:/a,b", 1),
    ],
)
def test_a_list_of_addresses_is_told_from_one(text, count):
    assert len(placement.addresses_in(text)) == count


def test_ranks_take_the_gpus_in_order_and_each_launcher_sees_its_own(monkeypatch):
    gpus = {"cpu": "", "cuda:0": "", "cuda:1": ""}
    daemons = {"a:1": gpus, "b:1": {"cpu": ""}, "c:1": gpus, "d:1": gpus}
    for name, value in {"WORLD_SIZE": 6, "LOCAL_WORLD_SIZE": 3, "RANK": 4, "LOCAL_RANK": 1}.items():
        monkeypatch.setenv(name, str(value))
    seats = [("c:1", "cuda:1"), ("d:1", "cuda:0"), ("d:1", "cuda:1")]
    assert placement.choose(daemons) == ("d:1", seats)
    monkeypatch.setenv("WORLD_SIZE", "7")
    with pytest.raises(RuntimeError, match="7 ranks, and its daemons have 6 GPUs"):
        placement.choose(daemons)
