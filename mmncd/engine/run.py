"""Running stages on MMEngine's Runner."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from inspect import signature
from typing import Any
from uuid import uuid4

from mmengine.config import Config
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from mmncd.engine.checkpoints import FINAL, newest_checkpoint
from mmncd.engine.processes import hold, on_first
from mmncd.engine.settings import METRICS
from mmncd.engine.stages import Stage
from mmncd.errors import UserError, is_out_of_memory
from mmncd.files.saved import read_saved
from mmncd.registry import HOOKS, LOOPS, MODELS, PARAM_SCHEDULERS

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
    (stage.work_dir / METRICS).unlink(missing_ok=True)  # from a test of an unfinished run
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


@contextmanager
def explaining_faults(memory_setting: str) -> Iterator[None]:
    """Put a lack of memory, and a component or an argument that does not exist, in the user's terms."""
    try:
        yield
    except (RuntimeError, MemoryError, TypeError, KeyError) as error:
        message = str(error.args[0]) if error.args else ""
        if is_out_of_memory(error):
            raise UserError(f"Out of memory. Lower {memory_setting} with --cfg-options.") from error
        if "got an unexpected keyword argument" in message:
            raise UserError(f"The config has a setting that does not exist: {message}. Check its name.") from error
        if " registry. Please check" in message:
            name = message.partition(" ")[0]
            raise UserError(f"{name} is not registered. Check its name, or load its file with --import.") from error
        raise


def rehearse(stage: Stage) -> None:
    """Build every stage's parts, so that a fault in them shows now and not after hours of pretraining."""
    if stage.previous:
        rehearse(stage.previous)
    cfg = deepcopy(stage.cfg)
    with (
        DefaultScope.overwrite_default_scope("mmncd"),
        explaining_faults(stage.key("train_dataloader.batch_size")),
    ):
        wrapper = cfg["optim_wrapper"]
        wrapper["optimizer"].pop("fused", None)
        optimizer = build_optim_wrapper(MODELS.build(cfg["model"]), wrapper)
        schedulers = cfg.get("param_scheduler", [])
        for scheduler in schedulers if isinstance(schedulers, list) else [schedulers]:
            defaults = {"optimizer": optimizer, "end": cfg["train_cfg"]["max_epochs"], "epoch_length": 1}
            PARAM_SCHEDULERS.build(scheduler, default_args=defaults)
        for hook in cfg.get("custom_hooks", ()):
            HOOKS.build({key: value for key, value in hook.items() if key != "priority"})
        signature(LOOPS.get(cfg["train_cfg"].pop("type"))).bind(None, None, **cfg["train_cfg"])
