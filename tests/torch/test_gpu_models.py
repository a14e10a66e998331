"""Tiny models in bfloat16 on a GPU, beside PyTorch in float32 on the CPU."""

import contextlib
import copy

import pytest
import timm
import torch
import transformers as hf
from support.emulator import Traffic, emulated

import tensord as td
import tensord.torch

pytestmark = pytest.mark.cuda

TOKENS = torch.arange(3, 3 + 2 * 24).view(2, 24) * 7 % 80
MASK = (torch.arange(24) >= torch.tensor([[0], [5]])).long()
IMAGES = torch.linspace(-9, 9, 8 * 3 * 32 * 32).square().sin().view(8, 3, 32, 32)


@pytest.fixture
def expect_kernels(sampler):
    """Only the emulator says which kernels have run."""
    with contextlib.ExitStack() as stack:
        if sampler.is_emulated:
            daemon = stack.enter_context(emulated(TRACE=1))
            stack.enter_context(td.connect(daemon.address))

        def run(work, **counts):
            """The first run also checks the routes."""
            work()
            torch.tensord.synchronize()
            start = len(daemon.log) if sampler.is_emulated else 0
            result = work()
            torch.tensord.synchronize()
            if sampler.is_emulated:
                kernels = Traffic(daemon.log[start:]).kernels
                assert {name: kernels[name] for name in counts} == counts
            return result

        yield run


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 80}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "attention_bias": True}
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**sizes, **heads, initializer_range=0.1))
    return model.bfloat16().float()


def step(model, compute_loss):
    """Returns the loss, and all the gradients."""
    model.zero_grad()
    loss = compute_loss(model, next(model.parameters()))
    loss.backward()
    return loss.item(), torch.cat([p.grad.flatten().float() for p in model.parameters()]).cpu()


def assert_as_near_as_pytorch(got, model, compute_loss):
    """What bfloat16 costs a whole model is measured, by PyTorch's own on the CPU."""
    (loss, gradients), (_, rounded) = (
        step(m, compute_loss) for m in (model, copy.deepcopy(model).bfloat16())
    )
    assert got[0] == pytest.approx(loss, rel=2**-6)
    assert (got[1] - gradients).norm() < 1.5 * (rounded - gradients).norm() < gradients.norm() / 2


@pytest.mark.parametrize("mask", [None, MASK], ids=["causal", "padded"])
def test_a_step_of_llama_takes_the_tuned_routes(expect_kernels, mask):
    def compute_loss(model, weight):
        labels = TOKENS if mask is None else TOKENS.masked_fill(mask == 0, -100)
        inputs = {"input_ids": TOKENS, "attention_mask": mask, "labels": labels}
        return model(**{k: x.to(weight.device) for k, x in inputs.items() if x is not None}).loss

    ours = llama().to("tensord", torch.bfloat16)
    attention = {"cudnn_attention": 2, "cudnn_attention_backward": 2, "softmax": 0}
    loss = {"cross_entropy": 1, "cross_entropy_backward": 1}
    got = expect_kernels(lambda: step(ours, compute_loss), cublaslt_product=8, **attention, **loss)
    assert_as_near_as_pytorch(got, llama(), compute_loss)


@pytest.mark.parametrize("bits", [16, 4])
@torch.no_grad()
def test_llama_decodes_with_our_own_kernels(expect_kernels, bits):
    ours, tokens = llama().eval().to("tensord", torch.bfloat16), TOKENS.to("tensord")
    if bits < 16:
        tensord.torch.quantize(ours, bits)
    whole = ours(tokens).logits[:, -1].float().cpu()
    caches = [ours(tokens[:, :-1]).past_key_values for _ in range(2)]
    last = expect_kernels(
        lambda: ours(tokens[:, -1:], past_key_values=caches.pop()).logits[:, -1].float().cpu(),
        attention_decode=2,
        vector_product=2 * 7 + 1,
        cudnn_attention=0,
        dequantize=0,
    )
    want = llama()(TOKENS).logits[:, -1] if bits == 16 else whole
    torch.testing.assert_close(last, want, rtol=0, atol=want.abs().max().item() / 16)


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_step_of_resnet_takes_the_tuned_routes(expect_kernels, order):
    def resnet():
        torch.manual_seed(0)
        sizes = {"channels": (8, 8, 16, 16), "layers": (1, 1, 1, 1), "num_classes": 8}
        return timm.create_model("resnet18", zero_init_last=False, **sizes).bfloat16().float()

    def compute_loss(model, weight):
        scores = model(IMAGES.bfloat16().to(weight.device, weight.dtype, memory_format=order))
        return torch.nn.functional.cross_entropy(scores, torch.arange(8).to(weight.device))

    ours = resnet().to("tensord", torch.bfloat16, memory_format=order)
    layers = sum(isinstance(each, torch.nn.Conv2d) for each in ours.modules())
    # The images need no gradient.
    got = expect_kernels(lambda: step(ours, compute_loss), cudnn_convolution=3 * layers - 1)
    assert_as_near_as_pytorch(got, resnet(), compute_loss)
