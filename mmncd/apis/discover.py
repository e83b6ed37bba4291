"""Find the new classes in a pile of images, given examples of the known ones."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

from mmncd.compat import importing
from mmncd.discovery.options import METHODS
from mmncd.errors import as_path
from mmncd.files.paths import relative_name
from mmncd.files.safe import check_output, locked
from mmncd.listings.columns import Choice
from mmncd.listings.items import Listing, has_boxes, in_order
from mmncd.listings.reading import Source, read_listing
from mmncd.project import migrate
from mmncd.project.batches import warn_of_missing
from mmncd.project.settings import DEFAULT_BACKBONE, Settings
from mmncd.project.store import Store
from mmncd.views.folder import check_free, in_step, root_of_assignments
from mmncd.views.renewing import REPORT, summary_of

logger = logging.getLogger(__name__)


def discover(
    known: Source | None,
    pile: Source,
    out: str | Path,
    *,
    num_new: int | None = None,
    all_new: bool = False,
    method: str | None = None,
    backbone: str | Path | None = None,
    size: int | None = None,
    overwrite: bool = False,
    device: str | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
) -> dict[str, Any]:
    """Sort `pile` into known and new classes, and write the assignments, a report and a model into `out`.

    Args:
        known: A folder with one folder per class, a table of paths and labels, a COCO file, a YOLO data set or a
            MegaDetector result. A table is a file, a DataFrame, a list of rows, or a mapping of labels to paths or
            of paths to labels. None if no class is known.
        pile: Any tree of images, a list of paths, or any of the above, whose labels then play no part.
        out: The folder for the result.
        num_new: The number of new classes. By default it is estimated.
        all_new: The pile holds no image of a known class.
        method: "prototypes" (the default) or "kmeans" sort by the frozen network. "iic" and "selex" tune it first.
        backbone: A model's name, a folder of weights, or a finished run; by default facebook/dinov2-small.
        size: The side in pixels that each whole image is squashed to; by default the backbone's own.
        overwrite: Replace a finished result in `out`. Its answers, names and added batches stay.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        path_column: The column of a table that names the images, if that is not clear.
        label_column: The same for the labels.

    Returns:
        What summary.json holds, such as `num_new`, `cluster_sizes` and `warnings`.

    Examples:
        >>> summary = mmncd.discover("known", "pile", "found")
        >>> print(summary["num_new"], summary["cluster_sizes"])
    """
    out, choice = as_path(out, "The output"), Choice(path_column, label_column)
    examples = (
        None if known is None else in_order(read_listing(known, "KNOWN", choice, True, root_of_assignments(known)))
    )
    unlabelled = in_order(read_listing(pile, "PILE", choice, False, root_of_assignments(pile)))
    name = str(backbone or DEFAULT_BACKBONE)
    settings = Settings(bool(all_new), method or METHODS[0], name, size, num_new_estimated=num_new is None)
    settings.check(num_new, examples is not None, len(unlabelled.items))
    check_output(out, *(listing.root for listing in (examples, unlabelled) if listing and listing.is_folder))
    check_free(out, overwrite)
    # PyTorch takes seconds to import, so it comes after the checks that do without it.
    with importing():
        from mmncd.devices import choose_device, using_device
        from mmncd.project.discovering import discover_into

    with using_device(choose_device(device)):
        salvaged, source = migrate.salvage(out), _source(known, examples, choice, out)
        with locked(out), in_step(Store(out)) as store:
            project = discover_into(store, examples, source, unlabelled, settings, num_new, salvaged)
    warn_of_missing(project.batches)
    summary = summary_of(project)
    for message in summary["warnings"]:
        warnings.warn(message, stacklevel=2)
    logger.info(_in_words(summary, out, "Boxes" if has_boxes(unlabelled.items) else "Images"))
    return summary


def _source(known: Source | None, listing: Listing | None, choice: Choice, out: Path) -> dict[str, str | None]:
    """How `refit` can read KNOWN again. It must not take the result's own guesses for that."""
    if not (listing and isinstance(known, str | os.PathLike)) or Path(known).resolve().parent == out.resolve():
        return {}
    path = relative_name(Path(known).resolve(), listing.root.resolve())
    return dict(path=path, path_column=choice.path, label_column=choice.label)


def _in_words(summary: dict[str, Any], out: Path, unit: str) -> str:
    low, high = summary["num_new_range"]
    in_new = sum(summary["cluster_sizes"].values())
    origin = "estimated; likely" if summary["num_new_estimated"] else "as requested; the estimate is"
    check = summary["self_check"]
    lines = {
        "New classes": f"{summary['num_new']} ({origin} {low} to {high})",
        unit: f"{in_new} in new classes, {sum(summary['known_sizes'].values())} in known ones, "
        f"{summary['num_skipped']} skipped",
        "Self-check": "needs more known classes" if check is None else f"{check:.0%} right on hidden known classes",
        "Next": f"open {out / REPORT}, or correct the classes with: mmncd review {out}",
    }
    return "\n".join(f"{title:<13}{text}" for title, text in lines.items())
