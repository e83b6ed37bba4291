"""Data sets that serve whole batches: from memory on the device, or from disk through workers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from mmncd.data.decode import Skipped, decode, holds_paths
from mmncd.data.splits import load_task
from mmncd.devices import current_device
from mmncd.errors import UserError
from mmncd.registry import DATASETS, FUNCTIONS
from mmncd.structures import EVALUATED_SPLITS


@FUNCTIONS.register_module()
def keep_batch(batch: dict[str, Any]) -> dict[str, Any]:
    """The collate function: `__getitems__` has done the work."""
    return batch


class BatchedImages(Dataset):
    """A batch is a dict of `images`, their `ids`, and the same rows of each of `columns`.

    Arrays move to the device once. Paths are decoded to `canvas` pixels for each batch, which then also has `skipped`.
    """

    def __init__(self, images: np.ndarray, canvas: int = 0, **columns: np.ndarray) -> None:
        self.paths, self.canvas = images if holds_paths(images) else None, canvas
        self.device = current_device() if self.paths is None else torch.device("cpu")
        columns["ids"] = np.arange(len(images))
        if self.paths is None:
            columns["images"] = images
        self.columns = {name: torch.as_tensor(values, device=self.device) for name, values in columns.items()}
        self.metainfo: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.columns["ids"])

    def __getitems__(self, rows: Sequence[int]) -> dict[str, Any]:
        if self.paths is None:
            return self._gather(rows)
        skipped: Skipped = {}
        rows, images = zip(*(self._next_readable(self.paths, row, skipped) for row in rows), strict=True)
        return self._gather(rows) | {"images": torch.from_numpy(np.stack(images)), "skipped": skipped}

    def _gather(self, rows: Sequence[int]) -> dict[str, Any]:
        # From pinned memory the copy does not wait for the steps queued on the device. Only CUDA keeps the source
        # alive until such a copy is done.
        on_cuda = self.device.type == "cuda"
        chosen = torch.tensor(rows, pin_memory=on_cuda).to(self.device, non_blocking=on_cuda)
        return {name: values[chosen] for name, values in self.columns.items()}

    def _next_readable(self, paths: np.ndarray, start: int, skipped: Skipped) -> tuple[int, np.ndarray]:
        """An unreadable image gives way to its neighbour, so that the batch keeps its size."""
        for offset in range(len(paths)):
            row = (start + offset) % len(paths)
            if (image := decode(paths[row], self.canvas, skipped)) is not None:
                return row, image
        raise UserError("None of the images can be read. Check the files in data.root.")


@DATASETS.register_module()
class TrainingImages(BatchedImages):
    """The "labelled", "unlabelled" or "all" training images. Its `labels` hold no novel class."""

    def __init__(self, data: Mapping[str, Any], subset: str = "all") -> None:
        task = load_task(data)
        images, labels = task.training_images(subset)
        super().__init__(images, task.canvas, labels=labels)


@DATASETS.register_module()
class EvaluationImages(BatchedImages):
    """The three evaluated splits in one. `split` and `truth` go to the metric; the model gets neither."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        task = load_task(data)
        parts = [task.splits[name] for name in EVALUATED_SPLITS]
        super().__init__(
            np.concatenate([part.images for part in parts]),
            task.canvas,
            truth=np.concatenate([part.truth for part in parts]),
            split=np.repeat(np.arange(len(parts)), [len(part.truth) for part in parts]),
        )
        self.metainfo = {"known_classes": task.known_classes, "novel_classes": task.novel_classes}
