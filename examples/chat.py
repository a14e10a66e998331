"""Chats with a language model that runs in the daemon: `chat.py [--bits 8] [MODEL]`.

The first run downloads HuggingFaceTB/SmolLM2-135M-Instruct, about 270 MB, from Hugging Face.
"""

import argparse
import sys

from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

import tensord.torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--bits", type=int, choices=[8, 4], help="quantize the weights")
args = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(args.model)
model = AutoModelForCausalLM.from_pretrained(args.model).to("tensord")
if args.bits:
    tensord.torch.quantize(model, args.bits)
streamer = TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)

print(f"Running on {tensord.torch.get_device_name()}. Ctrl-D ends the chat.", file=sys.stderr)
messages: list[dict[str, str]] = []
while True:
    try:
        messages.append({"role": "user", "content": input("> ")})
    except (EOFError, KeyboardInterrupt):
        break
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    tokens = model.generate(**inputs.to("tensord"), max_new_tokens=256, streamer=streamer)
    answer = tokens[0, inputs["input_ids"].shape[1] :].tolist()
    messages.append(
        {"role": "assistant", "content": tokenizer.decode(answer, skip_special_tokens=True)}
    )
