"""One real step of every stage, in a scratch folder, before a run spends hours or replaces a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import MagicMock

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.visualization import BaseVisBackend
from torch.utils.data import DataLoader

from mmncd.devices import free_card
from mmncd.engine.checks import blaming_the_config, explaining_faults, require_usable_hooks
from mmncd.engine.hooks.checkpoints import checkpoints_in
from mmncd.engine.processes import bare_model, on_first
from mmncd.engine.record import without
from mmncd.engine.runner import build_runner
from mmncd.engine.stages import ESTIMATE, Stage
from mmncd.errors import UserError
from mmncd.files.saved import read_saved
from mmncd.models.stored import describe_model, with_stored_backbone
from mmncd.pretrained.weights import Weights
from mmncd.registry import VISBACKENDS

_SAMPLE = 64  # images


class _Passed(Exception):
    """Ends a trial without the hooks that end a run."""


class _OneStep(Hook):
    """Starts from the weights of the stage before, and makes the first step an epoch, which it evaluates."""

    def __init__(self, inherited: Weights | None) -> None:
        self.inherited = inherited

    def before_train(self, runner: Runner) -> None:
        if self.inherited:
            bare_model(runner).inherit(self.inherited)
        loop = runner.train_loop
        loop.log_interval, loop.compile, loop.graph = 1, False, False  # the step's loss is read, and nothing is tuned

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        runner.call_hook("after_train_epoch")
        if runner.val_loop:
            with explaining_faults("val_dataloader.batch_size"):
                _evaluate_briefly(runner)
        raise _Passed


@VISBACKENDS.register_module()
class _Unheard(BaseVisBackend):
    """Stands in for a back end under its name, so that a trial is logged nowhere and hooks can still call it."""

    experiment = MagicMock()

    def _init_env(self) -> None: ...


def try_out(stage: Stage) -> dict[str, Any]:
    """Try `stage`, and before it the earlier ones that have yet to start. Returns the stored model after its step."""
    previous, earlier = stage.previous, None
    if previous:
        earlier = on_first(lambda: _stored_model(previous.work_dir)) or try_out(previous)
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        _quietly(),
        blaming_the_config(f"A trial step of the {stage.name} stage"),
        explaining_faults(stage.key("train_dataloader.batch_size")),
        suppress(_Passed),
    ):
        cfg = stage.runner_cfg(with_starting_weights=not previous)
        cfg["work_dir"] = folder
        if cfg["model"]["num_novel"] == ESTIMATE:
            cfg["model"]["num_novel"] = 2
        if earlier:
            cfg["model"] = with_stored_backbone(cfg["model"], earlier)
        if (cfg.get("visualizer") or {}).get("vis_backends"):
            cfg["visualizer"]["vis_backends"] = _stand_ins(cfg["visualizer"]["vis_backends"], folder)
        runner = build_runner(cfg)
        require_usable_hooks(runner)
        _require_matched_keys(runner, stage)
        runner.register_hook(_OneStep(earlier["state_dict"] if earlier else None), "LOWEST")
        if stage.cfg["train_cfg"]["max_epochs"]:
            runner.train()
        else:
            _evaluate_briefly(runner)
    stored = describe_model(bare_model(runner), cfg["model"], known_classes=())
    del runner
    free_card()
    return stored


def _require_matched_keys(runner: Runner, stage: Stage) -> None:
    names = [name for name, _ in bare_model(runner).named_parameters()]
    for key in (runner.cfg.optim_wrapper.get("paramwise_cfg") or {}).get("custom_keys", ()):
        if not any(key in f".{name}" for name in names):
            setting = stage.key(f"optim_wrapper.paramwise_cfg.custom_keys.{key}")
            raise UserError(f"{setting} would have no effect. No weight has that in its name.")


def _stand_ins(back_ends: Any, folder: str) -> list[dict[str, str]]:
    """The real back ends are built, which checks their settings, but never started."""
    stand_ins = []
    for cfg in [back_ends] if isinstance(back_ends, dict) else back_ends:
        built = VISBACKENDS.build({"save_dir": folder, **without(cfg, "name")})
        stand_ins.append({"type": "mmncd._Unheard", "name": cfg.get("name") or type(built).__name__})
    return stand_ins


def _evaluate_briefly(runner: Runner) -> None:
    """The loader's first batch, and a sample of all splits for the metric's sake."""
    loader = runner.val_dataloader
    rows = range(0, len(loader.dataset), max(len(loader.dataset) // _SAMPLE, 1))
    sample = DataLoader(loader.dataset, loader.batch_size or 1, sampler=rows, collate_fn=loader.collate_fn)
    runner.model.eval()
    for number, batch in enumerate([next(iter(loader)), *sample]):
        runner.val_loop.run_iter(number, batch)
    try:
        runner.val_evaluator.evaluate(len(rows))
    except Exception:  # a metric of the user's own may need every class, so only the whole data can convict it
        runner.val_loop.run()


def _stored_model(folder: Path) -> dict[str, Any] | None:
    for path in checkpoints_in(folder):
        with suppress(UserError, OSError):  # the folder is not locked, so another run may be pruning it
            saved = read_saved(path)
            return {key: saved[key] for key in ("model", "state_dict")}
    return None


@contextmanager
def _quietly() -> Iterator[None]:
    """The real run will say it all again."""
    logger = logging.getLogger("mmncd")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
