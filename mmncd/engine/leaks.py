"""The ways in which hidden labels could reach a run from outside its data: starting weights, and scores."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from mmengine.hooks import CheckpointHook, EarlyStoppingHook
from mmengine.runner import Runner

from mmncd.engine.record import flatten
from mmncd.errors import UserError
from mmncd.models.stored import is_hub_backbone
from mmncd.pretrained.resolving import local_files
from mmncd.pretrained.weights import is_url, read_checkpoint
from mmncd.registry import MODELS

Taught = dict[str, float]  # by class: the share of its training images whose labels a network has learnt from


def starting_weights(cfg: Mapping[str, Any]) -> list[str]:
    """The files and URLs of all the weights that a config loads."""
    sources = ("load_from", "start_from", "checkpoint", "checkpoint_path", "pretrained")
    settings = flatten({key: cfg.get(key) for key in ("load_from", "model")})
    found = [value for key, value in settings.items() if key.rpartition(".")[2] in sources and isinstance(value, str)]
    if is_hub_backbone(backbone := cfg["model"]["backbone"]):
        found += [str(file) for file in local_files(str(backbone.get("name"))) if file.suffix == ".pth"]
    return found


def taught_by(locations: Iterable[str]) -> Taught:
    """What the files of weights at `locations` have learnt. Only mmncd's own say so."""
    taught: Taught = {}
    for location in locations:
        if is_url(location) or Path(location).is_file():
            saved = read_checkpoint(location)
            taught = merged(taught, saved.get("taught") or _taught_by_its_own_stage(saved))
    return taught


def _taught_by_its_own_stage(saved: Mapping[str, Any]) -> Taught:
    if "format_version" not in saved or "history" not in saved:
        return {}
    sees_all_labels = getattr(MODELS.module_dict.get(saved["model"]["type"]), "assumes_disjoint", True)
    return dict.fromkeys(saved["known_classes"], float(sees_all_labels))


def merged(one: Taught, other: Taught) -> Taught:
    return {name: max(one.get(name, 0), other.get(name, 0)) for name in one | other}


def require_hidden(taught: Taught, visible: Taught, classes: Collection[str]) -> None:
    """Refuse weights that were `taught` more labels of `classes` than are `visible` to this run."""
    if leaked := [name for name in classes if taught.get(name, -1) > visible.get(name, -1)]:
        raise UserError(
            f"These weights were trained with labels that this run hides, of {len(leaked)} class(es) such as "
            f"{leaked[0]}, so its figures would be too high. Use weights of this split, or of other classes."
        )


def require_blind_choices(runner: Runner) -> None:
    """Refuse whatever steers a run by a score that needs the hidden labels."""
    watched = {
        "save_best": [key for h in runner.hooks if isinstance(h, CheckpointHook) for key in _as_list(h.save_best)]
    }
    watched["EarlyStoppingHook"] = [hook.monitor for hook in runner.hooks if isinstance(hook, EarlyStoppingHook)]
    for scheduler in runner.param_schedulers or ():
        if getattr(scheduler, "need_val_args", False):
            watched[type(scheduler).__name__] = [getattr(scheduler, "monitor", "")]
    for name, scores in watched.items():
        if not all("known_test" in score for score in scores):
            raise UserError(
                f"{name} would let the hidden labels steer the run. Remove it, or have it watch aware/known_test/acc."
            )


def _as_list(keys: Any) -> list[str]:
    return [keys] if isinstance(keys, str) else list(keys or ())
