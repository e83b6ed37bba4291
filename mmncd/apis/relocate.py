"""Follow photos that have moved."""

import logging
from functools import partial
from pathlib import Path

from mmncd.errors import as_path
from mmncd.project.adding import follow, relocated
from mmncd.views.folder import changing

logger = logging.getLogger(__name__)


def relocate(result: str | Path, old: str | Path, new: str | Path) -> int:
    """Tell a result that the photos which were in the folder `old` are now in `new`. No photo changes its class.

    Args:
        result: The folder that `discover` wrote.
        old: Where they were: the folder of a batch or of the known photos, or any above or within it.
        new: Where they are. It is refused unless they are found there.

    Returns:
        The number of photos or boxes that it has followed.

    Examples:
        >>> mmncd.relocate("found", "week2", "/archive/week2")
    """
    folder, old, new = as_path(result, "The result"), as_path(old, "old").resolve(), as_path(new, "new").resolve()
    with changing(folder, partial(follow, old, new)) as store, store.writing() as project:
        batches, count = relocated(project.batches, old, new)
        store.save(project.with_batches(*batches), f"relocating {old} to {new}")
    logger.info("Followed %d image(s) to %s.", count, new)
    return count
