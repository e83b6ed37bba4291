"""Checkpoints that survive a kill, a full disk and a move."""

import logging
import re
import time
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmncd.engine.processes import bare_model, on_first
from mmncd.errors import UserError
from mmncd.files.saved import DamagedFile, read_saved, write_saved
from mmncd.models.stored import describe_model
from mmncd.models.weights import load_all
from mmncd.registry import HOOKS

logger = logging.getLogger(__name__)

FINAL = "final.pth"


def epoch_checkpoints(folder: Path) -> list[Path]:
    """The checkpoints in `folder`, newest first."""
    found = {int(m[1]): path for path in folder.glob("*.pth") if (m := re.fullmatch(r"epoch_(\d+)", path.stem))}
    return [found[epoch] for epoch in sorted(found, reverse=True)]


def newest_checkpoint(folder: Path) -> Path | None:
    """The most advanced sound file in `folder`: final.pth, an epoch's checkpoint, or none."""
    for path in [*folder.glob(FINAL), *epoch_checkpoints(folder)]:
        try:
            read_saved(path)
            return path
        except DamagedFile:
            logger.warning(f"{path} is damaged. Falling back to the checkpoint before it, or to the start.")
            path.replace(path.with_suffix(".damaged"))
    return None


@HOOKS.register_module()
class SafeCheckpointHook(Hook):
    """Resumes from the work directory, saves to it after epochs, and writes final.pth at the end.

    Args:
        interval: Epochs between checkpoints. By default, as few as keep saving under 2% of the time.
        max_keep_ckpts: How many to keep, so that a damaged one has another to fall back to.
    """

    priority = "VERY_LOW"

    def __init__(self, interval: int | None = None, max_keep_ckpts: int = 2) -> None:
        self.interval, self.max_keep_ckpts = interval, max(max_keep_ckpts, 2)
        self.next_save = 0.0

    def before_train(self, runner: Runner) -> None:
        path = on_first(lambda: newest_checkpoint(Path(runner.work_dir)))
        if path is None or path.name == FINAL:
            return
        checkpoint = read_saved(path)
        runner.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_all(bare_model(runner), checkpoint["state_dict"], "model")
        runner.train_loop.load_state_dict(checkpoint)
        logger.info(f"Resuming after epoch {runner.epoch}.")

    def after_train_epoch(self, runner: Runner) -> None:
        started = time.perf_counter()
        due = self.every_n_epochs(runner, self.interval) if self.interval else started >= self.next_save
        if not (due and is_main_process()):
            return
        folder = Path(runner.work_dir)
        self._save(runner, folder / f"epoch_{runner.epoch + 1}.pth", runner.train_loop.state_dict())
        for old in [*epoch_checkpoints(folder)[self.max_keep_ckpts :], *folder.glob(".epoch_*.partial")]:
            old.unlink()
        self.next_save = started + 50 * (time.perf_counter() - started)

    def after_train(self, runner: Runner) -> None:
        record = {"history": runner.train_loop.history, "seconds": runner.train_loop.seconds}
        on_first(lambda: self._save(runner, Path(runner.work_dir, FINAL), record))

    def _save(self, runner: Runner, path: Path, extras: dict[str, Any]) -> None:
        model, meta = bare_model(runner), runner.cfg.meta
        content = describe_model(model, runner.cfg.model, meta.known_classes, meta.novel_classes) | extras
        # The loss of the last step was taken before its update, so it does not vouch for these weights.
        if not all(torch.isfinite(value).all() for value in content["state_dict"].values()):
            raise UserError(
                "The weights are no longer finite, so training stopped and kept the last good checkpoint. "
                "Lower optim_wrapper.optimizer.lr, and start again with --overwrite."
            )
        content["earlier_seconds"] = meta.get("earlier_seconds", 0.0)
        if path.name != FINAL:
            runner.call_hook("before_save_checkpoint", checkpoint=content)
        write_saved(path, content)
