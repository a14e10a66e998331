"""Networks, on tensord and on local PyTorch. Their weights are random, and the same in both."""

from functools import partial

import numpy as np
from workloads import COMPILED, EAGER, Row, array, normal

TOKENS = 32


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

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def pytorch_for(t):
    """Returns PyTorch, and the device that stands for the library."""
    import torch

    torch.manual_seed(0)
    if t is torch:
        return torch, "cpu"
    import tensord.torch  # noqa: F401

    return torch, "tensord"


def resnet(t):
    import timm

    torch, device = pytorch_for(t)
    model = timm.create_model("resnet18", zero_init_last=False).eval().to(device)
    x = torch.randn(8, 3, 224, 224).to(device)
    return torch.no_grad()(lambda: model(x))


def decoding(t):
    import transformers

    torch, device = pytorch_for(t)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).eval().to(device)
    prompt = torch.arange(8)[None].to(device)
    options = {"max_new_tokens": TOKENS, "min_new_tokens": TOKENS, "pad_token_id": 0}
    return lambda: model.generate(
        prompt, attention_mask=torch.ones_like(prompt), **options
    ).tolist()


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

    backend = "inductor" if device == "cpu" else "tensord"
    run = torch.compile(loss_of, backend=backend) if compiled else loss_of

    def step():
        optimizer.zero_grad()
        loss = run(tokens)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


compiled_step = partial(transformer_step, compiled=True)
LOOP = {"batched": True, "tolerance": 1e-3, "charted": True, "rounds": 9}
ROWS = [
    Row("CNN training step, td.nn", cnn_step, cnn_step, EAGER, 10, 1, **LOOP),
    Row("ResNet-18, batch 8, PyTorch device", resnet, resnet, EAGER, 2, 0.9, **LOOP),
    Row(
        f"GPT-2, {TOKENS} tokens, PyTorch device",
        *[decoding] * 2,
        EAGER,
        1,
        0.7,
        reads=True,
        trips=None,
        rounds=7,
        charted=True,
    ),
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
