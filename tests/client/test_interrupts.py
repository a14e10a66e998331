"""Ctrl-C at any instant raises KeyboardInterrupt, and leaves a session that works."""

import os
import random
import select
import signal
import time

import pytest
from support.processes import start_client

LOOP = """
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
step()
while True:
    try:
        os.write(1, b"running\\n")
        while True:
            step()
    except KeyboardInterrupt:
        pass
    assert total() == 3
"""
TENSORD = """
import numpy as np
model, big = td.nn.Linear(8, 2), np.ones(300_000, "f")
optimizer = td.optim.AdamW(model.parameters())
total = lambda: td.ones(3).sum().item()
def step():
    for _ in range(5):
        optimizer.zero_grad()
        loss = model(td.tensor(big[:1600]).view(-1, 8)).square().mean()
        loss.backward()
        optimizer.step()
    loss.item(), (td.tensor(big) + 1).numpy()
"""
PYTORCH = """
import torch, tensord.torch
model, big = torch.nn.Linear(8, 2).to("tensord"), torch.ones(300_000)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
total = lambda: torch.ones(3, device="tensord").sum().item()
def step():
    for _ in range(5):
        optimizer.zero_grad()
        with torch.enable_grad():  # An interrupt inside PyTorch's own `no_grad` may leave it on.
            loss = model(big[:1600].view(-1, 8).to("tensord")).square().mean()
        loss.backward()
        optimizer.step()
    loss.item(), (big.to("tensord") + 1).cpu()
"""


def is_running(client, seconds):
    ready = select.select([client.stdout], [], [], seconds)[0]
    return bool(ready) and os.read(client.stdout.fileno(), 99) == b"running\n"


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("setup", "core"),
    [(TENSORD, ""), (PYTORCH, "native"), (PYTORCH, "python")],
    ids=["tensord", "native", "python"],
)
def test_each_interrupt_of_a_training_loop_is_raised(daemon, sampler, setup, core):
    instants = random.Random(sampler.seed)
    client = start_client(setup + LOOP, daemon.address, TENSORD_TORCH_CORE=core)
    try:
        count, is_alive = 0, is_running(client, 100)
        while is_alive and count < 500:
            time.sleep(instants.uniform(0, 0.015))
            client.send_signal(signal.SIGINT)
            count, is_alive = count + 1, is_running(client, 20)
    finally:
        client.kill()
        errors = client.communicate()[1]
    assert (is_alive, errors) == (True, ""), f"after {count} interrupts"
