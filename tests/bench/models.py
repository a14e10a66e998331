"""Networks, on tensord and on local PyTorch. Their weights are random, and the same in both."""

from functools import partial

import numpy as np
from workloads import COMPILED, EAGER, Row, array, normal


def cnn_step(t):
    nn = t.nn
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 10)),
    )
    with t.no_grad():
        for seed, p in enumerate(model.parameters()):
            p.copy_(normal(t, seed, *p.shape) * 0.05)
    optimizer = t.optim.AdamW(model.parameters(), lr=1e-5)
    x, y = normal(t, 9, 64, 1, 28, 28), array(t, np.arange(64) % 10)
    return training_step(optimizer, lambda: nn.functional.cross_entropy(model(x), y))


def pytorch_for(t):
    """Returns PyTorch, and the device that stands for the library."""
    import torch

    torch.manual_seed(0)
    if t is torch:
        return torch, torch.get_default_device()
    import tensord.torch  # noqa: F401

    return torch, "tensord"


def training_step(optimizer, compute_loss):
    def step():
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def resnet(t):
    import timm

    torch, device = pytorch_for(t)
    model = timm.create_model("resnet18", zero_init_last=False).eval().to(device)
    x = torch.randn(8, 3, 224, 224).to(device)
    return torch.no_grad()(lambda: model(x))


def resnet_step(t):
    import timm

    torch, device = pytorch_for(t)
    model = timm.create_model("resnet18", zero_init_last=False).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9)
    x, labels = torch.randn(8, 3, 224, 224).to(device), torch.arange(8).to(device)
    return training_step(optimizer, lambda: torch.nn.functional.cross_entropy(model(x), labels))


def device_chain(t):
    torch, device = pytorch_for(t)
    step = torch.linspace(0, 3.75, 16).to(device)

    def run():
        x = step
        for _ in range(10_000):
            x = x + step
        return x.tolist()

    return run


def lstm_step(t):
    torch, device = pytorch_for(t)
    model = torch.nn.LSTM(128, 256, 2).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    x = torch.randn(64, 32, 128).to(device)
    return training_step(optimizer, lambda: model(x)[0].square().mean())


def transformer_step(t, compiled=False):
    torch, device = pytorch_for(t)
    nn = torch.nn
    layers = [
        nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True) for _ in range(4)
    ]
    model = nn.Sequential(nn.Embedding(1000, 256), *layers, nn.Linear(256, 1000)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    tokens = torch.randint(1000, (8, 128)).to(device)

    def loss_of(tokens):
        return nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())

    torch._dynamo.reset()  # An earlier row may have compiled the same code.
    backend = "inductor" if device == "cpu" else "tensord"
    run = torch.compile(loss_of, backend=backend) if compiled else loss_of
    return training_step(optimizer, lambda: run(tokens))


compiled_step = partial(transformer_step, compiled=True)
LOOP = {"batched": True, "tolerance": 1e-3, "charted": True, "rounds": 9}
ROWS = [
    Row("ResNet-18 training step, batch 8", resnet_step, resnet_step, EAGER, 1, 1.15, **LOOP),
    Row("CNN training step, td.nn", cnn_step, cnn_step, EAGER, 10, 1, **LOOP),
    Row("ResNet-18, batch 8, PyTorch device", resnet, resnet, EAGER, 2, 0.9, **LOOP),
    Row(
        "10,000 tiny ops, PyTorch device",
        *[device_chain] * 2,
        EAGER,
        3,
        at_most=1.5,
        reads=True,
        charted=True,
    ),
    Row("LSTM training step, PyTorch device", lstm_step, lstm_step, EAGER, 3, 0.5, **LOOP),
    Row(
        "transformer step, compiled for tensord",
        compiled_step,
        transformer_step,
        EAGER,
        3,
        1.1,
        **LOOP,
    ),
    Row(
        "transformer step, compiled for tensord",
        *[compiled_step] * 2,
        COMPILED,
        3,
        compiles=True,
        **LOOP,
    ),
]
