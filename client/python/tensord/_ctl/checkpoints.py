"""Finds the weights and the configuration of what `tensorctl put` is given."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tensord._ctl.report import Exit, Failure
from tensord._interop.files import shards

HUB = "hf:"
_CONFIGURATIONS = ("config.json", "generation_config.json")
_INDEX = ".index.json"
_WEIGHTS = [
    f"{stem}.safetensors{suffix}"
    for stem in ("model", "diffusion_pytorch_model", "adapter_model")
    for suffix in ("", _INDEX)
]

_Find = Callable[[str], Path | None]  # A model's file by its name, if it has that.


class Checkpoint(NamedTuple):
    weights: Path  # What `tensord.load` takes.
    configurations: dict[str, str]  # The text of each file.
    is_model: bool


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _on_hub(model: str, name: str) -> Path | None:
    try:
        from huggingface_hub import constants, errors, hf_hub_download
    except ImportError:
        raise Failure(Exit.FAILED, f"{HUB} needs the package huggingface_hub") from None
    repository, _, revision = model.partition("@")
    try:
        return Path(hf_hub_download(repository, name, revision=revision or None))
    except errors.GatedRepoError:
        raise Failure(Exit.DENIED, f"{model} is gated; ask for access, and set HF_TOKEN") from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise Failure(Exit.ABSENT, f"the hub has no model {model} that you may see") from None
    except errors.LocalEntryNotFoundError as error:
        if constants.HF_HUB_OFFLINE:
            return None
        raise Failure(Exit.FAILED, f"cannot download {name} of {model}: {error}") from None
    except errors.EntryNotFoundError:
        return None


def _configurations(find: _Find) -> dict[str, str]:
    found = {name: find(name) for name in _CONFIGURATIONS}
    try:
        return {name: path.read_text("utf-8-sig") for name, path in found.items() if path}
    except UnicodeDecodeError:
        raise Failure(Exit.FAILED, "the model's configuration is not in UTF-8") from None


def _model(source: str, find: _Find) -> Checkpoint:
    weights = next(filter(None, map(find, _WEIGHTS)), None)
    if weights is None:
        raise Failure(
            Exit.ABSENT,
            f"{source} has no {_WEIGHTS[0]} or {_WEIGHTS[1]}; a pickle such as pytorch_model.bin "
            "could run code, and is never loaded",
        )
    if weights.name.endswith(_INDEX):
        for name in dict.fromkeys(shards.weight_map(weights).values()):
            find(name)  # The hub's files come to lie beside the index.
    return Checkpoint(weights, _configurations(find), is_model=True)


def locate(source: str) -> Checkpoint:
    if source.startswith(HUB):
        return _model(source, functools.partial(_on_hub, source.removeprefix(HUB)))
    path = Path(source)
    if path.is_dir():
        return _model(source, functools.partial(_in_folder, path))
    if path.name.endswith(_INDEX):
        return Checkpoint(path, _configurations(functools.partial(_in_folder, path.parent)), True)
    return Checkpoint(path, {}, is_model=False)
