"""Continues a text with GPT-2, in the daemon: `generate.py [PROMPT] [MODEL]`.

The first run downloads openai-community/gpt2, about 550 MB, from Hugging Face.
"""

import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

import tensord.torch

prompt = sys.argv[1] if len(sys.argv) > 1 else "The best thing about a shared GPU is"
name = sys.argv[2] if len(sys.argv) > 2 else "openai-community/gpt2"
print(f"loading {name} onto {tensord.torch.get_device_name()}", file=sys.stderr)

tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name).to("tensord")
inputs = tokenizer(prompt, return_tensors="pt").to("tensord")
tokens = model.generate(**inputs, max_new_tokens=40, pad_token_id=tokenizer.eos_token_id)
print(tokenizer.decode(tokens[0].tolist()))
