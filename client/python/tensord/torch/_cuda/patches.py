"""All that the alias changes, in one table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tensord._transport import cuda_alias
from tensord.torch import _streams
from tensord.torch._cuda import data_parallel, distributed, gpu_only, namespace, tensors
from tensord.torch._cuda.gpu_only import refused
from tensord.torch._cuda.names import gives_device, takes_device, takes_keyword, tells_program
from tensord.torch._device import NAME
from tensord.torch._patching import Patch, apply_all

CUDA_VERSION = "13.0"  # The daemon's.

_FACTORIES = """arange as_tensor asarray bartlett_window blackman_window empty empty_like
    empty_permuted empty_strided eye full full_like hamming_window hann_window kaiser_window
    linspace logspace normal ones ones_like rand rand_like randint randint_like randn randn_like
    randperm range scalar_tensor tensor tril_indices triu_indices zeros zeros_like"""
_MEMORY = """empty_cache max_memory_allocated max_memory_reserved mem_get_info memory_allocated
    memory_reserved memory_stats memory_stats_as_nested_dict memory_summary
    reset_accumulated_memory_stats reset_max_memory_allocated reset_peak_memory_stats"""
_RANDOM = """get_rng_state get_rng_state_all initial_seed manual_seed manual_seed_all seed seed_all
    set_rng_state set_rng_state_all"""
_DEVICES = "current_device device device_count is_bf16_supported set_device synchronize"
_STREAMS = """Event Stream StreamContext current_stream default_stream is_current_stream_capturing
    set_stream stream"""
_PRECISION = "_set_cublas_allow_tf32 _set_float32_matmul_precision _set_fp32_precision_setter"
_NO_GRAPHS = refused("a CUDA graph", "use torch.compile, whose programs the daemon replays")
_IGNORED = "init ipc_collect reset_max_memory_cached set_per_process_memory_fraction"


def _from_device_module(original: Any) -> Any:
    """These functions look only at the index of a device, so they take `cuda:1` as it is."""
    return getattr(getattr(torch, NAME), original.__name__)


def _always(value: Any) -> Callable[[Any], Any]:
    return lambda original: value


def _ignore(*args: Any, **kwargs: Any) -> None:
    pass


def _is_available() -> bool:
    return not cuda_alias.hides_all()


def _default_autocast(original: Any) -> Any:
    """With no device, the question is about CUDA."""
    return lambda device_type="cuda": takes_device(original)(device_type)


TABLE: dict[str, list[Patch]] = {
    "factories": [
        Patch("torch", _FACTORIES, tensors.factory),
        Patch("torch.fft", "fftfreq rfftfreq", tensors.factory),
        Patch("torch:Tensor", "new new_empty new_empty_strided new_full", takes_keyword),
        Patch("torch:Tensor", "new_ones new_tensor new_zeros", takes_keyword),
    ],
    "default_device": [
        Patch("torch.utils._device:DeviceContext", "__init__", takes_device),
        Patch("torch", "get_default_device", gives_device),
    ],
    "moves": [
        Patch("torch:Tensor", "to", tensors.to),
        Patch("torch:Tensor", "cuda", tensors.cuda),
        Patch("torch._C._nn", "_parse_to", takes_device),
    ],
    "placement": [
        Patch("torch:Tensor", "device", tensors.device),
        Patch("torch:Tensor", "is_cuda", tensors.is_cuda),
    ],
    "legacy_types": [
        Patch(
            "torch.cuda", " ".join(f"{x}Tensor" for x in tensors.LEGACY_TYPES), tensors.legacy_type
        ),
        Patch("torch:Tensor", "type", tensors.type_method),
    ],
    "availability": [
        Patch("torch.cuda", "is_available is_initialized", tells_program(_is_available)),
        Patch("torch.cuda", "is_tf32_supported", tells_program(_is_available)),
        Patch("torch.backends.cuda", "is_built", tells_program(lambda: True)),
        Patch("torch.version", "cuda", lambda original: original or CUDA_VERSION),
        # Several libraries would prefer a laptop's own accelerator.
        Patch("torch.backends.mps", "is_available", _always(lambda: False)),
        Patch("torch.xpu", "is_available", _always(lambda: False)),
    ],
    "devices": [
        Patch("torch.cuda", _DEVICES, _from_device_module),
        Patch("torch.cuda", "device_of", _always(namespace.DeviceOf)),
        Patch("torch.cuda", _IGNORED, _always(_ignore)),
    ],
    "properties": [
        Patch("torch.cuda", "get_device_capability", _always(namespace.get_device_capability)),
        Patch("torch.cuda", "get_device_name", _always(namespace.get_device_name)),
        Patch("torch.cuda", "get_device_properties", _always(namespace.get_device_properties)),
    ],
    "accelerator": [
        Patch("torch.accelerator", "current_accelerator", gives_device),
        Patch("torch.accelerator", "_get_device_index", takes_device),
        Patch("torch.accelerator.memory", "_get_device_index", takes_device),
    ],
    "memory": [
        Patch("torch.cuda", _MEMORY, _from_device_module),
        Patch("torch.cuda.memory", _MEMORY, _from_device_module),
    ],
    "streams": [
        Patch("torch.cuda", _STREAMS, _from_device_module),
        Patch("torch", "Event Stream", namespace.class_taking_device),
        Patch(
            "torch.cuda.nvtx", "mark range_end range_pop range_push range_start", _always(_ignore)
        ),
    ],
    "random_state": [
        Patch("torch.cuda", _RANDOM, _from_device_module),
        Patch("torch.cuda.random", _RANDOM, _from_device_module),
        Patch("torch.cuda", "default_generators", _always(namespace.DefaultGenerators())),
    ],
    "generators": [Patch("torch", "Generator", tensors.generator_class)],
    "autocast": [
        Patch("torch.amp:autocast", "__init__", takes_device),
        Patch("torch", "get_autocast_dtype set_autocast_dtype set_autocast_enabled", takes_device),
        Patch("torch", "is_autocast_enabled", _default_autocast),
        Patch("torch", "get_autocast_gpu_dtype", _always(lambda: torch.get_autocast_dtype(NAME))),
        Patch("torch.amp", "custom_bwd custom_fwd", takes_device),
    ],
    "grad_scaler": [Patch("torch.amp:GradScaler", "__init__", namespace.scaler_init)],
    "checkpoints": [
        Patch("torch.serialization", "location_tag", tensors.location_tag),
        Patch("torch.serialization", "default_restore_location", takes_device),
        Patch("torch.storage:_StorageBase", "to", takes_device),
    ],
    "data_parallel": [
        Patch(
            "torch.nn.parallel.comm",
            "broadcast_coalesced gather reduce_add_coalesced scatter",
            lambda original: getattr(data_parallel, original.__name__),
        ),
        Patch("torch.nn.parallel._functions", "_get_stream", _always(_streams.current_stream)),
    ],
    "distributed": [
        *(
            Patch(module, names, replace)
            for module in ("torch.distributed", "torch.distributed.distributed_c10d")
            for names, replace in (
                ("init_process_group new_group", distributed.takes_backend),
                ("get_backend get_backend_config", distributed.gives_backend),
                ("is_nccl_available", tells_program(lambda: True)),
                ("broadcast_object_list recv_object_list send_object_list", takes_keyword),
            )
        ),
        Patch("torch.distributed", "init_device_mesh", takes_device),
        Patch("torch.distributed.device_mesh", "init_device_mesh", takes_device),
        Patch("torch.distributed.device_mesh:DeviceMesh", "__init__", takes_device),
    ],
    "tf32": [Patch("torch._C", _PRECISION, namespace.sets_precision)],
    "compile": [Patch("torch", "compile", namespace.compile_here)],
    "profiler": [Patch("torch.profiler:profile", "__init__", namespace.profile_here)],
    "gpu_packages": [
        Patch("importlib.util", "find_spec", gpu_only.find_spec),
        Patch("importlib.machinery:PathFinder", "find_spec", gpu_only.path_finder),
    ],
    "hub_kernels": [
        Patch("transformers.integrations.hub_kernels", "_kernels_enabled", _always(lambda: False)),
        Patch("transformers.modeling_utils", "_kernels_enabled", _always(lambda: False)),
        Patch("kernels", "kernelize", _always(lambda model, **options: model)),
        Patch("kernels", "get_kernel", refused("a kernel from the hub", "use plain PyTorch")),
    ],
    "gpu_code": [
        Patch("torch.cuda", "_lazy_init", refused("this call", "try the device 'tensord' in it")),
        Patch("torch.cuda:CUDAGraph", "__new__", _NO_GRAPHS),
        Patch("torch.cuda", "make_graphed_callables", _NO_GRAPHS),
        Patch(
            "triton.runtime.jit:KernelInterface",
            "__getitem__",
            refused("a Triton kernel", "use plain PyTorch, which the daemon fuses"),
        ),
    ],
}


def apply() -> None:
    for patches in TABLE.values():
        apply_all(patches)
