"""Putting the faults of a config in the user's terms."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmengine.hooks import CheckpointHook, EarlyStoppingHook, EMAHook
from mmengine.runner import Runner

from mmncd.engine.hooks.checkpoints import SafeCheckpointHook
from mmncd.errors import UserError, first_line, is_out_of_memory

# MMEngine's hooks that would quietly spoil a run.
_REFUSED_HOOKS = {
    CheckpointHook: "Its files could not be resumed; set default_hooks.checkpoint.interval instead.",
    EarlyStoppingHook: "It would let hidden labels choose the epoch; remove it.",
    EMAHook: "Its average would not reach final.pth, and would corrupt a resumed run; remove it.",
}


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
            remedy = "Check its name, or load its file with --import. One of MMPreTrain's needs the prefix mmpretrain."
            raise UserError(f"{name} is not registered. {remedy}") from error
        raise


@contextmanager
def blaming_the_config(work: str) -> Iterator[None]:
    """Put any fault of `work`, which changes no file, in a sentence. Any value can be wrong, and fail in any way."""
    try:
        yield
    except (UserError, OSError):
        raise
    except Exception as error:
        cause, place = first_line(error), traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"{work} failed, so nothing was changed. {type(error).__name__} in {Path(place.filename).name}:"
            f"{place.lineno}: {cause}. Check the settings that you changed; --debug shows the traceback."
        ) from error


def require_usable_hooks(runner: Runner) -> None:
    for kind, reason in _REFUSED_HOOKS.items():
        if any(isinstance(hook, kind) for hook in runner.hooks):
            raise UserError(f"mmncd cannot use {kind.__name__}. {reason}")
    if not any(isinstance(hook, SafeCheckpointHook) for hook in runner.hooks):
        raise UserError("Nothing would save the model. Leave default_hooks.checkpoint as a SafeCheckpointHook.")
