"""Data sets that serve whole batches: from memory on the device, or from disk through workers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from mmncd.data.decode import Skipped, holds_paths, image_at
from mmncd.data.pipelines import Pipeline
from mmncd.data.splits import load_task
from mmncd.devices import current_device
from mmncd.errors import UserError
from mmncd.files.images import Framing, UnreadableImage, read_image
from mmncd.ops.randomness import drawing_aside
from mmncd.registry import DATASETS, FUNCTIONS
from mmncd.structures import EVALUATED_SPLITS, SPLITS


@FUNCTIONS.register_module()
def keep_batch(batch: dict[str, Any]) -> dict[str, Any]:
    """The collate function: `__getitems__` has done the work."""
    return batch


class BatchedImages(Dataset):
    """A batch is a dict of `images`, their `ids`, and the same rows of each of `columns`.

    Arrays move to the device once, unless workers are to `read` from them. Paths are decoded by `framing` for
    each batch, which then also has `skipped`.
    """

    def __init__(
        self, images: np.ndarray, framing: Framing | None = None, read: bool = False, **columns: np.ndarray
    ) -> None:
        self.paths, self.framing = images if holds_paths(images) else None, framing or Framing(images.shape[-1])
        self.reads = read or self.paths is not None
        self.device = torch.device("cpu") if self.reads else current_device()
        columns["ids"] = np.arange(len(images))
        if self.paths is None:
            columns["images"] = images
        self.columns = {name: torch.as_tensor(values, device=self.device) for name, values in columns.items()}
        self.metainfo: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.columns["ids"])

    def __getitems__(self, rows: Sequence[int]) -> dict[str, Any]:
        if not self.reads:
            return self._gather(rows)
        skipped: Skipped = {}
        rows, samples = zip(*(self._next_readable(row, skipped) for row in rows), strict=True)
        stacked = {name: torch.from_numpy(np.stack([sample[name] for sample in samples])) for name in samples[0]}
        return self._gather(rows) | stacked | {"skipped": skipped}

    def _read(self, row: int) -> dict[str, np.ndarray]:
        assert self.paths is not None
        return {"images": self.framing(image_at(self.paths[row]))}

    def _gather(self, rows: Sequence[int]) -> dict[str, Any]:
        # From pinned memory the copy does not wait for the steps queued on the device. Only CUDA keeps the source
        # alive until such a copy is done.
        on_cuda = self.device.type == "cuda"
        chosen = torch.tensor(rows, pin_memory=on_cuda).to(self.device, non_blocking=on_cuda)
        return {name: values[chosen] for name, values in self.columns.items()}

    def _next_readable(self, start: int, skipped: Skipped) -> tuple[int, dict[str, np.ndarray]]:
        """An unreadable image gives way to its neighbour, so that the batch keeps its size."""
        for offset in range(len(self)):
            row = (start + offset) % len(self)
            try:
                return row, self._read(row)
            except UnreadableImage as error:
                skipped[error.source] = error.reason
        raise UserError("None of the images can be read. Check the files in data.root.")


@DATASETS.register_module()
class TrainingImages(BatchedImages):
    """The "labelled", "unlabelled" or "all" training images. Its `labels` hold no novel class.

    Args:
        pipelines: The arguments of each `Pipeline` by its view's name, under which a batch has what it gives.
    """

    def __init__(
        self, data: Mapping[str, Any], subset: str = "all", pipelines: Mapping[str, Any] | None = None
    ) -> None:
        task = load_task(data)
        images, labels = task.training_images(subset)
        super().__init__(images, task.framing, bool(pipelines), labels=labels)
        self.pipelines = {name: Pipeline(**cfg) for name, cfg in (pipelines or {}).items()}
        if pipelines:
            origins = task.training_origins(subset)
            self.originals = images if origins.dtype.kind == "i" else origins
            # The loop sets it for each epoch. It is shared, so that workers which outlive an epoch see it change.
            self.seed = torch.zeros((), dtype=torch.int64).share_memory_()

    def reseed(self, seed: int) -> None:
        if self.pipelines:
            self.seed.fill_(seed)

    def __getitems__(self, rows: Sequence[int]) -> dict[str, Any]:
        if not self.pipelines:
            return super().__getitems__(rows)
        with drawing_aside(int(self.seed), *rows):  # the same draws in whichever worker, and with none
            return super().__getitems__(rows)

    def _read(self, row: int) -> dict[str, np.ndarray]:
        if not self.pipelines:
            return super()._read(row)
        whole = read_image(image_at(self.originals[row]), reading=self.framing.reading)
        square = {} if self.paths is None else {"images": self.framing.square(whole)}
        return square | {f"view/{name}": pipeline(whole) for name, pipeline in self.pipelines.items()}


@DATASETS.register_module()
class EvaluationImages(BatchedImages):
    """The `splits` in one, by default the evaluated three. `split` and `truth` go to the metric, not to the model."""

    def __init__(self, data: Mapping[str, Any], splits: Sequence[str] = EVALUATED_SPLITS) -> None:
        task = load_task(data)
        parts = [task.splits[name] for name in splits]
        super().__init__(
            np.concatenate([part.images for part in parts]),
            task.framing,
            truth=np.concatenate([part.truth for part in parts]),
            split=np.repeat([SPLITS.index(name) for name in splits], [len(part.truth) for part in parts]),
        )
        self.metainfo = {"known_classes": task.known_classes, "novel_classes": task.novel_classes}
        self.metainfo |= {flag: True for flag in ("generalised", "uneven") if getattr(task, flag)}
