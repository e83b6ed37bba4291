"""Learn from corrections, names and later photos, without the page."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.discovery.arrays import UNLABELLED
from mmncd.errors import as_path
from mmncd.listings.columns import Choice
from mmncd.listings.reading import Source, read_listing
from mmncd.results.corrections import with_corrections, with_names
from mmncd.results.folder import REPORT, SUMMARY, check_output, holding, read_summary
from mmncd.results.result import Result, root_of_assignments

logger = logging.getLogger(__name__)


def refit(
    result: str | Path,
    *,
    corrections: str | Path | None = None,
    names: str | Path | None = None,
    add: Source | None = None,
    device: str | None = None,
    path_column: str | None = None,
) -> dict[str, Any]:
    """Fit a result again, in place, with all the answers that it has been given. None of them is overruled.

    Answers from `mmncd review` and edits to assignments.csv always count. Classes keep their names and ids.

    Args:
        result: The folder that `discover` wrote.
        corrections: A CSV file of `path` and `label`. A label that no class has makes one, and `junk` discards.
        names: A CSV file of `label` and `name`. Classes with the same name are merged.
        add: A later pile, as `discover` takes one. Its images join the classes that there are, or make newer ones.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        path_column: The column of `add` that names the images, if that is not clear.

    Returns:
        What summary.json holds.

    Example:
        >>> mmncd.refit("found", corrections="fixes.csv", add="week2")
    """
    folder = as_path(result, "The result")
    corrections = None if corrections is None else as_path(corrections, "corrections")
    names = None if names is None else as_path(names, "names")
    batch = None if add is None else read_listing(add, "add", Choice(path_column), False, root_of_assignments(add))
    if batch and batch.is_folder:
        check_output(folder, batch.root)
    with holding(folder):
        before = Result.load(folder)
        # PyTorch takes seconds to import, so it comes after the checks that do without it.
        from mmncd.devices import choose_device, using_device
        from mmncd.results.learning import learn
        from mmncd.results.workspace import Workspace
        from mmncd.review.publishing import publish

        with using_device(choose_device(device)):
            work = Workspace.open(folder, before)
            work = work if batch is None else work.with_batch(batch)
            state = work.result.state
            if names:
                state = with_names(state, names, before.summary.get("run"), folder / SUMMARY)
            if corrections:
                state = with_corrections(state, work.result.inputs, corrections)
            logger.info("Finding classes.")
            learnt, found = learn(replace(work.result, state=state), work.features)
            publish(replace(work, result=learnt), found, folder)
    summary = read_summary(folder)
    for message in summary["warnings"]:
        warnings.warn(message, stacklevel=2)
    added = state.ids == UNLABELLED
    lines = {
        "Answers": summary["num_answers"],
        "Images": f"{np.sum(~added & (state.ids != learnt.state.ids))} moved, {added.sum()} added",
        "New classes": f"{summary['num_new']}, of which {found.num_new} did not exist before",
        "Next": f"open {folder / REPORT}, or run: mmncd review {folder}",
    }
    logger.info("\n".join(f"{title:<13}{text}" for title, text in lines.items()))
    return summary
