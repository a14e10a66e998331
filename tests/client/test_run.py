"""`tensorctl run` is `python`, with `cuda` meaning a daemon."""

import json
import signal
import socket
import sys
import textwrap
from pathlib import Path

import pytest
from support.credentials import ANN, tls
from support.daemon_process import DaemonProcess
from support.processes import eventually, is_gone, start

from tensord._transport import cuda_alias

GPUS = {"cpu": "a CPU", "cuda:0": "NVIDIA H100, sm_90", "cuda:1": "NVIDIA H100, sm_90"}


def script(folder, code):
    (path := folder / "program.py").write_text(textwrap.dedent(code))
    return path


def finish(*arguments, **variables):
    process = start("tensorctl", "run", *map(str, arguments), **variables)
    out, err = process.communicate("typed", timeout=100)
    return process.returncode, out, err


@pytest.mark.parametrize("as_module", [False, True])
def test_the_program_gets_its_arguments_input_and_status(as_module, daemon, tmp_path, monkeypatch):
    code = "import json, sys; print(json.dumps([__name__, input(), *sys.argv[1:]])); sys.exit(7)"
    path = script(tmp_path, code)
    monkeypatch.chdir(tmp_path)
    words = ["--json", "-m", "a b", "--", "--address=x", "-h"]
    target = ["-m", "program"] if as_module else [path]
    status, out, err = finish("--address", daemon.address, *target, *words)
    assert (status, json.loads(out)) == (7, ["__main__", "typed", *words])
    assert err == f"tensord: cuda is the CPU of the daemon at {daemon.address}, which has no GPU\n"


def test_a_private_daemon_ends_with_the_program(tmp_path):
    code = "import os, time; print(os.environ['TENSORD_ADDRESS'], flush=True); time.sleep(60)"
    with start("tensorctl", "run", script(tmp_path, code)) as program:
        folder = Path(program.stdout.readline().strip().removeprefix("unix:")).parent
        helpers = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().split()
        assert "a private daemon on this machine" in program.stderr.readline() and folder.exists()
        program.terminate()
        assert program.wait() == -signal.SIGTERM and helpers
    eventually(lambda: all(map(is_gone, helpers)) and not folder.exists())


def test_the_program_does_not_start_without_its_daemon(secrets):
    path = script(secrets, "print('started')")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, out, err = finish(path, address=f"127.0.0.1:{closed.getsockname()[1]}")
    assert (status, out) == (3, "") and "cannot reach tensord" in err
    with DaemonProcess(*tls(secrets), f"--tokens={secrets}/tokens") as daemon:
        options = ["--address", daemon.address, "--ca", secrets / "tls.crt", "--token"]
        assert finish(*options, "wrong", path)[:2] == (4, "")
        assert finish(*options, ANN, path)[:2] == (0, "started\n")
    assert finish()[0] == 2


def test_children_share_the_private_daemon(tmp_path):
    child = """
        from transformers import AutoModelForCausalLM, TrainingArguments  # Before PyTorch.
        import tensord, torch, transformers.generation.utils as generation
        tensord.publish("x", torch.arange(3, device="cuda"))
        assert "tensord" in generation.DeferredStopCheck.__module__
    """
    parent = f"""
        import subprocess, sys, tensord
        subprocess.run([sys.executable, "-c", {textwrap.dedent(child)!r}], check=True)
        print(tensord.lookup("x").tolist(), "torch" in sys.modules)
    """
    assert finish(script(tmp_path, parent))[:2] == (0, "[0, 1, 2] False\n")


def test_cuda_is_untouched_until_a_notebook_asks(daemon):
    code = """
        import torch
        before = torch.zeros, torch.cuda.is_available, torch.Tensor.to
        import tensord.torch
        assert before == (torch.zeros, torch.cuda.is_available, torch.Tensor.to)
        torch.compile(lambda x: x + 1, backend="tensord")(torch.ones(2, device="tensord"))
        tensord.torch.alias_cuda()
        add = torch.compile(lambda x: x + torch.ones(2, device="cuda"), fullgraph=True)
        print(add(torch.ones(2).cuda()).tolist())
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    out, err = start(*command, address=daemon.address).communicate(timeout=100)
    assert out == "[2.0, 2.0]\n", err
    assert f"cuda is the CPU of the daemon at {daemon.address}" in err


def test_visible_devices_select_among_the_daemons_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1, 0")
    assert (used := cuda_alias.visible(GPUS, is_private=False)) == ["cuda:1", "cuda:0"]
    assert cuda_alias.visible(GPUS, is_private=True) == ["cuda:0", "cuda:1"]
    assert cuda_alias.announcement(GPUS, used, "box:7460") == (
        "tensord: cuda is cuda:1, cuda:0 (NVIDIA H100, sm_90) of the daemon at box:7460"
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    with pytest.raises(RuntimeError, match="numbered from 0 to 1"):
        cuda_alias.visible(GPUS, is_private=False)
