"""Real architectures, tiny and random, on the `tensord` device beside the CPU."""

import copy

import accelerate
import pytest
import timm
import torch
import transformers as hf
from support.daemon_process import DaemonProcess

import tensord as td
import tensord.torch
from tensord._transport import pipeline, sessions
from tensord.torch._libraries import generation

SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
WORDS = {"vocab_size": 50, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
TOKENS = torch.arange(3, 3 + 2 * 9).view(2, 9) * 7 % 50
MASK = (torch.arange(9) < torch.tensor([[9], [6]])).long()
TEXT = {"input_ids": TOKENS, "attention_mask": MASK, "labels": TOKENS}
IMAGES = torch.linspace(-9, 9, 4 * 3 * 32 * 32).square().sin().view(4, 3, 32, 32)
PICTURES = {"pixel_values": IMAGES, "labels": torch.tensor([0, 1, 1, 0])}


class Classifier(torch.nn.Module):
    def __init__(self, name, **options):
        super().__init__()
        self.net = timm.create_model(name, num_classes=2, **options)

    def forward(self, pixel_values, labels):
        return (torch.nn.functional.cross_entropy(self.net(pixel_values), labels),)


MODELS = {
    "gpt2": (
        lambda: hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=32, n_layer=2, n_head=4, **WORDS)),
        TEXT,
    ),
    "llama": (
        lambda: hf.LlamaForCausalLM(hf.LlamaConfig(num_key_value_heads=2, **SMALL, **WORDS)),
        TEXT,
    ),
    "bert": (lambda: hf.BertForMaskedLM(hf.BertConfig(**SMALL, **WORDS)), TEXT),
    "resnet": (
        lambda: Classifier("resnet18", channels=(8, 8, 16, 16), layers=(1, 1, 1, 1)),
        PICTURES,
    ),
}
OTHERS = {
    "t5": (
        lambda: hf.T5ForConditionalGeneration(
            hf.T5Config(
                d_model=32,
                d_kv=8,
                d_ff=48,
                num_layers=2,
                num_heads=4,
                decoder_start_token_id=0,
                dropout_rate=0.0,
                **WORDS,
            )
        ),
        TEXT,
    ),
    "mixtral": (
        lambda: hf.MixtralForCausalLM(
            hf.MixtralConfig(num_key_value_heads=2, num_local_experts=4, **SMALL, **WORDS)
        ),
        TEXT,
    ),
    "swin": (
        lambda: hf.SwinForImageClassification(
            hf.SwinConfig(
                image_size=32,
                embed_dim=8,
                depths=[2, 1],
                num_heads=[2, 2],
                window_size=4,
                drop_path_rate=0.0,
            )
        ),
        PICTURES,
    ),
    "mobilenet": (lambda: Classifier("mobilenetv3_small_050"), PICTURES),
}


def build(make):
    """Without dropout, whose draws differ between the devices."""
    torch.manual_seed(0)
    model = make()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model


def losses_of(model, batch, device, steps):
    model, batch = (
        copy.deepcopy(model).to(device),
        {name: x.to(device) for name, x in batch.items()},
    )
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-3, eps=1e-5), []
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append(model(**batch)[0])
        losses[-1].backward()
        optimizer.step()
    return [loss.item() for loss in [*losses, model(**batch)[0]]]


def check_training(make, batch, steps):
    model = build(make)
    want = losses_of(model, batch, "cpu", steps)
    assert want[-1] != want[0]
    assert losses_of(model, batch, "tensord", steps) == pytest.approx(want, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_adamw_tracks_the_cpus_losses(name):
    check_training(*MODELS[name], steps=1 if td.cuda.is_available() else 20)


@pytest.mark.large
@pytest.mark.parametrize("name", OTHERS)
def test_other_architectures_do_so_too(name):
    check_training(*OTHERS[name], steps=2)


@pytest.mark.large
@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 2}, {"do_sample": True, "top_k": 1, "top_p": 0.9}]
)
def test_generation_gives_the_cpus_tokens_and_waits_only_to_read(options, monkeypatch):
    def generate(model, device):
        prompt = {"input_ids": TOKENS.to(device), "attention_mask": MASK.flip(1).to(device)}
        return model.to(device).generate(**prompt, max_new_tokens=8, **options)

    model = build(MODELS["gpt2"][0]).eval()
    want, reads, download = generate(model, "cpu"), [], tensord.torch._transfers._download
    monkeypatch.setattr(
        tensord.torch._transfers, "_download", lambda *a: reads.append(1) or download(*a)
    )
    assert generate(model, "tensord").tolist() == want.tolist()
    assert td.stats()["round_trips"] == len(reads)


@pytest.mark.pretrained
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_pretrained_model_gives_the_cpus_greedy_tokens(name):
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = hf.AutoTokenizer.from_pretrained(name)(
        "A daemon that owns tensors", return_tensors="pt"
    )
    want, got = (
        model.to(device).generate(**prompt.to(device), max_new_tokens=40).tolist()
        for device in ("cpu", "tensord")
    )
    assert got == want


@pytest.mark.pretrained
def test_pretrained_resnet_gives_the_cpus_logits():
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    images = torch.nn.functional.interpolate(IMAGES, size=224, mode="bicubic")
    with torch.no_grad():
        want, got = (model.to(device)(images.to(device)).cpu() for device in ("cpu", "tensord"))
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)


def test_accelerate_retries_with_a_smaller_batch():
    @accelerate.find_executable_batch_size(starting_batch_size=20)
    def run(batch):
        torch.rand(batch, 2**20, device="tensord").cumsum(1).sum().item()
        return batch

    with DaemonProcess("--memory=64") as small, td.connect(small.address):
        tensord.torch.set_devices(["cpu"])  # The flag limits that device.
        try:
            assert 0 < run() < 16
        finally:
            tensord.torch.set_devices(None)


@pytest.mark.large
def test_longer_generation_needs_few_new_plans(monkeypatch):
    # Commands leave only at a read, so that timing cannot move the ends of fusion's windows.
    monkeypatch.setattr(pipeline, "IDLE_SECONDS", 60)
    monkeypatch.setattr(generation, "MAX_STEPS_AHEAD", 0)
    model = build(MODELS["llama"][0]).eval().to("tensord")

    def new_plans(tokens):
        before = session_usage().fusion_plans
        model.generate(TOKENS[:1].to("tensord"), min_new_tokens=tokens, max_new_tokens=tokens)
        return session_usage().fusion_plans - before

    session_usage = sessions.current().usage
    new_plans(40)
    assert new_plans(200) < 20
