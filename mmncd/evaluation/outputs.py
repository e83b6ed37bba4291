"""What a model makes of each image, for figures and for `mmncd test --dump`."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from mmncd.data.datasets import keep_batch
from mmncd.data.splits import Task
from mmncd.errors import UserError
from mmncd.files.safe import write_whole
from mmncd.models import NCDModel
from mmncd.structures import SPLITS

Outputs = dict[str, np.ndarray]  # the first axis of each runs over images


@torch.no_grad()
def observe(model: NCDModel, dataset: Dataset, like: DataLoader) -> Outputs:
    """Each image's id, split, truth and features, and the chosen head's logits. One process sees all images."""
    loader = DataLoader(dataset, like.batch_size, num_workers=like.num_workers, collate_fn=keep_batch)
    parts = []
    for batch in tqdm(loader, "Reading the model's answers", leave=False, disable=None):
        features = model(**model.data_preprocessor(batch), mode="tensor")
        known, novel, joint, head = model.predict(features)
        part = {name: batch[name] for name in ("ids", "split", "truth")} | {"features": features[0], "known": known}
        part |= {name: logits[head] for name, logits in (("novel", novel), ("joint", joint)) if logits is not None}
        parts.append({name: values.cpu() for name, values in part.items() if values is not None})
    return {name: torch.cat([part[name] for part in parts]).numpy() for name in parts[0]}


def require_dump_file(path: Path) -> None:
    if path.suffix != ".npz":
        raise UserError(f"--dump takes a file whose name ends in .npz, but got {path}.")
    if path.exists() and not (zipfile.is_zipfile(path) and "known_classes.npy" in _members(path)):
        raise UserError(f"{path} was not written by mmncd, so it is left alone. Give --dump another file.")


def _members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def write_dump(path: Path, seen: Outputs, task: Task) -> None:
    """Save what `observe` saw of all `SPLITS`, under keys such as novel_test/features."""
    arrays = {"known_classes": np.array(task.known_classes), "novel_classes": np.array(task.novel_classes)}
    paths = np.array([path for split in SPLITS for path in _paths(task, split)], str)
    once = np.unique(seen["ids"], return_index=True)[1]  # an unreadable image gives way to a second of its neighbour
    for number, split in enumerate(SPLITS):
        rows = once[seen["split"][once] == number]
        columns = {name: seen[name][rows] for name in ("features", "truth")} | {"paths": paths[seen["ids"][rows]]}
        logits = {name: seen[name][rows] for name in ("known", "novel", "joint") if name in seen}
        columns |= {f"{name}_logits": values for name, values in logits.items()}
        # Task-aware, as far as the model has the heads for it. Clusters are numbered after the known classes.
        if task.generalised and split == "unlabelled_train" and "joint" in logits:
            columns["predictions"] = logits["joint"].argmax(-1)
        elif "novel" not in logits or (split in ("known_test", "labelled_train") and "known" in logits):
            columns["predictions"] = logits["known"].argmax(-1)
        else:
            columns["predictions"] = len(task.known_classes) + logits["novel"].argmax(-1)
        arrays |= {f"{split}/{name}": values for name, values in columns.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_whole(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def _paths(task: Task, split: str) -> Sequence[str]:
    """An image that is no file of its own is named by its place in the source, as in train/17."""
    if items := task.items(split):
        return list(map(str, items))
    return [f"{split.partition('_')[2]}/{row}" for row in task.origins[split].astype(int)]


def shares_of_pile(model: NCDModel, dataset: Dataset, like: DataLoader, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the readable images, and their probabilities [image, class]. A disjoint pile gets no known class."""
    seen = observe(model.eval(), dataset, like)
    ids, once = np.unique(seen["ids"], return_index=True)
    shares = torch.from_numpy(seen["joint" if task.generalised else "novel"][once]).float().softmax(-1).numpy()
    return ids, shares if task.generalised else np.pad(shares, ((0, 0), (len(task.known_classes), 0)))
