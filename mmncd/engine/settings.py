"""The settings that affect a result. They name a shared stage, and guard a work directory against other runs."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.dist import get_world_size

from mmncd.data.splits import Task
from mmncd.engine.checkpoints import FINAL, epoch_checkpoints
from mmncd.errors import UserError
from mmncd.files.safe import write_text
from mmncd.files.saved import FORMAT_VERSION, require_known_format

WORKER_KEYS = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
METRICS = "metrics.json"
_RECORD = "settings.json"


def describe_settings(stage: Mapping[str, Any], cfg: Mapping[str, Any], task: Task) -> dict[str, Any]:
    """What decides the outcome of `stage`, by dotted key. Images and weights count by content, not by place."""
    loader = stage["train_dataloader"]
    settings = {
        **stage,
        "train_dataloader": {key: value for key, value in loader.items() if key not in ("dataset", *WORKER_KEYS)},
        "train_cfg": {"max_epochs": stage["train_cfg"]["max_epochs"]},
        "randomness": cfg["randomness"],
        "processes": get_world_size(),
        "data": {"images": task.fingerprint(loader["dataset"]["subset"]), "known": task.known_classes},
        "load_from": cfg.get("load_from"),
    }
    flat = dict(_flatten(json.loads(json.dumps(settings, default=repr))))
    for key in ("load_from", "model.backbone.init_cfg.checkpoint"):
        if key in flat and Path(flat[key]).is_file():
            with Path(flat[key]).open("rb") as file:
                flat[key] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return flat


def claim_work_dir(folder: Path, settings: Mapping[str, Any], overwrite: bool) -> None:
    """Record `settings` in `folder`, unless it holds the work of other settings. `overwrite` removes that work."""
    work = [*folder.glob(FINAL), *epoch_checkpoints(folder)]
    record = folder / _RECORD
    if overwrite:
        # The record goes first: whatever a kill leaves behind can then pass for no run's work.
        for path in [record, folder / METRICS, *work, folder / "skipped.csv"]:
            path.unlink(missing_ok=True)
    elif work:
        _require_same(record, settings)
        return
    write_text(record, json.dumps({"format_version": FORMAT_VERSION, "settings": settings}, indent=1))


def _require_same(record: Path, settings: Mapping[str, Any]) -> None:
    remedy = "Choose another --work-dir, or start afresh with --overwrite."
    try:
        content = json.loads(record.read_bytes())
    except (OSError, ValueError):
        raise UserError(f"{record.parent} holds results, but no readable record of their settings. {remedy}") from None
    require_known_format(content["format_version"], record)
    before = content["settings"]
    changed = [key for key in {**before, **settings} if before.get(key) != settings.get(key)]
    if changed:
        # A shared setting shows up once for each stage; name it once.
        distinct = [key for key in changed if key.partition(".")[2] not in changed]
        changes = [f"{key} was {before.get(key)!r:.60} and is now {settings.get(key)!r:.60}" for key in distinct]
        more = f", and {len(changes) - 4} more" if len(changes) > 4 else ""
        raise UserError(f"{record.parent} holds a run with other settings: {'; '.join(changes[:4])}{more}. {remedy}")


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {str(position): item for position, item in enumerate(value)}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten(item, f"{key}.{name}" if key else name)
    elif value is not None:
        yield key, value
