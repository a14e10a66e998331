"""Language models and their kernels, on the PyTorch device. Weights are random, and seeded."""

import time
from functools import partial

import llama_peer
from models import pytorch_for, training_step
from workloads import EAGER, Row

TOKENS, LONG_TOKENS, PROMPT = 32, 128, list(range(8))
MATRICES, SIDE = 16, 4096


def smol_config(head_size=64, words=49152):
    """The architecture of SmolLM2-135M."""
    import transformers

    return transformers.LlamaConfig(
        vocab_size=words,
        hidden_size=9 * head_size,
        intermediate_size=24 * head_size,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )


def causal_model(t, config, dtype="float32"):
    import transformers

    torch, device = pytorch_for(t)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype))
    return torch, model.eval().to(device)


def generator(torch, model, count, **options):
    prompt = torch.tensor([PROMPT]).to(model.device)
    options |= {"max_new_tokens": count, "min_new_tokens": count, "pad_token_id": 0}
    return lambda: model.generate(
        prompt, attention_mask=torch.ones_like(prompt), **options
    ).tolist()


def gpt2_decoding(t):
    import transformers

    return generator(*causal_model(t, transformers.GPT2Config()), TOKENS)


def smol_decoding(t, dtype="float32", **sizes):
    return generator(*causal_model(t, smol_config(**sizes), dtype), TOKENS)


def compiled_decoding(t, bits):
    import transformers

    torch, model = causal_model(t, smol_config(), "bfloat16")
    if bits < 16:
        t.torch.quantize(model, bits)
    torch._dynamo.reset()
    config = transformers.CompileConfig(backend="tensord", fullgraph=True)
    config._compile_all_devices = True
    options = {"cache_implementation": "static", "compile_config": config}
    return generator(torch, model, LONG_TOKENS, **options)


def llama_cpp_decoding(llama, bits):
    import torch

    peer = llama_peer.Generator(llama, smol_config(), bits, torch.get_num_threads())
    return lambda: peer(PROMPT, LONG_TOKENS)


def narrow_decoding(t):
    """With next to no arithmetic, the time on the CPU is that of transformers and PyTorch."""
    torch = pytorch_for(t)[0]
    run, threads = smol_decoding(t, head_size=2, words=64), torch.get_num_threads()

    def in_one_thread():
        torch.set_num_threads(1)  # Idle ones would spin, and count as CPU time.
        tokens = run()
        torch.set_num_threads(threads)
        return tokens

    return in_one_thread


def prefill(t):
    torch, model = causal_model(t, smol_config())
    tokens = torch.randint(49152, (1, 512)).to(model.device)
    return torch.no_grad()(lambda: model(tokens, logits_to_keep=1).logits)


def embeddings(t):
    """The architecture of all-MiniLM-L6-v2, on 32 texts of 64 to 126 tokens."""
    import transformers

    torch, device = pytorch_for(t)
    config = transformers.BertConfig(
        hidden_size=384, intermediate_size=1536, num_hidden_layers=6, num_attention_heads=12
    )
    model = transformers.BertModel(config, add_pooling_layer=False).eval().to(device)
    tokens = torch.randint(config.vocab_size, (32, 128)).to(device)
    mask = (torch.arange(128) < torch.arange(64, 128, 2)[:, None]).to(device)

    @torch.no_grad()
    def embed():
        states = model(tokens, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    return embed


def lora_step(t):
    """Adapters of rank 8 on the queries and values, and 128 tokens."""
    torch, model = causal_model(t, smol_config(), "bfloat16")
    model.requires_grad_(False).train()
    adapters = torch.nn.ModuleList()
    for name, layer in model.named_modules():
        if name.endswith(("q_proj", "v_proj")):
            sizes = [(layer.in_features, 8), (8, layer.out_features)]
            adapter = torch.nn.Sequential(*(torch.nn.Linear(*x, bias=False) for x in sizes))
            adapters.append(adapter)
            layer.register_forward_hook(lambda _, inputs, y, f=adapter: y + f(*inputs))
    optimizer = torch.optim.AdamW(adapters.to(model.device, torch.bfloat16).parameters(), lr=1e-6)
    tokens = torch.randint(49152, (1, 128)).to(model.device)
    return training_step(optimizer, lambda: model(tokens, labels=tokens, use_cache=False).loss)


def causal_attention(t):
    torch, device = pytorch_for(t)
    *inputs, grad = (torch.randn(1, 8, 2048, 64).to(device).requires_grad_() for _ in range(4))

    def both_ways():
        output = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        return torch.autograd.grad(output, inputs, grad.detach())

    return both_ways


def vector_products(t, bits):
    F = t.nn.functional
    x = t.randn(SIDE).bfloat16()
    weights = [t.randn(SIDE, SIDE).bfloat16() for _ in range(MATRICES)]
    if bits == 16:
        return lambda: [F.linear(x, weight) for weight in weights]
    weights = [F.quantize_weight(weight, bits) for weight in weights]
    return lambda: [F.quantized_linear(x, *weight) for weight in weights]


def reading(t, bits):
    """Sums as many bytes of float32 as those matrices have with their scales."""
    size = SIDE * SIDE * bits // 8 + (SIDE * SIDE // 32 * 2 if bits < 16 else 0)
    blocks = [t.ones(size // 4) for _ in range(MATRICES)]
    return lambda: [block.sum() for block in blocks]


def both(title, work, calls, target, **options):
    return Row(title, work, work, EAGER, calls, target, **options)


TEXT = {"reads": True, "trips": None, "rounds": 7}
BATCH = {"tolerance": 1e-3, "trips": None, "charted": True, "rounds": 9}
# Near ties between random logits fall either way in 16 bits, so those tokens are not compared.
ROUNDED_TEXT = {**TEXT, "tolerance": None, "charted": True}
ROWS = [
    both(
        f"SmolLM2 bfloat16, {TOKENS} tokens",
        partial(smol_decoding, dtype="bfloat16"),
        1,
        1.4,
        **ROUNDED_TEXT,
    ),
    *(
        Row(
            f"SmolLM2 compiled, {bits} bits, {LONG_TOKENS} tokens",
            partial(compiled_decoding, bits=bits),
            partial(llama_cpp_decoding, bits=bits),
            "llama.cpp",
            1,
            target,
            libraries=("llama_cpp",),
            **ROUNDED_TEXT,
        )
        for bits, target in [(16, 1), (8, 0.8), (4, 0.8)]
    ),
    both(f"SmolLM2 float32, {TOKENS} tokens", smol_decoding, 1, 1, charted=True, **TEXT),
    both(f"GPT-2 float32, {TOKENS} tokens", gpt2_decoding, 1, 1, charted=True, **TEXT),
    both("SmolLM2 prefill, 512 tokens", prefill, 1, 1.15, **BATCH),
    both(
        "SmolLM2 bfloat16, LoRA step", lora_step, 1, 1.3, **BATCH | {"tolerance": 1e-2, "rounds": 3}
    ),
    both("MiniLM embeddings, 32 texts", embeddings, 1, 1.15, **BATCH),
    both(
        "causal attention and backward, 2048", causal_attention, 2, 1, **BATCH | {"charted": False}
    ),
    *(
        Row(
            f"a vector by {MATRICES} matrices, {bits} bits",
            partial(vector_products, bits=bits),
            partial(reading, bits=bits),
            "reading the bytes",
            5,
            target,
            tolerance=None,
            libraries=("torch", "tensord unfused"),
        )
        for bits, target in [(16, 0.8), (8, 0.6), (4, 0.4)]
    ),
    both(
        "client CPU time for a token",
        narrow_decoding,
        1,
        None,
        at_most=1.3,
        clock=time.process_time,
        **TEXT,
    ),
]
