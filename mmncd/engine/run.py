"""Running stages on MMEngine's Runner."""

import gc
import logging
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmengine.config import Config
from mmengine.runner import Runner

from mmncd.engine.checkpoints import FINAL, newest_checkpoint
from mmncd.engine.checks import explaining_faults
from mmncd.engine.processes import hold, on_first
from mmncd.engine.settings import METRICS
from mmncd.engine.stages import Stage
from mmncd.files.saved import read_saved

logger = logging.getLogger(__name__)


def build_runner(cfg: Mapping[str, Any]) -> Runner:
    # Runners of one name would share a logger and a visualiser.
    cfg = {**deepcopy(cfg), "experiment_name": uuid4().hex}
    filename = "expanded_train.py" if "train_cfg" in cfg else "expanded_test.py"  # the Runner dumps its config there
    return Runner.from_cfg(Config(cfg, cfg_text=" ", filename=filename, format_python_code=False))  # yapf is slow


def run_stage(stage: Stage) -> None:
    """Leave a final.pth in the stage's folder, which the caller has locked, doing only what is still to do."""
    newest = on_first(lambda: newest_checkpoint(stage.work_dir))
    if newest and newest.name == FINAL:
        logger.info(f"Reusing the finished {stage.name} stage in {stage.work_dir}.")
        return
    on_first(lambda: _set_aside(stage.work_dir / METRICS))
    cfg = deepcopy(stage.cfg)
    if newest:  # a checkpoint holds everything, so the earlier stages need not even be at hand
        cfg["model"]["start_from"] = None
        cfg["model"]["backbone"].pop("init_cfg", None)
        cfg["meta"]["earlier_seconds"] = read_saved(newest)["earlier_seconds"]
    elif stage.previous:
        with hold(stage.previous.work_dir, wait=True):
            run_stage(stage.previous)
        earlier = read_saved(stage.previous.work_dir / FINAL)
        cfg["meta"]["earlier_seconds"] = earlier["earlier_seconds"] + earlier["seconds"]
    logger.info(f"Training the {stage.name} stage in {stage.work_dir}.")
    with explaining_faults(stage.key("train_dataloader.batch_size")):
        build_runner(cfg).train()
    gc.collect()  # free this stage's CUDA graph now, and not in the middle of the next one's capture


def _set_aside(metrics: Path) -> None:
    """Figures that `test` left in the folder of an unfinished run must not pass for that run's."""
    if metrics.exists():
        kept = metrics.replace(metrics.with_stem("earlier_metrics"))
        logger.warning(f"{metrics} is not this run's, and is now {kept}.")
