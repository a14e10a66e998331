"""Teaches the device to libraries that have a fixed list of devices."""

from __future__ import annotations

from tensord.torch._libraries import checkpoints, generation, hub_kernels, trainer
from tensord.torch._patching import Patch, apply_all

TABLE = [
    Patch("safetensors", "safe_open", checkpoints.safe_open),
    Patch("safetensors.torch", "safe_open", checkpoints.safe_open),
    Patch("transformers.integrations.hub_kernels", "_kernels_kernelize", hub_kernels.kernelize),
    Patch("transformers.training_args", "is_torch_bf16_gpu_available", lambda _: lambda: True),
    Patch("transformers.training_args:TrainingArguments", "_setup_devices", trainer.setup_devices),
    Patch("transformers.trainer:Trainer", "_save_rng_state", trainer.save_rng_state),
    Patch("transformers.trainer:Trainer", "_load_rng_state", trainer.load_rng_state),
    Patch("transformers.generation.utils", "DeferredStopCheck", generation.stop_check),
    Patch(
        "transformers.masking_utils",
        "fast_all _ignore_bidirectional_mask_sdpa",
        generation.skip_while_ahead,
    ),
    Patch(
        "transformers.modeling_utils:PreTrainedModel",
        "warn_if_padding_and_no_attention_mask",
        generation.skip_while_ahead,
    ),
]


def register() -> None:
    apply_all(TABLE)
