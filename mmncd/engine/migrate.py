"""Work directories and stages of earlier formats. No other file knows how those look.

Format 1, of mmncd 0.1, recorded no code, and left out the settings that had their usual value. Its first revision
recorded fewer still. An earlier stage's folder had no record, and was found by the digest of its settings.
"""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmncd.data.draws import is_own_transform
from mmncd.engine.code import Code, source_file
from mmncd.engine.record import Record, differences, digest_of

logger = logging.getLogger(__name__)

_USUAL = {
    "train_dataloader.dataset.type": "TrainingImages",
    "train_cfg.type": "FastTrainLoop",
    "default_hooks.refresh.type": "RefreshHook",
    "default_hooks.param_scheduler.type": "ParamSchedulerHook",
    "default_hooks.sampler_seed.type": "DistSamplerSeedHook",
}
_NOT_IN_REVISION_1 = re.compile(
    r"(train_dataloader\.dataset|train_cfg(?!\.max_epochs)|default_hooks|model_wrapper_cfg)\..*|model\.views|.*\.content"
)


@dataclass
class _Format1(Record):
    revision: int = 1
    written: float = 0  # the time of its file
    has_checkpoints: bool = True


def record_of_format_1(content: Mapping[str, Any], written: float, has_checkpoints: bool) -> Record:
    """Its settings stay in their own terms until `upgraded` sees the stage that they are to be compared with."""
    settings, stages = content["settings"], _stages_in(content["settings"])
    defaults: dict[str, Any] = {}
    if settings["processes"] > 1:
        defaults |= {f"{stage}split_batch": False for stage in stages}
    if has_checkpoints:
        for term in (key.removesuffix(".type") for key, kind in settings.items() if kind == "InterClassSKLD"):
            defaults[f"{term}.ramp"] = settings.get(f"{term}.ramp", 0)
        rate, schedule = settings.get("optim_wrapper.optimizer.lr", 0), settings.get("param_scheduler.type")
        if schedule == "WarmupCosineLR" and 0.01 <= rate < 0.1 and "param_scheduler.floor" not in settings:
            defaults["param_scheduler.floor"] = 0.001
        if settings.get("model.last_stage_only"):
            defaults |= {key: False for stage in stages if (key := f"{stage}model.last_stage_only") not in settings}
        if any(key.endswith(".lr_mult") and value == 0 for key, value in settings.items()):
            paramwise = (f"{stage}optim_wrapper.paramwise_cfg" for stage in stages if stage)
            defaults |= {key: {} for key in paramwise}
    older = {"reading": content.get("reading", 1), "revision": content.get("revision", 1), "written": written}
    return _Format1(
        settings, scoring=content.get("scoring"), defaults=defaults, has_checkpoints=has_checkpoints, **older
    )


def upgraded(record: Record, settings: Mapping[str, Any], code: Code) -> Record:
    """`record` in today's terms. Where it is silent, it is taken to agree with the `settings` at hand."""
    if not isinstance(record, _Format1):
        return record
    # A ramp, or a default that the run has kept, is spelt out today and was not then.
    spelt_out = {key for key, value in record.defaults.items() if settings.get(key) == value}
    spelt_out |= {key for key in settings if key.endswith(".ramp") and ".losses." in key and not record.has_checkpoints}
    given = {key: value for key, value in settings.items() if key not in spelt_out or key in record.settings}
    as_then = _in_format_1(given, record.revision)
    changed = differences(record.settings, as_then)
    then = {key: value for key, value in settings.items() if key not in changed}
    then |= {key: record.settings[key] for key in changed if key in record.settings}
    unchecked = [key for key in _in_format_1(given, 2) if key not in as_then]
    if unchecked and not changed:
        logger.warning(
            f"The release that started this run did not record {', '.join(unchecked)}, so the work so far may have "
            "been done otherwise. --overwrite trains afresh."
        )
    code = code._replace(modules=code.modules | dict.fromkeys(_saved_since(record.written, code), "unknown"))
    return Record(then, code, record.scoring, record.reading, record.defaults)


def stage_of_format_1(stages_dir: Path, name: str, record: Record, accept_edits: bool) -> Path | None:
    """The folder in which format 1 has this stage, unless one of the user's modules has been saved since."""
    folder = stages_dir / f"{name}-{digest_of(_in_format_1(record.settings, 2))}"
    if not any(folder.glob("*.pth")) or (folder / "settings.json").exists():
        return None
    started = min(path.stat().st_mtime for path in folder.iterdir() if path.name != ".lock")
    return folder if accept_edits or not _saved_since(started, record.code) else None


def _saved_since(time: float, code: Code) -> list[str]:
    """The user's modules that may have been edited. Some file systems keep times to 2 seconds only."""
    files = {module: source_file(module) for module in code.of_the_user}
    return [module for module, file in files.items() if not file or file.stat().st_mtime > time + 2]


def _stages_in(settings: Mapping[str, Any]) -> list[str]:
    """The prefixes of their keys, the earliest stage's first. That of the last stage is empty."""
    prefixes = (key.removesuffix("data.images") for key in settings if f".{key}".endswith(".data.images"))
    return sorted(prefixes, key=len, reverse=True)


def _in_format_1(settings: Mapping[str, Any], revision: int) -> dict[str, Any]:
    left = dict(settings)
    result: dict[str, Any] = {}
    for prefix in _stages_in(settings):
        own = {key.removeprefix(prefix): left.pop(key) for key in list(left) if key.startswith(prefix)}
        result |= {prefix + key: value for key, value in _stage_in_format_1(own, revision).items()}
    return result


def _stage_in_format_1(stage: Mapping[str, Any], revision: int) -> dict[str, Any]:
    if revision == 1:
        return {key: value for key, value in stage.items() if not (value is None or _NOT_IN_REVISION_1.fullmatch(key))}
    old = {key: "None" if value is None else value for key, value in stage.items()}
    old = {key: value for key, value in old.items() if value != _USUAL.get(key)}
    if old["model.views"] == sorted(old["model.views"]):
        del old["model.views"]
    has_low_rates = stage.get("optim_wrapper.optimizer.lr", 0) < 0.01 or any("paramwise_cfg" in key for key in stage)
    if "WarmupCosineLR" in stage.values() and has_low_rates:
        old.setdefault("param_scheduler.floor", "a hundredth of a low rate")
    if not all(is_own_transform(stage[key]) for key in stage if ".views." in key and key.endswith(".type")):
        old["data.views"] = "drawn per image"
    return old
