"""A training run for the tests to disturb: `trainee.py td|torch DEVICE`.

Between the forward and the backward pass of one step, it prints a line and waits for one. At its
end it prints a digest of its losses and weights.
"""

import hashlib
import sys

import numpy as np

import tensord as td

STEPS, PAUSE = 6, 3


def train(t, device, pause):
    """Has random draws, an optimizer's state, views and a tensor that shares their storage."""
    t.manual_seed(0)
    data = np.random.default_rng(0).standard_normal((STEPS, 64, 128), np.float32)
    layers = t.nn.Linear(128, 256), t.nn.Dropout(), t.nn.Linear(256, 1)
    model = t.nn.Sequential(*layers).to(device)
    optimizer, digest = t.optim.AdamW(model.parameters()), hashlib.sha256()
    corner = layers[0].weight.detach()[:4, 1::2]
    for step, batch in enumerate(data):
        x = t.tensor(batch, device=device)
        loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
        digest.update(repr(loss.item()).encode())
        if step == PAUSE:
            pause()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    for weight in (corner, *model.parameters()):
        digest.update(weight.detach().cpu().numpy().tobytes())
    return digest.hexdigest()


def library(name):
    if name == "td":
        return td
    import torch

    import tensord.torch  # noqa: F401

    return torch


if __name__ == "__main__":
    print(train(library(sys.argv[1]), sys.argv[2], lambda: input("paused\n")))
