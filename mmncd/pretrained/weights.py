"""Putting stored weights into a network, and refusing those that do not fit."""

import hashlib
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.files.saved import DamagedFile, read_tensors

Weights = dict[str, Tensor]

WRAPPED = ("network", "vit", "timm_model")  # the names under which one backbone holds another

# Settings that say where weights first came from. A stored model has its weights, and must not fetch any.
SOURCES_OF_WEIGHTS = ("start_from", "init_cfg", "pretrained", "checkpoint_path")
# The names in the pretraining checkpoints that the authors of UNO and IIC publish, and ours.
_AUTHORS_NAMES = {"encoder.": "backbone.", "head_lab.prototypes.": "head.known."}


def read_checkpoint(location: str) -> dict[str, Any]:
    """All that a file or a URL holds."""
    return _read_url(location) if is_url(location) else read_tensors(Path(location))


def read_weights(location: str) -> Weights:
    """The state dict in a file or at a URL: mmncd's, MMPreTrain's, the IIC authors' or a bare one."""
    content = read_checkpoint(location)
    weights = content.get("state_dict", content)
    if "head_lab.prototypes.weight" not in weights:
        return weights
    return {
        ours + name: value
        for theirs, ours in _AUTHORS_NAMES.items()
        for name, value in with_prefix(theirs, weights).items()
    }


def with_prefix(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    """The weights whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}


def load_all(module: nn.Module, weights: Mapping[str, Tensor], part: str) -> None:
    """Fill every weight of `module`, which errors call `part`. Stored weights may only be left over beside it."""
    try:
        missing, unexpected = module.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        problems = [str(error).splitlines()[1].strip().rstrip(".")]
    else:
        # A left-over classifier is harmless; a left-over block inside a layer means a deeper network.
        layers = tuple(_layers_of(module))
        # A module may drop stored tables that it computes anew, as Swin V2 does.
        problems = [f"they lack {name}" for name in missing if name not in weights]
        problems += [f"it has no {name}" for name in unexpected if name.startswith(layers)]
    if problems:
        raise UserError(
            f"The stored weights do not fit the {part}: {problems[0]}. "
            "Use the backbone and the class split that they were trained with."
        )


def _layers_of(module: nn.Module) -> Iterator[str]:
    """The prefixes of a module's children, or of theirs if it only wraps a network."""
    for name, child in module.named_children():
        yield from (f"{name}.{layer}" for layer in _layers_of(child)) if name in WRAPPED else [f"{name}."]


def without_sources(cfg: Any) -> Any:
    """A copy of `cfg` in plain dicts and lists, less the settings that load weights."""
    if isinstance(cfg, Mapping):
        return {key: without_sources(value) for key, value in cfg.items() if key not in SOURCES_OF_WEIGHTS}
    return [without_sources(value) for value in cfg] if isinstance(cfg, list | tuple) else cfg


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def _read_url(url: str) -> dict[str, Any]:
    """Through a cache, which keeps no damaged file. PyTorch does not notice a download that is cut off."""
    path = Path(torch.hub.get_dir(), "checkpoints", hashlib.sha256(url.encode()).hexdigest()[:8] + Path(url).name)
    for _ in range(2):
        if not path.exists():
            _download(url, path)
        try:
            return read_tensors(path)
        except DamagedFile:
            path.unlink(missing_ok=True)
    raise UserError(f"The download of {url} is cut off, or is not a checkpoint. Try again, or give a file's path.")


def _download(url: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        torch.hub.download_url_to_file(url, str(path))
    except (OSError, HTTPException) as error:
        raise UserError(f"Cannot download {url} ({error}). Fetch it yourself and give its path.") from error
