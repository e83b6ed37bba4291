"""The settings that affect a result. They name a shared stage, and guard a work directory against other runs."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.dist import get_world_size

from mmncd.data.draws import is_own_transform
from mmncd.data.splits import Task
from mmncd.engine.schedules import LOW_RATE
from mmncd.files.images import READING
from mmncd.models.stored import is_hub_backbone
from mmncd.pretrained.resolving import local_files
from mmncd.pretrained.weights import is_url

# Revision 1 left out `_added_in_revision_2`. A run keeps the revision that it started with, so that it resumes.
REVISION = 2
WORKER_KEYS = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
LOOP_KEYS = ("val_interval", "log_interval", "compile", "graph")  # of train_cfg: they change the speed and the log only
WEIGHT_KEYS = ("load_from", "model.backbone.init_cfg.checkpoint")
_OBSERVING_HOOKS = ("checkpoint", "logger", "runtime_info", "skipped", "timer", "visualization")
_USUAL = {
    "train_dataloader.dataset.type": "TrainingImages",
    "train_cfg.type": "FastTrainLoop",
    "default_hooks.refresh.type": "RefreshHook",
    "default_hooks.param_scheduler.type": "ParamSchedulerHook",
    "default_hooks.sampler_seed.type": "DistSamplerSeedHook",
}


class Record(NamedTuple):
    """What a work directory's settings.json says of its run."""

    settings: dict[str, Any]
    revision: int = REVISION
    scoring: str | None = None  # a digest of what decides metrics.json besides the weights
    reading: int = READING  # of image files. Like the revision, it stays for the whole run


def describe_settings(stage: Mapping[str, Any], cfg: Mapping[str, Any], task: Task, record: Record) -> dict[str, Any]:
    """What decides the outcome of `stage`, by dotted key. Images and weights count by content, not by place.

    `record` is that of the run to be continued. It answers for the files that are gone since.
    """
    loader = stage["train_dataloader"]
    settings = {
        **stage,
        "train_dataloader": without(loader, "dataset", *WORKER_KEYS),
        "train_cfg": {"max_epochs": stage["train_cfg"]["max_epochs"]},
        "randomness": cfg["randomness"],
        "processes": get_world_size(),
        "data": {"images": task.fingerprint(loader["dataset"]["subset"]), "known": task.known_classes},
        "load_from": cfg.get("load_from"),
    }
    flat = {key: value for key, value in flatten(settings).items() if value is not None}
    for key in WEIGHT_KEYS:
        if key in flat and not is_url(flat[key]):
            flat[key] = _digest_of_file(flat[key]) or _recorded(key, record) or flat[key]
    return flat if record.revision == 1 else flat | _added_in_revision_2(stage, cfg, record)


def _added_in_revision_2(stage: Mapping[str, Any], cfg: Mapping[str, Any], record: Record) -> dict[str, Any]:
    """Only what is out of the ordinary, so that the shipped recipes keep their stages' names."""
    more = {
        "train_dataloader.dataset": without(stage["train_dataloader"]["dataset"], "data", "subset", "pipelines"),
        "train_cfg": without(stage["train_cfg"], "max_epochs", *LOOP_KEYS),
        "default_hooks": without(cfg["default_hooks"], *_OBSERVING_HOOKS),
        "model_wrapper_cfg": cfg.get("model_wrapper_cfg", {}) if get_world_size() > 1 else {},
    }
    added = {key: "None" if value is None else value for key, value in flatten(more).items()}
    added = {key: value for key, value in added.items() if value != _USUAL.get(key)}
    if (views := list(stage["model"]["data_preprocessor"]["views"])) != sorted(views):
        added["model.views"] = views
    flat = flatten(stage)
    # These two acted otherwise under revision 1, so its stages must not be reused for them.
    has_low_rates = flat.get("optim_wrapper.optimizer.lr", 0) < LOW_RATE or "paramwise_cfg" in stage["optim_wrapper"]
    if "WarmupCosineLR" in flat.values() and has_low_rates:
        added["param_scheduler.floor"] = flat.get("param_scheduler.floor", "a hundredth of a low rate")
    if not all(is_own_transform(flat[key]) for key in flat if ".views." in key and key.endswith(".type")):
        added["data.views"] = "drawn per image"
    for key, value in flat.items():
        if key.startswith(("train_dataloader.dataset.data.", "train_dataloader.dataset.pipelines.", *WEIGHT_KEYS)):
            continue
        if value is None and key.rpartition(".")[0] != "model.losses":  # it may replace a default, as a projector's
            added[key] = "None"
        elif key.startswith("train_dataloader.dataset.") or key.endswith((".checkpoint", ".checkpoint_path")):
            content = f"{key}.content"
            if digest := _digest_of_file(value) or _recorded(content, record):
                added[content] = digest
    if is_hub_backbone(backbone := stage["model"]["backbone"]):
        files, content = local_files(str(backbone.get("name"))), "model.backbone.name.content"
        if digest := " ".join(str(_digest_of_file(str(file))) for file in files) or _recorded(content, record):
            added[content] = digest
    return added


def describe_scoring(cfg: Mapping[str, Any], task: Task) -> str:
    """A digest of what decides a model's figures."""
    loader = without(cfg["val_dataloader"], "batch_size", *WORKER_KEYS)
    return digest_of(flatten({"metric": cfg["val_evaluator"], "loader": loader, "data": task.scored_fingerprint()}))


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


def _recorded(key: str, record: Record) -> str | None:
    """Under this stage's name or an earlier one's."""
    return next((value for name, value in record.settings.items() if f".{name}".endswith(f".{key}")), None)


def _digest_of_file(name: Any) -> str | None:
    if not (isinstance(name, str) and os.path.isfile(name)):  # noqa: PTH113 (Path would raise on any long text)
        return None
    with Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
