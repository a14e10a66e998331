"""GPT-2, with random weights, for a client that is 20 ms from its daemon."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from language_models import generator
from support.daemon_process import DaemonProcess

ONE_WAY_SECONDS, BITS_PER_SECOND = 0.010, 100e6
TOKENS, ROUNDS = 64, 5


@contextlib.contextmanager
def far_session(address, *rate):
    """Yields a session, and a function for the bytes that it has sent."""
    import tensord as td

    command = [
        sys.executable,
        Path(__file__).with_name("delay.py"),
        address,
        ONE_WAY_SECONDS,
        *rate,
    ]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(map(str, command), **options) as proxy:

        def sent():
            print(file=proxy.stdin, flush=True)
            return int(proxy.stdout.readline())

        with td.connect(proxy.stdout.readline().strip()) as session:
            yield session, sent


def seconds_of(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def verdict(is_met):
    return "met" if is_met else "MISSED"


def report():
    import torch
    import transformers

    import tensord as td
    import tensord.torch
    from tensord import _ctl

    kind = transformers.AutoModelForCausalLM
    transformers.logging.disable_progress_bar()

    def decoding(session):
        with session.use():
            generate = generator(torch, tensord.torch.from_published(kind, "gpt2"), TOKENS)
        return lambda: in_session(session, generate)

    def in_session(session, work):
        with session.use():
            return seconds_of(work)

    def first_token(load):
        with far_session(daemon.address, BITS_PER_SECOND) as (_, sent):
            seconds, token = seconds_of(lambda: generator(torch, load(), 1)())
            return seconds, token, sent()

    with tempfile.TemporaryDirectory() as folder, DaemonProcess("--cache=0") as daemon:
        torch.manual_seed(0)
        kind.from_config(transformers.GPT2Config()).save_pretrained(folder)
        assert _ctl.main(["put", "gpt2", folder, "--address", daemon.address]) == 0
        with td.connect(daemon.address) as near, far_session(daemon.address) as (far, _):
            contenders = decoding(far), decoding(near)
            rounds = [[each() for each in contenders] for _ in range(ROUNDS + 1)][1:]
        assert all(ours[1] == theirs[1] for ours, theirs in rounds)
        ratios = [theirs[0] / ours[0] for ours, theirs in rounds]
        ratio, token_ms = statistics.median(ratios), rounds[-1][0][0] / TOKENS * 1e3
        print(
            f"GPT-2 at 20 ms round trips: {token_ms:.1f} ms a token, {ratio:.2f}x its speed on "
            f"loopback ({min(ratios):.2f} to {max(ratios):.2f})  target >= 0.85 "
            + verdict(ratio >= 0.85)
        )
        ours, token, sent = first_token(lambda: tensord.torch.from_published(kind, "gpt2"))
        theirs, same, _ = first_token(lambda: kind.from_pretrained(folder).to("tensord"))
        assert token == same
        print(
            f"its first token at 20 ms and 100 Mbit/s: {ours:.2f} s and {sent / 1024:.0f} KiB with "
            f"from_published, {theirs:.1f} s with from_pretrained, {theirs / ours:.0f}x  "
            f"target >= 10 and < 1 MiB {verdict(theirs >= 10 * ours and sent < 2**20)}"
        )
