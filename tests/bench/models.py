"""Networks, on tensord and on local PyTorch. Their weights are random, and the same in both."""

import time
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


def gpt2(transformers):
    return transformers.GPT2LMHeadModel(transformers.GPT2Config())


def smol(transformers, head_size=64, words=49152):
    """The architecture of SmolLM2-135M."""
    config = transformers.LlamaConfig(
        vocab_size=words,
        hidden_size=9 * head_size,
        intermediate_size=24 * head_size,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    return transformers.LlamaForCausalLM(config)


def decoding(t, make):
    import transformers

    torch, device = pytorch_for(t)
    model = make(transformers).eval().to(device)
    prompt = torch.arange(8)[None].to(device)
    options = {"max_new_tokens": TOKENS, "min_new_tokens": TOKENS, "pad_token_id": 0}
    return lambda: model.generate(
        prompt, attention_mask=torch.ones_like(prompt), **options
    ).tolist()


def narrow_decoding(t):
    """With next to no arithmetic, the time on the CPU is that of transformers and PyTorch."""
    torch = pytorch_for(t)[0]
    run, threads = decoding(t, partial(smol, head_size=2, words=64)), torch.get_num_threads()

    def in_one_thread():
        torch.set_num_threads(1)  # Idle ones would spin, and count as CPU time.
        tokens = run()
        torch.set_num_threads(threads)
        return tokens

    return in_one_thread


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

    def step():
        optimizer.zero_grad()
        loss = model(x)[0].square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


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

    def step():
        optimizer.zero_grad()
        loss = run(tokens)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


compiled_step = partial(transformer_step, compiled=True)
LOOP = {"batched": True, "tolerance": 1e-3, "charted": True, "rounds": 9}
TEXT = {"reads": True, "trips": None, "rounds": 7}
ROWS = [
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
    Row(
        "client CPU time for a token",
        *[narrow_decoding] * 2,
        EAGER,
        1,
        at_most=1.3,
        clock=time.process_time,
        **TEXT,
    ),
    *(
        Row(
            f"{name}, {TOKENS} tokens, PyTorch device",
            *[partial(decoding, make=make)] * 2,
            EAGER,
            1,
            1,
            charted=True,
            **TEXT,
        )
        for name, make in [("GPT-2", gpt2), ("SmolLM2", smol)]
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
