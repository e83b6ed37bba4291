"""The error that users can mend themselves."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(Exception):
    """Bad input or a bad setting. The message gives the cause and the remedy, in a sentence or two.

    Examples:
        >>> try:
        ...     mmncd.discover("known", "no such pile", "found")
        ... except mmncd.UserError as error:
        ...     print(error)
    """


class RunFailed(UserError):
    """Training broke off, where another seed or value might have got through."""


class Diverged(RunFailed):
    """A loss or a weight is not finite."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}, so training stopped and kept the last good checkpoint. "
            "Lower optim_wrapper.optimizer.lr, and start again with --overwrite."
        )


class UnusableValue(UserError, ValueError):
    """A mistake in a call of the estimator, which scikit-learn expects to be a ValueError."""


def as_path(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{what} must be a path, not a {type(value).__name__}.")
    return Path(value)


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that names the nearest of `choices`, or nothing if none is near."""
    nearest = get_close_matches(word, list(choices), n=1, cutoff=cutoff)
    return f"Did you mean {nearest[0]}?" if nearest else ""


def is_out_of_memory(error: BaseException) -> bool:
    """On the host or on a GPU. PyTorch raises a plain RuntimeError for the first."""
    signs = ("out of memory", "allocate memory", "bad_alloc", "allocation failed", "not enough memory")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def first_cause(error: BaseException) -> str:
    """The first line of the earliest error in the chain that led to `error`."""
    while error.__context__:
        error = error.__context__
    return first_line(error)


def first_line(error: BaseException) -> str:
    """An error's first line without its full stop, to quote within a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")
