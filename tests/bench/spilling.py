"""What sleeping and spilling cost."""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from slow_link import seconds_of, verdict
from support.daemon_process import DaemonProcess
from support.processes import eventually
from support.proxy import Proxy

import tensord as td

MIB, ROUNDS = 1 << 20, 5
METRICS = "--metrics=127.0.0.1:0"
MEMORY_MIB, SESSIONS, TURNS, STEPS, WIDTH = 640, 4, 2, 50, 1024


def evict(file):
    """From the page cache, so that it is read from the disk."""
    with file.open("rb") as stream:
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read(file):
    buffer = bytearray(8 * MIB)
    with file.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass


def report_waking():
    """The time runs from the link's return until every element has been read by a kernel."""
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        DaemonProcess(f"--data_dir={folder}", "--lease=0.2", METRICS) as daemon,
        Proxy(daemon.address) as proxy,
        td.connect(proxy.address) as session,
    ):
        plain, rounds = Path(folder, "plain"), []
        with plain.open("wb") as stream:
            stream.writelines(os.urandom(MIB) for _ in range(1024))
        held = [td.rand(4 * MIB) for _ in range(64)]

        def total():
            return td.stack([each.sum() for each in held]).tolist()

        expected = total()
        for _ in range(ROUNDS):
            with proxy.outage():
                eventually(lambda: daemon.metrics()["sessions_asleep"] == 1, 300)
                for file in (plain, *Path(folder).glob("sessions/*.spill")):
                    evict(file)
                theirs, _ = seconds_of(lambda: read(plain))
            session._client.pipeline.await_connection()  # Its next attempt may be 0.5 s away.
            ours, sums = seconds_of(total)
            assert sums == expected
            rounds.append((ours, theirs))
    ratios = [ours / theirs for ours, theirs in rounds]
    ours, theirs = map(statistics.median, zip(*rounds))
    ratio = statistics.median(ratios)
    print(
        f"waking a 1 GiB session: {ours:.2f} s, and reading 1 GiB {theirs:.2f} s, {ratio:.2f}x "
        f"({min(ratios):.2f} to {max(ratios):.2f})  target <= 1.5 {verdict(ratio <= 1.5)}"
    )


class Tenant:
    """Trains layers whose weights, gradients and momenta take 60% of the memory."""

    def __init__(self, session):
        self._session = session
        with session.use():
            td.manual_seed(0)
            count = round(0.6 * MEMORY_MIB * MIB / (3 * 4 * WIDTH**2))
            self._layers = td.nn.Sequential(*(td.nn.Linear(WIDTH, WIDTH) for _ in range(count)))
            self._optimizer = td.optim.SGD(self._layers.parameters(), lr=0.01, momentum=0.9)

    def take_turn(self):
        with self._session.use():
            for _ in range(STEPS):
                self._optimizer.zero_grad()
                x = td.randn(16, WIDTH)
                loss = (self._layers(x) - x).square().mean()
                loss.backward()
                self._optimizer.step()
            return loss.item(), self._layers[0].weight.sum().item()


def report_turns():
    with DaemonProcess(f"--memory={MEMORY_MIB}", METRICS) as daemon:
        with td.connect(daemon.address) as session:
            alone = Tenant(session)
            expected = [alone.take_turn() for _ in range(TURNS)]
        with contextlib.ExitStack() as stack:
            sessions = [stack.enter_context(td.connect(daemon.address)) for _ in range(SESSIONS)]
            tenants, start = list(map(Tenant, sessions)), time.perf_counter()
            for want in expected:
                assert [each.take_turn() for each in tenants] == [want] * SESSIONS
            seconds, figures = time.perf_counter() - start, daemon.metrics()
    share = figures["spill_seconds_total"] / seconds
    moved = (figures["spilled_bytes_total"] + figures["restored_bytes_total"]) / 2**30
    print(
        f"four sessions of 60% of the memory, in turns of {STEPS} steps: right results, "
        f"{moved:.1f} GiB moved in {share:.0%} of {seconds:.0f} s"
    )


def report():
    report_waking()
    report_turns()
