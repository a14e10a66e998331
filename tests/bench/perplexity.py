"""What quantizing costs SmolLM2: `./dev python tests/bench/perplexity.py`.

It downloads the model. The text is the start of Python's language reference, as `help` has it.
"""

from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tensord.torch

NAME, WINDOWS, LENGTH = "HuggingFaceTB/SmolLM2-135M-Instruct", 8, 1024

text = "\n".join(topics.values())[: 8 * WINDOWS * LENGTH]
tokens = AutoTokenizer.from_pretrained(NAME)(text, return_tensors="pt", verbose=False).input_ids
windows = tokens[0, : WINDOWS * LENGTH].view(WINDOWS, 1, LENGTH).to("tensord")
for bits in (16, 8, 4):
    model = AutoModelForCausalLM.from_pretrained(NAME).to("tensord")
    if bits < 16:
        tensord.torch.quantize(model, bits)
    with torch.no_grad():
        loss = torch.stack([model(window, labels=window).loss for window in windows]).mean()
    size = model.get_memory_footprint() / 2**20
    print(f"{bits:2} bits: {size:3.0f} MiB, perplexity {loss.exp().item():.2f}")
