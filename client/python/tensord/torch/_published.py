"""Models whose weights are resident in the daemon, and shared until they are written to."""

from __future__ import annotations

import collections
import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from tensord.torch import _device, _interop

CONFIG, GENERATION_CONFIG = "config.json", "generation_config.json"


def from_published(
    cls: Callable[..., Any], name: str, *, device: Any = None, **options: Any
) -> Any:
    """A model on the tensors that are published as `name`, in evaluation mode.

    No weight crosses the link. The first write to one copies it in the daemon, for this session
    alone. `cls` is a class of transformers, such as `AutoModelForCausalLM`, whose `from_pretrained`
    gets the `options`. Or it is any function that makes a module from them. A `device` other than
    the one on which the tensors lie gets a copy of them.
    """
    weights, metadata = _interop.borrow(name, None if device is None else _device.index_for(device))
    if getattr(cls, "_model_mapping", None) is not None or _is_pretrained_model(cls):
        return _from_pretrained(cls, name, weights, metadata, options)
    if CONFIG in metadata and hasattr(cls, "from_config"):  # As diffusers' models have.
        from_config = cls.from_config
        return _assembled(lambda: from_config(json.loads(metadata[CONFIG]), **options), weights)
    return _assembled(lambda: cls(**options), weights)


def _is_pretrained_model(cls: Any) -> bool:
    transformers = sys.modules.get("transformers")
    return bool(
        transformers and isinstance(cls, type) and issubclass(cls, transformers.PreTrainedModel)
    )


def _place_of(weights: Mapping[str, Any]) -> Any:
    return next(iter(weights.values())).device


def _from_pretrained(
    cls: Any, name: str, weights: dict[str, Any], metadata: dict[str, str], options: dict[str, Any]
) -> Any:
    """transformers itself renames old keys, ties weights and makes the buffers."""
    import transformers
    from transformers.models.auto.auto_factory import _get_model_class

    config = options.pop("config", None)
    if config is None and CONFIG not in metadata:
        raise ValueError(
            f"from_published: {name!r} has no {CONFIG}; give `tensorctl put` the model's folder, "
            "or pass config="
        )
    if config is None:
        fields = json.loads(metadata[CONFIG])
        kind = getattr(cls, "config_class", None)
        kind = kind or type(transformers.AutoConfig.for_model(fields["model_type"]))
        dtype = {key: options.pop(key) for key in ("dtype", "torch_dtype") if key in options}
        config, options = kind.from_dict(fields, return_unused_kwargs=True, **options)
        options.update(dtype)
    if not _is_pretrained_model(cls):
        if type(config) not in cls._model_mapping:
            raise ValueError(f"from_published: {cls.__name__} has no {config.model_type} model")
        cls = _get_model_class(config, cls._model_mapping)
    place = _place_of(weights)
    model = cls.from_pretrained(
        None, config=config, state_dict=weights, device_map={"": place}, **options
    )
    if GENERATION_CONFIG in metadata and model.can_generate():
        fields = json.loads(metadata[GENERATION_CONFIG])
        model.generation_config = transformers.GenerationConfig.from_dict(fields)
    return model


def _without_memory(module: Any, name: str, parameter: Any) -> Any:
    if parameter is None or parameter.is_meta:
        return None
    return torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)


def _assembled(construct: Callable[[], Any], weights: dict[str, Any]) -> Any:
    """Only parameters go to the meta device, as a checkpoint need not have the buffers."""
    with register_module_parameter_registration_hook(_without_memory):
        model = construct()
    ties = collections.defaultdict(list)
    for key, parameter in model.named_parameters(remove_duplicate=False):
        ties[parameter].append(key)
    for parameter, keys in ties.items():
        if present := [key for key in keys if key in weights]:
            shared = torch.nn.Parameter(weights[present[0]], parameter.requires_grad)
            weights.update(dict.fromkeys(keys, shared))
    model.load_state_dict(weights, assign=True)
    return model.to(_place_of(weights)).eval()
