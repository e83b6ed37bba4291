"""Classify new images with a saved model."""

import logging
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmncd.devices import announce, choose_device, using_device
from mmncd.embedding.batches import BATCH_SIZE, read_batches
from mmncd.embedding.inputs import list_images
from mmncd.errors import UserError, as_path
from mmncd.files.images import ImageLike, UnreadableImage
from mmncd.files.safe import locked
from mmncd.files.tables import write_table
from mmncd.ops.precision import precision_on
from mmncd.results import folder as result
from mmncd.results.saved_model import SavedModel

UNKNOWN = "unknown"

logger = logging.getLogger(__name__)


class NCDInferencer:
    """Called like MMPreTrain's `ImageClassificationInferencer`, and answers with the same keys.

    Args:
        model: A folder that `discover` wrote, or the final.pth of a training run. Neither needs a config.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        names: A CSV file of `label` and `name`, as the report saves it.
        reject: Answer "unknown" for an image that fits no class. About one in ten images of seen classes gets that.

    Example:
        >>> NCDInferencer("found")("photo.jpg")[0]["pred_class"]
        'new_03'
    """

    def __init__(
        self, model: str | Path, device: str | None = None, *, names: str | Path | None = None, reject: bool = False
    ) -> None:
        self._device, self._reject = choose_device(device), reject
        with using_device(self._device):
            self._model = SavedModel(
                as_path(model, "The model"), None if names is None else as_path(names, "names"), reject
            )
            self._model.to(self._device).eval()  # some backbones cache tensors on `eval`, which must be on that device
            announce(self._device, precision_on(self._device))
        self.classes = self._model.classes
        if reject and self._model.threshold is None:
            raise UserError(
                f"{self._model.path} has no threshold to reject by. A result needs a class of two images or more; "
                "an older trained model gets one if you delete its metrics.json and repeat its `mmncd train` command."
            )

    def __call__(
        self, inputs: ImageLike | Sequence[ImageLike], batch_size: int = BATCH_SIZE, show_progress: bool = False
    ) -> list[dict[str, Any]]:
        """Classify an image or a list of them: paths of files or folders, PIL images, or arrays in RGB order.

        Returns:
            One dict per image: `pred_class` (a name), `pred_label` (its index in `classes`), `pred_score`
            (0 to 1, for ranking), `pred_scores` (one per class), `is_new` and `path` (None unless it is a file).
            With `reject` also `novelty`; an unknown image has the `pred_label` -1 and `is_new`.
        """
        answers = []
        for answer in self._answers(list_images(inputs), batch_size, show_progress):
            if isinstance(answer, UnreadableImage):
                raise answer
            answers.append(answer)
        return answers

    def _answers(
        self, images: list[ImageLike], batch_size: int, show_progress: bool
    ) -> Iterator[dict[str, Any] | UnreadableImage]:
        if batch_size < 1:
            raise UserError(f"batch_size must be 1 or more, not {batch_size}.")
        sources = iter(images)
        for batch in read_batches(self._model.framing, images, batch_size, "Classifying" if show_progress else None):
            outputs = self._outputs([square for square in batch if isinstance(square, np.ndarray)])
            for square, source in zip(batch, sources, strict=False):
                yield square if isinstance(square, UnreadableImage) else self._answer(source, *next(outputs))

    def _outputs(self, squares: list[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
        with torch.no_grad(), using_device(self._device):
            scores, novelty = self._model(torch.from_numpy(np.stack(squares)))
        yield from zip(scores.cpu().numpy(), novelty.tolist(), strict=True)

    def _answer(self, source: ImageLike, scores: np.ndarray, novelty: float) -> dict[str, Any]:
        label = int(scores.argmax())
        name = self.classes[label]
        answer = {
            "pred_class": name,
            "pred_label": label,
            "pred_score": min(float(scores[[other == name for other in self.classes]].sum()), 1.0),  # merged classes
            "pred_scores": scores,
            "is_new": name not in self._model.known,
            "path": source if isinstance(source, str) else None,
        }
        if self._reject and novelty > (self._model.threshold or 0):
            answer |= {"pred_class": UNKNOWN, "pred_label": -1, "pred_score": 0.0, "is_new": True}
        return answer | {"novelty": novelty} if self._reject else answer


def predict(
    model: str | Path,
    images: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    names: str | Path | None = None,
    reject: bool = False,
    overwrite: bool = False,
    device: str | None = None,
) -> None:
    """Classify image files and folders into the CSV file `out`, which has the columns of assignments.csv.

    Unreadable images are passed over, and listed beside it in `<out>.skipped.csv`. With `reject`, an image that fits
    no class gets the label `unknown`, and the table gains the column `novelty`.
    """
    out = as_path(out, "The output")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"The output {out} must be a file whose name ends in .csv.")
    files, skipped_file = list_images(images), out.with_name(f"{out.stem}.skipped.csv")
    for file in files:
        if not os.path.lexists(str(file)):
            raise UserError(f"There is no file or folder {file}. Check the path.")
    result.check_output(out.parent)
    with _sole_writer(out):
        _check_replaceable(out, result.COLUMNS, overwrite)
        _check_replaceable(skipped_file, result.SKIPPED_COLUMNS, overwrite=True)
        rows, skipped = [], []
        for answer in NCDInferencer(model, device, names=names, reject=reject)._answers(
            files, BATCH_SIZE, show_progress=True
        ):
            if isinstance(answer, UnreadableImage):
                skipped.append((answer.source, answer.reason))
            else:
                rows.append(result.table_row(*(answer[key] for key in ("path", "pred_class", "is_new", "pred_score"))))
                rows[-1] += [f"{max(answer['novelty'], 0):.4f}"] if reject else []
        if not rows:
            raise UserError(f"No image can be read ({': '.join(skipped[0])}). Check the files.")
        skipped_file.unlink(missing_ok=True)
        if skipped:
            write_table(skipped_file, result.SKIPPED_COLUMNS, skipped)
            warnings.warn(f"{len(skipped)} file(s) cannot be read; {skipped_file} says why.", stacklevel=2)
        write_table(out, (*result.COLUMNS, "novelty") if reject else result.COLUMNS, rows)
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
        ours = file.readline().strip().removesuffix(",novelty") == ",".join(columns)
    if not ours or (path.name == result.ASSIGNMENTS and path.with_name(result.SUMMARY).exists()):
        raise UserError(f"{path} exists and was not written by `mmncd predict`. Move it, or choose another --out.")
    if not overwrite:
        raise UserError(f"{path} exists. Add --overwrite or choose another --out.")
