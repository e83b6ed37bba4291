"""What decides a result. It names a shared stage, and guards a work directory against other runs."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mmengine.dist import get_world_size

from mmncd import registry
from mmncd.data.splits import Task
from mmncd.engine.code import Code, describe_code
from mmncd.files.images import READING
from mmncd.models.stored import is_hub_backbone
from mmncd.pretrained.resolving import local_files
from mmncd.pretrained.weights import is_url

WORKER_KEYS = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
LOOP_KEYS = ("val_interval", "log_interval", "compile", "graph")  # of train_cfg: for the speed and the log
WEIGHT_KEYS = ("load_from", "model.backbone.init_cfg.checkpoint")
_OBSERVING_HOOKS = ("checkpoint", "logger", "runtime_info", "skipped", "timer", "visualization")
# Where a `type` is looked up, by the innermost of these keys that it stands under.
_REGISTRIES = {
    "model": registry.MODELS,
    "views": registry.TRANSFORMS,
    "dataset": registry.DATASETS,
    "sampler": registry.DATA_SAMPLERS,
    "train_cfg": registry.LOOPS,
    "optim_wrapper": registry.OPTIM_WRAPPERS,
    "constructor": registry.OPTIM_WRAPPER_CONSTRUCTORS,
    "optimizer": registry.OPTIMIZERS,
    "param_scheduler": registry.PARAM_SCHEDULERS,
    "custom_hooks": registry.HOOKS,
    "default_hooks": registry.HOOKS,
    "model_wrapper_cfg": registry.MODEL_WRAPPERS,
}


@dataclass
class Record:
    """What the settings.json of a work directory, or of an earlier stage's folder, says of its run."""

    settings: dict[str, Any]
    code: Code = field(default_factory=lambda: Code({}, {}))
    scoring: str | None = None  # a digest of what decides metrics.json besides the weights
    reading: int = READING  # of image files. It stays for the whole run
    defaults: dict[str, Any] = field(default_factory=dict)  # by dotted key: those it started with, where ours differ
    faults: list[str] = field(default_factory=list)  # why the figures of metrics.json mean little


def deciding_parts(stage: Mapping[str, Any], cfg: Mapping[str, Any]) -> dict[str, Any]:
    """The components and settings that affect the outcome of `stage`."""
    loader = stage["train_dataloader"]
    dataset = without(loader["dataset"], "data", "subset", "pipelines")  # these show in the images and the views
    return {
        **stage,
        "train_dataloader": without(loader, *WORKER_KEYS) | {"dataset": dataset},
        "train_cfg": without(stage["train_cfg"], *LOOP_KEYS),
        "default_hooks": without(cfg["default_hooks"], *_OBSERVING_HOOKS),
        "model_wrapper_cfg": cfg.get("model_wrapper_cfg", {}) if get_world_size() > 1 else {},
        "randomness": cfg["randomness"],
    }


def describe_settings(stage: Mapping[str, Any], cfg: Mapping[str, Any], task: Task, record: Record) -> dict[str, Any]:
    """By dotted key. Images and files count by content, not by place.

    `record` is that of the run to be continued. It answers for the files that are gone since.
    """
    data = {"images": task.fingerprint(stage["train_dataloader"]["dataset"]["subset"]), "known": task.known_classes}
    settings = flatten(deciding_parts(stage, cfg) | {"processes": get_world_size(), "data": data})
    settings |= {"model.views": list(stage["model"]["data_preprocessor"]["views"]), "load_from": cfg.get("load_from")}
    for key, value in list(settings.items()):
        if value is None and (key in WEIGHT_KEYS or key.rpartition(".")[0] == "model.losses"):
            del settings[key]  # any other None may replace a default, as a projector's
        elif key in WEIGHT_KEYS and not is_url(value):
            settings[key] = _digest_of_file(value) or _recorded(key, record) or value
        elif _may_name_a_file(key) and (digest := _digest_of_file(value) or _recorded(f"{key}.content", record)):
            settings[f"{key}.content"] = digest
    if is_hub_backbone(backbone := stage["model"]["backbone"]):
        files, content = local_files(str(backbone.get("name"))), "model.backbone.name.content"
        if digest := " ".join(str(_digest_of_file(str(file))) for file in files) or _recorded(content, record):
            settings[content] = digest
    return settings


def components_in(cfg: Any, among: Any = None) -> Iterator[Any]:
    """The classes and functions that a stage's config names. What is not registered is left for its builder to name."""
    if isinstance(cfg, list | tuple):
        yield from (found for item in cfg for found in components_in(item, among))
    for key, value in cfg.items() if isinstance(cfg, Mapping) else ():
        within = _REGISTRIES.get(key, among)
        if callable(value):
            yield _definition(value)
        elif key in ("type", "constructor") and isinstance(value, str) and within is not None:
            found = within.get(value) or ("." not in value and within.get(f"mmpretrain.{value}"))
            yield from [_definition(found)] if found else []
        else:
            yield from components_in(value, within)


def _definition(value: Any) -> Any:
    value = value.func if isinstance(value, partial) else value
    return value if isinstance(value, type) or inspect.isfunction(value) else type(value)


def describe_scoring(cfg: Mapping[str, Any], task: Task) -> str:
    """A digest of what decides a model's figures."""
    loader = without(cfg["val_dataloader"], "batch_size", *WORKER_KEYS)
    code = describe_code(components_in(cfg["val_evaluator"], registry.METRICS)).of_the_user
    scoring = {"metric": cfg["val_evaluator"], "loader": loader, "data": task.scored_fingerprint(), "code": code}
    return digest_of(flatten(scoring))


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The keys that only one has, or whose values differ."""
    return [key for key in {**before, **now} if (key in before, before.get(key)) != (key in now, now.get(key))]


def digest_of(settings: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


def without(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings by dotted key, with values as JSON would give them back."""
    return dict(_leaves(json.loads(json.dumps(settings, default=repr))))


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {str(position): item for position, item in enumerate(value)}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _may_name_a_file(key: str) -> bool:
    return key.startswith("train_dataloader.dataset.") or key.endswith((".checkpoint", ".checkpoint_path"))


def _recorded(key: str, record: Record) -> str | None:
    """Under this stage's name or an earlier one's."""
    return next((value for name, value in record.settings.items() if f".{name}".endswith(f".{key}")), None)


def _digest_of_file(name: Any) -> str | None:
    if not (isinstance(name, str) and os.path.isfile(name)):  # noqa: PTH113 (Path would raise on any long text)
        return None
    with Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
