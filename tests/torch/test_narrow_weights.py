"""`tensord.torch.quantize`, and PyTorch's own products of 8-bit operands."""

import copy

import pytest
import torch
import transformers
from support.torch_device import on_both
from torch import nn

import tensord as td
import tensord.torch
from tensord.torch import quantize

TOKENS = torch.arange(12).view(2, 6)


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "vocab_size": 50}
    config = transformers.LlamaConfig(
        **sizes, num_attention_heads=4, num_key_value_heads=2, tie_word_embeddings=True
    )
    return transformers.LlamaForCausalLM(config).eval()


def gpt2():
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_embd=64, n_layer=1, n_head=2, vocab_size=50, n_positions=8)
    return transformers.GPT2LMHeadModel(config).eval()


def rounded(model, bits):
    """A model on the CPU, with the weights that quantizing stands for."""
    for name, weight in model.named_parameters():
        if weight.ndim == 2 and "wpe" not in name:
            rows = weight.data.T if ".c_" in name else weight.data
            groups = rows.reshape(-1, 32)
            peak = groups.gather(1, groups.abs().argmax(1, keepdim=True))
            scale = peak.abs() / 127 if bits == 8 else peak / -8
            levels = (groups / scale).round().clamp(max=2 ** (bits - 1) - 1)
            rows.copy_((levels * scale).view(rows.shape))
    return model


def logits(model):
    return model(TOKENS.to(model.device)).logits.cpu()


@pytest.mark.parametrize(("make", "bits"), [(llama, 8), (llama, 4), (gpt2, 4)])
def test_a_model_computes_with_its_rounded_weights(make, bits):
    model = quantize(make().to("tensord"), bits)
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert model.lm_head.weight.nbytes == 50 * 64 * bits // 8
    torch.testing.assert_close(logits(model), logits(rounded(make(), bits)))


def test_a_state_dict_restores_the_model(tmp_path):
    model, blank = quantize(llama().to("tensord"), 4), llama()
    nn.init.normal_(blank.lm_head.weight)
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    blank = quantize(blank.to("tensord"), 4)
    blank.load_state_dict(torch.load(tmp_path / "weights.pt"))
    blank.tie_weights()
    assert torch.equal(logits(blank), logits(model))
    assert torch.equal(logits(copy.deepcopy(model)), logits(model))


def test_floats_and_integers_are_never_loaded_as_each_other():
    plain, quantized = nn.Linear(32, 2), quantize(nn.Linear(32, 2).to("tensord"))
    before = quantized.weight.tolist()
    with pytest.raises(RuntimeError, match="load floats before quantizing"):
        quantized.load_state_dict(plain.state_dict(), strict=False)
    with pytest.raises(RuntimeError, match="size mismatch"):
        plain.load_state_dict(quantized.state_dict(), strict=False)
    assert quantized.weight.tolist() == before


@pytest.mark.parametrize("compiled", [False, True])
def test_lora_learns_through_a_quantized_base(compiled):
    def gradients(model):
        torch.manual_seed(1)
        adapter = nn.Sequential(nn.Linear(64, 2), nn.Linear(2, 64)).to(model.device)
        layer = model.requires_grad_(False).model.layers[0].self_attn.q_proj
        layer.register_forward_hook(lambda _, inputs, y: y + adapter(*inputs))
        tokens = TOKENS.to(model.device)
        run = torch.compile(model, backend="tensord") if compiled and not tokens.is_cpu else model
        run(tokens, labels=tokens).loss.backward()
        return [parameter.grad.cpu() for parameter in adapter.parameters()]

    want = gradients(rounded(llama(), 4))
    torch.testing.assert_close(
        gradients(quantize(llama().to("tensord"), 4)), want, rtol=1e-4, atol=1e-8
    )


def test_a_layer_has_a_bias_gradient_second_derivatives_and_transforms():
    def case(device):
        layer = nn.Linear(32, 3)
        layer = rounded(layer, 8) if device == "cpu" else quantize(layer.to(device))
        x = torch.randn(4, 32).to(device).requires_grad_()
        (slope,) = torch.autograd.grad(layer(x).sin().sum(), x, create_graph=True)
        second = torch.autograd.grad(slope.square().sum(), (x, layer.bias))
        return second, torch.func.jvp(layer, (x,), (x,)), torch.vmap(layer)(x)

    on_both(case)


def test_an_encoder_layer_runs_in_evaluation():
    def case(device):
        layer = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True).eval()
        if device == "cpu":
            rounded(nn.Sequential(layer.linear1, layer.linear2), 8)
        else:
            quantize(layer.to(device))
        with torch.no_grad():
            return layer(torch.randn(2, 3, 32).to(device))

    on_both(case)


def test_skipped_and_uneven_layers_stay_as_they_are():
    model = nn.Sequential(nn.Linear(32, 5), nn.Linear(5, 32), nn.Linear(32, 32)).to("tensord")
    with pytest.warns(UserWarning, match=r"does not divide the input features of 1 \(5\)"):
        quantize(model, skip=["2"])
    assert [x.weight.dtype for x in model] == [torch.int8, torch.float32, torch.float32]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bits": 3}, "bits must be 8 or 4, not 3"),
        ({"group_size": 0}, "positive integer"),
        ({"bits": 4, "group_size": 1}, "even for 4 bits"),
        ({"group_size": 48}, "48 does not divide"),
        ({"skip": "head"}, "no layer has a name like 'head'"),
        ({"skip": "*"}, "no linear layer is left"),
        ({}, r"1 is on cpu; call model.to\('tensord'\)"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(options, cause):
    model = nn.Sequential(nn.Linear(32, 32).to("tensord"), nn.Linear(32, 32))
    with pytest.raises(ValueError, match=cause):
        quantize(model if not options else model[:1], **options)
    assert model[0].weight.dtype == torch.float32


def test_products_of_8_bit_operands_match_the_cpu():
    def case(device):
        x, scales = torch.randn(17, 32).to(device), torch.rand(24).to(device)
        weight = torch.randint(-128, 128, (24, 32), dtype=torch.int8).to(device)
        a, b = x.to(torch.float8_e4m3fn), (weight / 16).to(torch.float8_e5m2).t()
        return (
            torch._int_mm(weight, weight.t()),
            torch._weight_int8pack_mm(x / 128, weight, scales),
            torch._scaled_mm(a, b, scales[0], scales[1], out_dtype=torch.float32),
        )

    on_both(case)


def test_weights_of_int8_are_multiplied_as_torchao_does_without_a_copy():
    weight = torch.ones(2048, 2048, dtype=torch.int8, device="tensord")
    x = torch.ones(1, 2048, dtype=torch.bfloat16, device="tensord")

    def layers():
        return sum(torch.mm(x, weight.t().to(x.dtype)) * 0.5 for _ in range(100))

    layers().cpu()
    before = td.stats()["kernel_launches"]
    assert layers().isfinite().all().item()
    # A product and a sum each. A cast is stored only if the client stalls before its release.
    assert td.stats()["kernel_launches"] - before < 225


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_cross_entropy_matches_the_cpu_to_the_second_derivative(reduction):
    def case(device):
        x = torch.randn(5, 7).to(device).requires_grad_()
        labels = torch.tensor([0, 6, 2, 3, 2]).to(device)
        loss = nn.functional.cross_entropy(
            scores := x * 2, labels, ignore_index=2, reduction=reduction
        )
        scores.detach().zero_()
        first = torch.autograd.grad(loss.square().sum(), x, retain_graph=True)
        (slope,) = torch.autograd.grad(loss.square().sum(), x, create_graph=True)
        return loss, first, torch.autograd.grad(slope.square().sum(), x)

    on_both(case)
