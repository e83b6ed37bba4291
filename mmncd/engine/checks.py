"""Putting the faults of a config in the user's terms."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmengine.hooks import CheckpointHook, EarlyStoppingHook, EMAHook
from mmengine.registry import build_functions
from mmengine.runner import Runner

from mmncd.engine.hooks.checkpoints import SafeCheckpointHook
from mmncd.errors import RunFailed, UserError, first_line, is_out_of_memory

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
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise RunFailed(f"Out of memory. Lower {memory_setting} with --cfg-options.") from error
    except KeyError as error:
        if _origin(error).filename != build_functions.__file__:
            raise
        raise UserError(
            f"{error.args[0].split()[0]} is not registered. Check its name, or load its file with --import. "
            "One of MMPreTrain's needs the prefix mmpretrain."
        ) from error
    except TypeError as error:
        if "unexpected keyword argument" not in str(error):  # Python gives no other sign of this fault
            raise
        raise UserError(
            f"The config has a setting that does not exist: {error}. Check its name. If it is inherited from a "
            "component whose type you changed, give the new one _delete_=True."
        ) from error


@contextmanager
def blaming_the_config(work: str) -> Iterator[None]:
    """Put any fault of `work`, which changes no file, in a sentence. Any value can be wrong, and fail in any way."""
    try:
        yield
    except (UserError, OSError):
        raise
    except Exception as error:
        cause, place = first_line(error), _origin(error)
        raise UserError(
            f"{work} failed, so nothing was changed. {type(error).__name__} in {Path(place.filename).name}:"
            f"{place.lineno}: {cause}. Check the settings that you changed; --debug shows the traceback."
        ) from error


def _origin(error: BaseException) -> traceback.FrameSummary:
    return traceback.extract_tb(error.__traceback__)[-1]


def require_usable_hooks(runner: Runner) -> None:
    for kind, reason in _REFUSED_HOOKS.items():
        if any(isinstance(hook, kind) for hook in runner.hooks):
            raise UserError(f"mmncd cannot use {kind.__name__}. {reason}")
    if not any(isinstance(hook, SafeCheckpointHook) for hook in runner.hooks):
        raise UserError("Nothing would save the model. Leave default_hooks.checkpoint as a SafeCheckpointHook.")
