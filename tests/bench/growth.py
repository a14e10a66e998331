"""Peak memory in training, and how time and memory grow with the length of the tape."""

import concurrent.futures
import importlib
import multiprocessing
import re
import time
from contextlib import nullcontext
from pathlib import Path

import headline
import language_models
from support.daemon_process import DaemonProcess


def mebibytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def train(t):
    step = headline.mlp(t)
    for _ in range(100):
        loss = step()
    loss.item()


def long_tape(t, length):
    x = y = t.ones(16, requires_grad=True)
    for _ in range(length):
        y = y * 1.0
    y.sum().backward()
    assert x.grad.sum().item() == 16


def cost(name, work, *args):
    """The seconds, and the resident MiB before and at the peak, of the process that computes."""
    t = importlib.import_module(name)
    with DaemonProcess() as daemon:
        pid = daemon.process.pid if name == "tensord" else "self"
        session = t.connect(daemon.address) if name == "tensord" else None
        before, start = mebibytes(pid, "VmRSS"), time.perf_counter()
        work(t, *args)
        result = time.perf_counter() - start, before, mebibytes(pid, "VmHWM")
        if session is not None:
            session.close()
        return result


def in_a_new_process(function, *args):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def lora_memory(name):
    """The MiB by which two steps raise the resident size of the process that holds the model."""
    t = importlib.import_module(name)
    with (
        DaemonProcess() as daemon,
        t.connect(daemon.address) if name == "tensord" else nullcontext(),
    ):
        pid = daemon.process.pid if name == "tensord" else "self"
        step = language_models.lora_step(t)
        if name == "tensord":
            t.synchronize()
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
        before = mebibytes(pid, "VmRSS")
        for _ in range(2):
            step().item()
        return mebibytes(pid, "VmHWM") - before


def report():
    for name in ("tensord", "torch"):
        print(
            f"2 LoRA steps, {name}: {in_a_new_process(lora_memory, name):.0f} MiB beside the model"
        )
    for name in ("tensord", "torch"):
        _, before, peak = in_a_new_process(cost, name, train)
        print(
            f"100 MLP steps, {name}: peak {peak:.0f} MiB, {peak - before:.0f} more than when idle"
        )
    for length in (100_000, 300_000, 1_000_000):
        seconds, before, peak = in_a_new_process(cost, "tensord", long_tape, length)
        each = f"{seconds / length * 1e6:.1f} us and {(peak - before) / length * 2**20:.0f} bytes"
        print(f"{length:,} recorded ops and their backward pass: {each} each")
