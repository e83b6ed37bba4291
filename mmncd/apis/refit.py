"""Learn from corrections, names and later photos, without the page."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.discovery.options import UNLABELLED
from mmncd.errors import as_path
from mmncd.files.safe import check_output
from mmncd.listings.columns import Choice
from mmncd.listings.items import has_boxes, in_order
from mmncd.listings.reading import Source, read_listing
from mmncd.project.batches import warn_of_missing
from mmncd.views.folder import changing, root_of_assignments
from mmncd.views.renewing import REPORT, summary_of

logger = logging.getLogger(__name__)


def refit(
    result: str | Path,
    *,
    corrections: str | Path | None = None,
    names: str | Path | None = None,
    add: Source | None = None,
    method: str | None = None,
    device: str | None = None,
    path_column: str | None = None,
) -> dict[str, Any]:
    """Fit a result again, in place, with all the answers that it has been given. None of them is overruled.

    Answers from `mmncd review` and edits to assignments.csv always count, and so does what KNOWN has gained.
    Classes keep their names and ids. `undo` takes the whole call back.

    Args:
        result: The folder that `discover` wrote.
        corrections: A CSV file of `path` and `label`. A label that no class has makes one, and `junk` discards.
        names: A CSV file of `label` and `name`. Classes with the same name are merged.
        add: A later pile, as `discover` takes one. Its images join the classes that there are, or make newer ones.
        method: As for `discover`. "iic" and "selex" tune the frozen network anew, with the answers. The other two
            go back to it. By default the network stays as it is.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        path_column: The column of `add` that names the images, if that is not clear.

    Returns:
        What summary.json holds.

    Examples:
        >>> mmncd.refit("found", corrections="fixes.csv", add="week2")
    """
    folder = as_path(result, "The result")
    corrections = None if corrections is None else as_path(corrections, "corrections")
    names = None if names is None else as_path(names, "names")
    batch = None if add is None else read_listing(add, "add", Choice(path_column), False, root_of_assignments(add))
    if batch and batch.is_folder:
        check_output(folder, batch.root)
    # PyTorch takes seconds to import, so it comes after the checks that do without it.
    from mmncd.devices import choose_device, using_device
    from mmncd.project.discovering import refit_in

    with using_device(choose_device(device)), changing(folder) as store:
        before, after = refit_in(store, batch and in_order(batch), names, corrections, method)
    warn_of_missing(after.batches)
    summary = summary_of(after)
    for message in summary["warnings"]:
        warnings.warn(message, stacklevel=2)
    added, fresh = before.ids == UNLABELLED, set(after.new_classes) - set(before.present)
    unit = "Boxes" if has_boxes(after.batches.piles[-1].items) else "Images"
    lines = {
        "Answers": summary["num_answers"],
        unit: f"{np.sum(~added & (before.ids != after.ids))} moved, {added.sum()} added",
        "Likely junk": summary["num_likely_junk"],
        "New classes": f"{summary['num_new']}, of which {len(fresh)} did not exist before",
        "Next": f"open {folder / REPORT}, or run: mmncd review {folder}",
    }
    logger.info("\n".join(f"{title:<13}{text}" for title, text in lines.items()))
    return summary
