"""Classify image files into a table."""

import logging
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mmncd.compat import importing
from mmncd.errors import UserError, as_path
from mmncd.files.images import UnreadableImage
from mmncd.files.safe import locked
from mmncd.files.tables import write_table
from mmncd.listings.columns import Choice
from mmncd.listings.items import BOX_COLUMNS, Item, with_box_cells
from mmncd.listings.reading import Source, list_images
from mmncd.results import folder as result
from mmncd.results.result import root_of_assignments

logger = logging.getLogger(__name__)


def predict(
    model: str | Path,
    images: Source,
    out: str | Path,
    *,
    names: str | Path | None = None,
    reject: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    path_column: str | None = None,
) -> None:
    """Classify images into a CSV file with the columns of assignments.csv.

    A result's model goes through the feature cache. Unreadable images are listed in `<out>.skipped.csv`.

    Args:
        model: A folder that `discover` wrote, or the final.pth of a training run.
        images: Image files, folders, and any table or annotation file that `discover` takes as a pile.
        out: A file whose name ends in .csv.
        names: A CSV file of `label` and `name`, as the report saves it.
        reject: Label an image that fits no class `unknown`, and add the column `novelty`.
        overwrite: Replace earlier predictions in `out`.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        path_column: The column of a table that names the images, if that is not clear.

    Example:
        >>> mmncd.predict("found", ["tomorrow"], "tomorrow.csv", reject=True)
    """
    out = as_path(out, "The output")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"The output {out} must be a file whose name ends in .csv.")
    (listed, missing), skipped_file = (
        list_images(images, Choice(path_column), root_of_assignments),
        out.with_name(f"{out.stem}.skipped.csv"),
    )
    items = [item for item in listed if isinstance(item, Item)]
    if len(items) < len(listed):
        raise UserError("A table of predictions names files. Classify images in memory with mmncd.NCDInferencer.")
    for item in items:
        if not os.path.lexists(item.path):
            raise UserError(f"There is no file or folder {item.path}. Check the path.")
    result.check_output(out.parent)
    with _sole_writer(out):
        _check_replaceable(out, result.COLUMNS, overwrite)
        _check_replaceable(skipped_file, result.SKIPPED_COLUMNS, overwrite=True)
        # PyTorch takes seconds to import, so it comes after the checks that do without it.
        with importing():
            from mmncd.apis.inferencer import NCDInferencer

        inferencer = NCDInferencer(model, device, names=names, reject=reject)
        rows, skipped = {}, dict(missing)
        for place, answer in inferencer._through_the_cache(items):
            if isinstance(answer, UnreadableImage):
                skipped[items[place].path] = answer.reason
            else:
                rows[place] = result.table_row(*(answer[key] for key in ("path", "pred_class", "is_new", "pred_score")))
                rows[place] += [f"{max(answer['novelty'], 0):.4f}"] if reject else []
        if not rows:
            damage = f" ({': '.join(next(iter(skipped.items())))})" if skipped else ""
            raise UserError(f"No image can be read{damage}. Check the files.")
        skipped_file.unlink(missing_ok=True)
        if skipped:
            write_table(skipped_file, result.SKIPPED_COLUMNS, skipped.items())
            warnings.warn(f"{len(skipped)} file(s) cannot be read; {skipped_file} says why.", stacklevel=2)
        columns, places = (*result.COLUMNS, "novelty") if reject else result.COLUMNS, sorted(rows)
        write_table(
            out, *with_box_cells(columns, (rows[place] for place in places), [items[place] for place in places])
        )
    logger.info("Wrote %d predictions to %s.", len(rows), out)


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    """Lock one file, and leave no lock lying in the user's folder."""
    lock = path.with_name(f".{path.name}.lock")
    with locked(lock):
        try:
            yield
        finally:
            shutil.rmtree(lock, ignore_errors=True)


def _check_replaceable(path: Path, columns: Sequence[str], overwrite: bool) -> None:
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline().strip().split(",")
    ours = [name for name in header if name not in ("novelty", *BOX_COLUMNS)] == list(columns)
    if not ours or (path.name == result.ASSIGNMENTS and path.with_name(result.SUMMARY).exists()):
        raise UserError(f"{path} exists and was not written by `mmncd predict`. Move it, or choose another --out.")
    if not overwrite:
        raise UserError(f"{path} exists. Add --overwrite or choose another --out.")
