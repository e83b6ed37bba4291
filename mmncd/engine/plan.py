"""What `train` is to do in a work directory: start a run, go on with one, or replace one."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmengine.config import Config

from mmncd.data.splits import Task
from mmncd.engine.hooks.checkpoints import checkpoints_in
from mmncd.engine.migrate import upgraded
from mmncd.engine.processes import on_first
from mmncd.engine.record import WEIGHT_KEYS, Record, describe_scoring, flatten
from mmncd.engine.stages import Stage, expand
from mmncd.engine.work_dir import (
    REPLACEMENT,
    AnotherRun,
    files_of_training,
    read_record,
    require_not_needed,
    require_own,
    require_same,
)
from mmncd.errors import UserError
from mmncd.pretrained.weights import is_url

logger = logging.getLogger(__name__)


class Plan(NamedTuple):
    stage: Stage  # the last. If it is to replace a run, it trains in a folder within that run's
    record: Record
    is_new: bool  # it has no checkpoint to go on from


def plan_run(cfg: Config, task: Task, overwrite: bool) -> Plan:
    """Refuses what the work directory may not take. Nothing is written yet."""
    folder = Path(cfg.work_dir)
    on_first(lambda: require_own(files_of_training(folder)))
    has_work = on_first(lambda: bool(checkpoints_in(folder)))
    if overwrite:
        require_not_needed(folder, cfg.to_dict())
        return _starting(cfg, task, folder / REPLACEMENT if has_work else folder)
    if has_work and cfg.get("resume") is False:
        raise UserError(
            f"resume is False, but {folder} holds a run. Remove that key, or start afresh with --overwrite."
        )
    refusals = []
    for place in (folder / REPLACEMENT, folder):  # an --overwrite that was interrupted goes on too
        if before := on_first(lambda: read_record(place)):  # noqa: B023 (it is called at once)
            try:
                return _continuing(cfg, task, place, before)
            except AnotherRun as refusal:
                refusals.append(refusal)
    if has_work:
        raise refusals[-1]
    return _starting(cfg, task, folder)


def _starting(cfg: Config, task: Task, place: Path) -> Plan:
    stage = expand(cfg, task)
    stage.cfg["work_dir"] = str(place)
    return Plan(stage, Record(stage.settings, stage.code, describe_scoring(cfg, task), task.reading), is_new=True)


def _continuing(cfg: Config, task: Task, place: Path, before: Record) -> Plan:
    stage = expand(cfg, task, before)
    stage.cfg["work_dir"] = str(place)
    before = upgraded(before, stage.settings, stage.code)
    require_same(place, before, stage.record, bool(cfg.get("accept_edits")))
    given = flatten(cfg.to_dict())
    for key in WEIGHT_KEYS:
        if (value := given.get(key)) and not (is_url(value) or Path(value).is_file()):
            logger.warning(f"There is no file {value}. {key} is taken to be the one that this run started from.")
    if kept := ", ".join(f"{key}={value}" for key, value in before.defaults.items() if given.get(key) is None):
        logger.info(f"This run keeps the defaults that it started with: {kept}.")
    record = replace(before, code=stage.code, scoring=describe_scoring(cfg, task), reading=task.reading)
    return Plan(stage, record, is_new=on_first(lambda: not checkpoints_in(place)))
