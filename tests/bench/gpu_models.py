"""Layers and models on a GPU, through the PyTorch device. All are bfloat16, with random weights."""

from functools import partial

from language_models import generator
from models import pytorch_for, training_step
from workloads import Row


def normal(torch, device, *shape):
    """The same values in both processes."""
    return torch.randn(shape, device="cpu").bfloat16().to(device)


def with_gradients(torch, function, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    grad = normal(torch, inputs[0].device, *function(*inputs).shape)
    grad = torch.empty_like(function(*inputs)).copy_(grad)
    return lambda: torch.autograd.grad(function(*inputs), inputs, grad)


def attention(t, tiny):
    torch, device = pytorch_for(t)
    batch, length, heads, size = (1, 128, 4, 16) if tiny else (4, 4096, 32, 128)
    inputs = [
        normal(torch, device, batch, length, n, size).transpose(1, 2)
        for n in (heads, heads // 4, heads // 4)
    ]
    attend = partial(
        torch.nn.functional.scaled_dot_product_attention, is_causal=True, enable_gqa=True
    )
    return with_gradients(torch, attend, *inputs)


def convolution(t, tiny):
    torch, device = pytorch_for(t)
    batch, channels, side = (2, 8, 8) if tiny else (128, 256, 28)
    shapes = (batch, channels, side, side), (channels, channels, 3, 3)
    inputs = [normal(torch, device, *s).to(memory_format=torch.channels_last) for s in shapes]
    return with_gradients(torch, partial(torch.nn.functional.conv2d, padding=1), *inputs)


def llama(t, tiny):
    """The architecture of Llama 3.2 1B. It is initialized on the device, which is far quicker."""
    import transformers

    torch, device = pytorch_for(t)
    width = 64 if tiny else 2048
    config = transformers.LlamaConfig(
        vocab_size=96 if tiny else 128256,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=1 if tiny else 16,
        num_attention_heads=4 if tiny else 32,
        num_key_value_heads=1 if tiny else 8,
        tie_word_embeddings=True,
    )
    with torch.device(device):
        return torch, transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def llama_step(t, tiny):
    torch, model = llama(t, tiny)
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-6, fused=True)
    tokens = torch.randint(96, (1, 16) if tiny else (2, 2048)).to(model.device)
    return training_step(optimizer, lambda: model(tokens, labels=tokens, use_cache=False).loss)


def llama_decoding(t, tiny):
    torch, model = llama(t, tiny)
    return generator(torch, model.eval(), 3 if tiny else 128)


def resnet_step(t, tiny):
    import timm

    torch, device = pytorch_for(t)
    sizes = {"layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8), "num_classes": 8} if tiny else {}
    model = timm.create_model("resnet50", zero_init_last=False, **sizes)
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9)
    batch, side = (2, 32) if tiny else (128, 224)
    x = normal(torch, device, batch, 3, side, side).to(memory_format=torch.channels_last)
    labels = torch.arange(batch).to(device)

    @torch.autocast(x.device.type, torch.bfloat16)
    def loss():
        return torch.nn.functional.cross_entropy(model(x), labels)

    return training_step(optimizer, loss)


def rows(tiny, peer):
    """`tiny` is for a rehearsal on emulated GPUs."""

    def row(title, work, calls, target, **options):
        work = partial(work, tiny=tiny)
        return Row(
            title, work, work, peer, 1 if tiny else calls, target, trips=None, rounds=5, **options
        )

    layer, model = {"tolerance": 2**-5, "batched": True}, {"tolerance": None}
    return [
        row("causal attention with backward", attention, 10, 0.9, **layer),
        row("convolution with backward", convolution, 20, 0.9, **layer),
        row("Llama 1B training step", llama_step, 5, 1, batched=True, **model),
        row("Llama 1B decoding", llama_decoding, 1, 1.3, reads=True, **model),
        row("ResNet-50 step", resnet_step, 5, 0.9, batched=True, **model),
    ]
