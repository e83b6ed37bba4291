"""Telling the user, and the visualiser's back ends, how a run is going."""

import logging
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from mmengine.dist import all_gather_object, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmncd.engine.work_dir import SKIPPED
from mmncd.files.tables import read_table, write_table
from mmncd.registry import HOOKS

logger = logging.getLogger(__name__)


@HOOKS.register_module()
class ProgressHook(Hook):
    """Sends the losses and metrics to the back ends, and logs a line with the time left every few `seconds`.

    MMEngine's own hooks for this keep a history that makes every step slower than the one before.
    """

    priority = "LOWEST"

    def __init__(self, seconds: float = 5) -> None:
        self.seconds = seconds
        self.losses: dict[str, float] = {}

    def before_train(self, runner: Runner) -> None:
        self.last_time, self.last_step = time.perf_counter(), runner.iter

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        step, now = runner.iter + 1, time.perf_counter()
        if outputs:
            self.losses = outputs
            scalars = {**outputs, "lr": runner.optim_wrapper.param_groups[0]["lr"], "epoch": runner.epoch + 1}
            runner.visualizer.add_scalars(scalars, step=step)
        if now - self.last_time < self.seconds and step < runner.max_iters:
            return
        left = (now - self.last_time) / (step - self.last_step) * (runner.max_iters - step)
        self.last_time, self.last_step = now, step
        losses = "".join(f"  {name} {value:.3f}" for name, value in self.losses.items())
        logger.info(
            f"epoch {runner.epoch + 1}/{runner.max_epochs}  step {batch_idx + 1}/{len(runner.train_dataloader)}  "
            f"{timedelta(seconds=round(left))} left{losses}"
        )

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        runner.visualizer.add_scalars(metrics, step=runner.iter)
        if (accuracy := metrics.get("generalised/all/acc", metrics.get("aware/unlabelled_train/acc"))) is not None:
            logger.info(f"epoch {runner.epoch}/{runner.max_epochs}  ACC {accuracy:.1f}")

    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        runner.visualizer.add_scalars({f"test/{name}": value for name, value in metrics.items()})

    def after_run(self, runner: Runner) -> None:
        runner.visualizer.close()


@HOOKS.register_module()
class SkippedFilesHook(Hook):
    """Warns of each streamed image that could not be read, and lists it in the work directory's skipped.csv."""

    def __init__(self) -> None:
        self.reported: set[str] = set()
        self.unlisted: dict[str, str] = {}

    def _before_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, mode: str = "train") -> None:
        for path, reason in data_batch.get("skipped", {}).items():
            if path not in self.reported:
                self.reported.add(path)
                self.unlisted[path] = reason
                logger.warning(f"Skipped {path}: {reason}.")

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        skipped = {path: reason for found in all_gather_object(self.unlisted) for path, reason in found.items()}
        self.unlisted = {}
        if skipped and is_main_process():
            list_skipped(Path(runner.work_dir), skipped)


def list_skipped(folder: Path, skipped: dict[str, str]) -> None:
    """Add to `folder`/skipped.csv."""
    table, columns = folder / SKIPPED, ["path", "reason"]
    earlier = {path: reason for path, reason in read_table(table, columns).values()} if table.exists() else {}
    write_table(table, columns, sorted((earlier | skipped).items()))
