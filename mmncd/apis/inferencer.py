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
from mmncd.embedding.encoder import framing_of
from mmncd.embedding.inputs import list_images
from mmncd.errors import UserError
from mmncd.files.images import ImageLike, UnreadableImage
from mmncd.files.safe import locked
from mmncd.files.tables import write_table
from mmncd.models.stored import load_model
from mmncd.ops.precision import precision_on
from mmncd.results import folder as result
from mmncd.structures import Prediction

logger = logging.getLogger(__name__)


class NCDInferencer:
    """Called like MMPreTrain's `ImageClassificationInferencer`, and answers with the same keys.

    Args:
        model: A folder that `discover` wrote, or the final.pth of a training run. Neither needs a config.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        names: A CSV file of `label` and `name`, as the report saves it.

    Example:
        >>> NCDInferencer("found")("photo.jpg")[0]["pred_class"]
        'new_03'
    """

    def __init__(self, model: str | Path, device: str | None = None, *, names: str | Path | None = None) -> None:
        path = _find_model(Path(model))
        self._model, saved = load_model(path)
        self._device = choose_device(device)
        self._model.to(self._device).eval()  # some backbones cache tensors on `eval`, which must be on that device
        with using_device(self._device):
            announce(self._device, precision_on(self._device))
        self._framing = framing_of(saved)
        trial = self._predict([self._framing(np.zeros((1, 1, 3), np.uint8))])
        if trial.known is None and trial.novel is None:
            raise UserError(f"{path} is from a stage that classifies nothing. Give the last stage's final.pth.")
        known = saved["known_classes"]
        labels = result.class_labels(known, 0 if trial.novel is None else trial.novel.shape[-1])
        renamed = result.read_names_for(path, Path(names), labels) if names else {}
        self._known = {renamed.get(label, label) for label in known}
        if trial.novel is None:
            warnings.warn(f"{path} has only been pretrained, so it assigns known classes only.", stacklevel=2)
        elif trial.joint is None:
            warnings.warn(f"{path} cannot tell known from novel, so it assigns clusters only.", stacklevel=2)
            labels = labels[len(known) :]
        self.classes = [renamed.get(label, label) for label in labels]

    def __call__(
        self, inputs: ImageLike | Sequence[ImageLike], batch_size: int = BATCH_SIZE, show_progress: bool = False
    ) -> list[dict[str, Any]]:
        """Classify an image or a list of them: paths of files or folders, PIL images, or arrays in RGB order.

        Returns:
            One dict per image: `pred_class` (a name), `pred_label` (its index in `classes`), `pred_score`
            (0 to 1, for ranking), `pred_scores` (one per class), `is_new` and `path` (None unless it is a file).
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
        for batch in read_batches(self._framing, images, batch_size, "Classifying" if show_progress else None):
            squares = [square for square in batch if isinstance(square, np.ndarray)]
            scores = iter(_probabilities(self._predict(squares)) if squares else ())
            for square, source in zip(batch, sources, strict=False):
                yield square if isinstance(square, UnreadableImage) else self._answer(source, next(scores))

    @torch.no_grad()
    def _predict(self, squares: list[np.ndarray]) -> Prediction:
        with using_device(self._device):
            return self._model.test_step(dict(images=torch.from_numpy(np.stack(squares))))[0]

    def _answer(self, source: ImageLike, scores: np.ndarray) -> dict[str, Any]:
        label = int(scores.argmax())
        name = self.classes[label]
        return {
            "pred_class": name,
            "pred_label": label,
            "pred_score": min(float(scores[[other == name for other in self.classes]].sum()), 1.0),  # merged classes
            "pred_scores": scores,
            "is_new": name not in self._known,
            "path": source if isinstance(source, str) else None,
        }


def predict(
    model: str | Path,
    images: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    names: str | Path | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> None:
    """Classify image files and folders into the CSV file `out`, which has the columns of assignments.csv.

    Unreadable images are passed over, and listed beside it in `<out>.skipped.csv`.
    """
    out = Path(out)
    skipped_file = out.with_name(f"{out.stem}.skipped.csv")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"The output {out} must be a file whose name ends in .csv.")
    files = list_images(images)
    for file in files:
        if not os.path.lexists(str(file)):
            raise UserError(f"There is no file or folder {file}. Check the path.")
    result.check_output(out.parent)
    with _sole_writer(out):
        _check_replaceable(out, result.COLUMNS, overwrite)
        _check_replaceable(skipped_file, result.SKIPPED_COLUMNS, overwrite=True)
        rows, skipped = [], []
        for answer in NCDInferencer(model, device, names=names)._answers(files, BATCH_SIZE, show_progress=True):
            if isinstance(answer, UnreadableImage):
                skipped.append((answer.source, answer.reason))
            else:
                rows.append(result.table_row(*(answer[key] for key in ("path", "pred_class", "is_new", "pred_score"))))
        if not rows:
            raise UserError(f"No image can be read ({': '.join(skipped[0])}). Check the files.")
        skipped_file.unlink(missing_ok=True)
        if skipped:
            write_table(skipped_file, result.SKIPPED_COLUMNS, skipped)
            warnings.warn(f"{len(skipped)} file(s) cannot be read; {skipped_file} says why.", stacklevel=2)
        write_table(out, result.COLUMNS, rows)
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
        ours = file.readline().strip() == ",".join(columns)
    if not ours or (path.name == result.ASSIGNMENTS and path.with_name(result.SUMMARY).exists()):
        raise UserError(f"{path} exists and was not written by `mmncd predict`. Move it, or choose another --out.")
    if not overwrite:
        raise UserError(f"{path} exists. Add --overwrite or choose another --out.")


def _find_model(path: Path) -> Path:
    if not path.is_dir():
        return path
    if (path / "final.pth").exists():
        return path / "final.pth"
    result.read_summary(path)
    return path / result.MODEL


def _probabilities(prediction: Prediction) -> np.ndarray:
    by_head = prediction.novel if prediction.joint is None else prediction.joint
    logits = prediction.known if by_head is None else by_head[prediction.head]
    assert logits is not None
    return logits.float().softmax(-1).cpu().numpy()
