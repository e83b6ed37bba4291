"""A model as final.pth holds it: its config, its weights and the class names."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine.registry import DefaultScope, Registry

from mmncd.errors import UserError
from mmncd.files.saved import read_saved
from mmncd.models.base import NCDModel
from mmncd.models.weights import load_all
from mmncd.registry import MODELS

# Settings that say where weights first came from. A stored model has its weights, and must not fetch any.
SOURCES_OF_WEIGHTS = ("start_from", "init_cfg", "pretrained", "checkpoint_path")


def describe_model(
    model: NCDModel, cfg: Mapping[str, Any], known_classes: Sequence[str], novel_classes: Sequence[str] = ()
) -> dict[str, Any]:
    """What `write_saved` needs for `load_model` to work. Only a benchmark knows `novel_classes`."""
    return {
        "model": without_sources(cfg),
        "state_dict": {name: value.cpu() for name, value in model.state_dict().items()},
        "known_classes": list(known_classes),
        "novel_classes": list(novel_classes),
    }


def load_model(path: Path) -> tuple[NCDModel, dict[str, Any]]:
    """The model in `path`, on the CPU and ready to predict, and all that the file holds."""
    saved = read_saved(path)
    cfg = without_sources(saved["model"])
    cfg.pop("losses", None)  # what only training uses need not be importable
    cfg["data_preprocessor"].pop("views", None)
    require_registered(cfg, path)
    with DefaultScope.overwrite_default_scope("mmncd"):
        model = MODELS.build(cfg)
    load_all(model, {k: v for k, v in saved["state_dict"].items() if not k.startswith("losses.")}, "model")
    model.eval()
    return model, saved


def require_registered(cfg: dict[str, Any], path: Path) -> None:
    """Refuse a config from the file `path` if building it could import or call anything unregistered."""
    for key, text in _strings(cfg):
        if not (_is_registered(text) if key == "type" else _is_plain(key, text)):
            raise UserError(
                f"{path} names {text}, which is not a registered component. "
                "If it is your own, admit it with --import MODULE."
            )


def without_sources(cfg: Any) -> Any:
    """A copy of `cfg` in plain dicts and lists, less the settings that load weights."""
    if isinstance(cfg, Mapping):
        return {key: without_sources(value) for key, value in cfg.items() if key not in SOURCES_OF_WEIGHTS}
    return [without_sources(value) for value in cfg] if isinstance(cfg, list | tuple) else cfg


def _strings(cfg: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string in `cfg`, with the key that it stands under."""
    if isinstance(cfg, dict):
        for name, value in cfg.items():
            yield from _strings(value, name)
    elif isinstance(cfg, list):
        for value in cfg:
            yield from _strings(value, key)
    elif isinstance(cfg, str):
        yield key, cfg


def _is_registered(name: str) -> bool:
    """Unlike `Registry.get`, which imports whatever a dotted name points to, this only looks."""
    MODELS.import_from_location()
    scope, bare = Registry.split_scope_key(name)
    if scope in (None, "mmncd") and (bare in MODELS.module_dict or bare in MODELS.parent.module_dict):
        return True
    if scope not in (None, "mmpretrain"):
        return False
    from mmpretrain.models import backbones, utils

    # Only backbones and their layers: some of MMPreTrain's whole models fetch and run code.
    return bare in (*backbones.__all__, *utils.__all__, "LN2d")


def _is_plain(key: str, text: str) -> bool:
    """Whether no registry could take `text` for a module to import."""
    package, dot, _ = text.partition(".")
    return key != "_scope_" and not (dot and package.isidentifier() and find_spec(package))
