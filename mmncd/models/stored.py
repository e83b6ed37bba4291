"""A model as final.pth holds it: its config, its weights and the class names."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine.registry import DefaultScope, Registry
from torch import nn

from mmncd.errors import UserError
from mmncd.files.saved import read_saved
from mmncd.models.backbones import HubBackbone, build_backbone
from mmncd.models.base import NCDModel
from mmncd.pretrained.weights import load_all, without_sources
from mmncd.registry import MODELS


def describe_model(
    model: NCDModel, cfg: Mapping[str, Any], known_classes: Sequence[str], novel_classes: Sequence[str] = ()
) -> dict[str, Any]:
    """What `write_saved` needs for `load_model` to work. Only a benchmark knows `novel_classes`."""
    cfg = without_sources(cfg)
    if isinstance(model.backbone, HubBackbone):
        cfg = _with_embedder(cfg, model.backbone.stored_cfg)
    return {
        "model": cfg,
        "state_dict": {name: value.cpu() for name, value in model.state_dict().items()},
        "known_classes": list(known_classes),
        "novel_classes": list(novel_classes),
    }


def with_stored_backbone(cfg: Mapping[str, Any], saved: Mapping[str, Any]) -> dict[str, Any]:
    """A model's `cfg`, with a `HubBackbone` as the file `saved` describes it, so that its source may be gone."""
    wanted, stored = cfg["backbone"], saved["model"]["backbone"]
    is_same = is_hub_backbone(wanted) and stored["type"] == "Embedder" and stored["name"] == str(wanted["name"])
    return _with_embedder(cfg, stored) if is_same else dict(cfg)


def is_hub_backbone(cfg: Mapping[str, Any]) -> bool:
    return cfg["type"] in ("HubBackbone", "mmncd.HubBackbone")


def _with_embedder(cfg: Mapping[str, Any], embedder: dict[str, Any]) -> dict[str, Any]:
    preprocessor = cfg["data_preprocessor"] | {key: embedder[key] for key in ("mean", "std")}
    return {**cfg, "backbone": embedder, "data_preprocessor": preprocessor}


def load_model(path: Path) -> tuple[NCDModel, dict[str, Any]]:
    """The model in `path`, on the CPU and ready to predict, and all that the file holds."""
    saved = read_saved(path)
    return build_stored(saved, path), saved


def build_stored(saved: Mapping[str, Any], path: Path) -> NCDModel:
    cfg = without_sources(saved["model"])
    cfg.pop("losses", None)  # what only training uses need not be importable
    cfg["data_preprocessor"].pop("views", None)
    if cfg["backbone"]["type"] == "Embedder":
        cfg["backbone"].pop("name", None)  # any text, which nothing reads
    require_registered(cfg, path)
    with DefaultScope.overwrite_default_scope("mmncd"):
        model = MODELS.build(cfg)
    load_all(model, {k: v for k, v in saved["state_dict"].items() if not k.startswith("losses.")}, "model")
    model.eval()
    return model


def build_stored_backbone(cfg: Mapping[str, Any], path: Path) -> nn.Module:
    """Without its weights."""
    cfg = {key: value for key, value in without_sources(cfg).items() if key != "name"}
    require_registered(cfg, path)
    with DefaultScope.overwrite_default_scope("mmncd"):
        return build_backbone(cfg)


def require_registered(cfg: dict[str, Any], path: Path) -> None:
    """Refuse a config from the file `path` if building it could import or call anything unregistered."""
    for key, text in _strings(cfg):
        if not (_is_registered(text) if key == "type" else _is_plain(key, text)):
            raise UserError(
                f"{path} names {text}, which is not a registered component. "
                "If it is your own, admit it with --import MODULE."
            )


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
    if is_hub_backbone({"type": name}):  # it would fetch files, or run a config
        return False
    if scope in (None, "mmncd") and (bare in MODELS.module_dict or bare in MODELS.parent.module_dict):
        return True
    if scope not in (None, "mmpretrain"):
        return False
    from mmpretrain.models import backbones, necks, utils
    from mmpretrain.registry import MODELS as THEIRS

    if (found := THEIRS.module_dict.get(bare)) and not found.__module__.startswith("mmpretrain."):  # the user's own
        return True
    # Only backbones, necks and their layers: some of MMPreTrain's whole models fetch and run code.
    return bare in (*backbones.__all__, *necks.__all__, *utils.__all__, "LN2d", *MODELS.parent.module_dict)


def _is_plain(key: str, text: str) -> bool:
    """Whether no registry could take `text` for a module to import."""
    package, dot, _ = text.partition(".")
    return key != "_scope_" and not (dot and package.isidentifier() and find_spec(package))
