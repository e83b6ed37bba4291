"""Find the new classes in a pile of images, given examples of the known ones."""

import logging
import warnings
from pathlib import Path
from typing import Any

from mmncd.compat import importing
from mmncd.discovery.options import METHODS
from mmncd.embedding.inputs import DEFAULT_BACKBONE, Inputs
from mmncd.errors import as_path
from mmncd.files.safe import locked
from mmncd.listings.columns import Choice
from mmncd.listings.reading import Source, read_listing
from mmncd.results.folder import REPORT, check_free, check_output, read_summary
from mmncd.results.request import Request
from mmncd.results.result import root_of_assignments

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
        method: How the new images are clustered: "prototypes" (the default), "iic" or "kmeans".
        backbone: A model's name or a folder of weights; by default facebook/dinov2-small.
        size: The side in pixels that each whole image is squashed to; by default the backbone's own.
        overwrite: Replace a finished result in `out`. Its answers and names are kept, and other files are left alone.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        path_column: The column of a table that names the images, if that is not clear.
        label_column: The same for the labels.

    Returns:
        What summary.json holds, such as `num_new`, `cluster_sizes` and `warnings`.

    Example:
        >>> summary = mmncd.discover("known", "pile", "found")
        >>> print(summary["num_new"], summary["cluster_sizes"])
    """
    out, choice = as_path(out, "The output"), Choice(path_column, label_column)
    inputs = Inputs.of(
        None if known is None else read_listing(known, "KNOWN", choice, True, root_of_assignments(known)),
        read_listing(pile, "PILE", choice, False, root_of_assignments(pile)),
    )
    request = Request(num_new, bool(all_new), method or METHODS[0], str(backbone or DEFAULT_BACKBONE), size)
    request.check(inputs)
    check_output(out, *inputs.folders())
    with locked(out):
        check_free(out, overwrite)
        # PyTorch takes seconds to import, so it comes after the checks that do without it.
        with importing():
            from mmncd.devices import choose_device, using_device
            from mmncd.results.workspace import Workspace, reviewed_state
            from mmncd.review.publishing import publish

        with using_device(choose_device(device)):
            publish(*Workspace.discover(inputs, request, reviewed_state(out)), out)
    summary = read_summary(out)
    for message in summary["warnings"]:
        warnings.warn(message, stacklevel=2)
    logger.info(_in_words(summary, out))
    return summary


def _in_words(summary: dict[str, Any], out: Path) -> str:
    low, high = summary["num_new_range"]
    in_new = sum(summary["cluster_sizes"].values())
    origin = "estimated; likely" if summary["num_new_estimated"] else "as requested; the estimate is"
    check = summary["self_check"]
    lines = {
        "New classes": f"{summary['num_new']} ({origin} {low} to {high})",
        "Images": f"{in_new} in new classes, {sum(summary['known_sizes'].values())} in known ones, "
        f"{summary['num_skipped']} skipped",
        "Self-check": "needs more known classes" if check is None else f"{check:.0%} right on hidden known classes",
        "Next": f"open {out / REPORT}, or correct the classes with: mmncd review {out}",
    }
    return "\n".join(f"{title:<13}{text}" for title, text in lines.items())
