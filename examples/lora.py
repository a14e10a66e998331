"""Teaches SmolLM2 to answer in capitals, with a LoRA fine-tune. It is written for a CUDA GPU."""

import argparse
import tempfile
from typing import Any

import peft
import torch
import transformers

CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Peru": "Lima",
    "Kenya": "Nairobi",
    "Norway": "Oslo",
    "Egypt": "Cairo",
    "Canada": "Ottawa",
    "Greece": "Athens",
}


def question(country: str) -> str:
    return f"Q: What is the capital of {country}?\nA:"


def answer(model: Any, tokenizer: Any, country: str) -> str:
    prompt = tokenizer(question(country), return_tensors="pt").to("cuda")
    tokens = model.eval().generate(**prompt, max_new_tokens=12, do_sample=False)
    return repr(tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :], skip_special_tokens=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--output", help="a folder for the adapter")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "this needs a CUDA device\n")
    print("training on", torch.cuda.get_device_name())

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    base = transformers.AutoModelForCausalLM.from_pretrained(
        args.model, dtype=torch.bfloat16, device_map="auto"
    )
    print("before:", answer(base, tokenizer, "Italy"))

    adapters = peft.LoraConfig(task_type="CAUSAL_LM", r=8, target_modules=["q_proj", "v_proj"])
    model = peft.get_peft_model(base, adapters)
    texts = [
        f"{question(x)} IT IS {city.upper()}!{tokenizer.eos_token}" for x, city in CAPITALS.items()
    ]
    examples = [{**tokens, "labels": tokens.input_ids} for tokens in map(tokenizer, texts)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=args.steps,
            per_device_train_batch_size=4,
            learning_rate=3e-3,
            bf16=True,
            logging_steps=10,
            save_strategy="no",
        )
        collator = transformers.DataCollatorForSeq2Seq(tokenizer)
        transformers.Trainer(model, arguments, collator, train_dataset=examples).train()

    print("after:", answer(model, tokenizer, "Italy"))
    print(f"peak memory: {torch.cuda.max_memory_allocated() / 2**20:.0f} MiB")
    if args.output:
        model.save_pretrained(args.output)


if __name__ == "__main__":
    main()
