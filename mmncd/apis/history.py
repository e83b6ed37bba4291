"""What has been done to a result, and taking it back."""

import logging
from pathlib import Path
from typing import Any

from mmncd.errors import UserError, as_path
from mmncd.views.folder import changing, reading

logger = logging.getLogger(__name__)


def history(result: str | Path) -> list[dict[str, Any]]:
    """List all that has been done to a result, by commands, in the page and in assignments.csv.

    Args:
        result: The folder that `discover` wrote.

    Returns:
        One dict for each step, the first one first: its number `step`, its `time` in ISO 8601, `what` was done, and
        whether it has been `undone`.

    Examples:
        >>> print(mmncd.history("found")[-1]["what"])
    """
    with reading(as_path(result, "The result")) as store:
        steps = store.history()
    undone = {step.undoes for step in steps}
    return [dict(step=step.id, time=step.time, what=step.words, undone=step.id in undone) for step in steps]


def undo(result: str | Path) -> str:
    """Take back the last step of a result's history. Calling it again takes back the one before.

    Args:
        result: The folder that `discover` wrote.

    Returns:
        What was taken back, as `history` words it.

    Examples:
        >>> mmncd.undo("found")
    """
    with changing(folder := as_path(result, "The result")) as store:
        if not (step := store.undo()):
            raise UserError(f"There is nothing to undo: {folder} is as `discover` first made it.")
    logger.info("Took back step %d: %s.", step.id, step.words)
    return step.words
