"""One real step of every stage, in a scratch folder, before a run spends hours or replaces a file."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmncd.devices import free_card
from mmncd.engine.checkpoints import checkpoints_in
from mmncd.engine.checks import explaining_faults, require_usable_hooks
from mmncd.engine.processes import bare_model, on_first
from mmncd.engine.runner import build_runner
from mmncd.engine.stages import Stage
from mmncd.errors import UserError
from mmncd.files.saved import read_saved
from mmncd.models.weights import Weights
from mmncd.registry import VISBACKENDS


class _Passed(Exception):
    """Ends a trial without the hooks that end a run."""


class _OneStep(Hook):
    """Starts from the weights of the stage before, and stops after one step of training and one of evaluation."""

    def __init__(self, inherited: Weights | None) -> None:
        self.inherited = inherited

    def before_train(self, runner: Runner) -> None:
        if self.inherited:
            bare_model(runner).inherit(self.inherited)
        loop = runner.train_loop
        loop.log_interval, loop.compile, loop.graph = 1, False, False  # the step's loss is read, and nothing is tuned

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if runner.val_loop:
            runner.model.eval()
            with explaining_faults("val_dataloader.batch_size"):
                runner.val_loop.run_iter(0, next(iter(runner.val_dataloader)))
        raise _Passed


def try_out(stage: Stage) -> Weights:
    """Try `stage`, and before it the earlier ones that have yet to start. Returns the weights after its step."""
    previous, inherited = stage.previous, None
    if previous:
        inherited = on_first(lambda: _stored_weights(previous.work_dir)) or try_out(previous)
    cfg = stage.runner_cfg(with_starting_weights=not previous)
    back_ends = cfg["visualizer"].pop("vis_backends", None) or ()  # built, but not started: they would log a run
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, _quietly(), _in_a_sentence(stage), suppress(_Passed):
        runner = build_runner(cfg | {"work_dir": folder})
        for back_end in back_ends:
            VISBACKENDS.build({"save_dir": folder, **back_end})
        require_usable_hooks(runner)
        runner.register_hook(_OneStep(inherited), "LOWEST")
        runner.train()
    weights = {name: value.cpu() for name, value in bare_model(runner).state_dict().items()}
    del runner
    free_card()
    return weights


def _stored_weights(folder: Path) -> Weights | None:
    for path in checkpoints_in(folder):
        with suppress(UserError, OSError):  # the folder is not locked, so another run may be pruning it
            return read_saved(path)["state_dict"]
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


@contextmanager
def _in_a_sentence(stage: Stage) -> Iterator[None]:
    try:
        with explaining_faults(stage.key("train_dataloader.batch_size")):
            yield
    except (UserError, OSError):
        raise
    except Exception as error:  # any value in a config can be wrong, and fail in any way
        cause, place = str(error).strip().partition("\n")[0].rstrip("."), traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"A trial step of the {stage.name} stage failed, so nothing was changed. {type(error).__name__} in "
            f"{Path(place.filename).name}:{place.lineno}: {cause}. Mend the config; --debug shows the traceback."
        ) from error
