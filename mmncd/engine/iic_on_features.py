"""`--method iic`: IIC on frozen features, from the heads, losses and labelling hook of the benchmarks."""

from math import ceil
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import numpy as np
import torch
from mmengine.dataset import DefaultSampler
from mmengine.model import BaseDataPreprocessor
from sklearn.cluster import KMeans
from torch import nn
from torch.utils.data import DataLoader

from mmncd.data.datasets import BatchedImages, keep_batch
from mmncd.discovery.arrays import class_sums, leading, nearest_neighbours, renumber, sample, unit
from mmncd.discovery.points import Points
from mmncd.engine.runner import DeviceRunner
from mmncd.methods import UNO
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch

NEIGHBOURS = 5
STEPS = 100
BATCH_SIZE = 256
NUM_HEADS = 10

MODELS.register_module("FeaturesAsGiven", module=nn.Identity)


@MODELS.register_module()
class NeighbourViews(BaseDataPreprocessor):
    """Frozen features cannot be augmented, so the second view of a point is one of its neighbours.

    The "images" that arrive are [batch, 1 + neighbour, width].
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.input_shapes = {"width": (width,)}

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Batch]:
        points, labels, ids = self.cast_data([data["images"], data["labels"], data["ids"]])
        drawn = torch.randint(1, points.shape[1], (len(points),), device=points.device)
        views = torch.stack([points[:, 0], points[torch.arange(len(points)), drawn]])
        return {"inputs": Batch([views], labels, ids)}


def by_iic(points: Points, classes: np.ndarray, seed: int) -> np.ndarray:
    """Train linear heads on the points with both sKLD terms, each from another start. The tightest one decides."""
    is_new = classes >= points.num_known
    novel, start = points.fitted[is_new], classes[is_new] - points.num_known
    known, labels, count = points.fitted[~points.pile], points.labels[~points.pile], int(start.max()) + 1
    if count in (1, len(novel)):  # there is nothing to choose
        return start
    model = UNO(
        backbone=dict(type="FeaturesAsGiven"),
        data_preprocessor=dict(type="NeighbourViews", width=novel.shape[1]),
        num_known=int(labels.max()) + 1,
        num_novel=count,
        head=dict(type="DualHead", num_heads=NUM_HEADS, overcluster=0, projector=None),
        losses=dict(inter=dict(type="InterClassSKLD"), intra=dict(type="IntraClassSKLD")),
    )
    reduced = unit(leading(novel, 2 * count)).astype(float)
    fresh = [KMeans(count, random_state=seed + head).fit_predict(reduced) for head in range(NUM_HEADS - 1)]
    prototypes = np.stack([class_sums(novel, cut, count) for cut in (start, *fresh)])
    model.head.known.weight.data.copy_(torch.from_numpy(unit(class_sums(known, labels))))
    model.head.novel.prototypes.weight.data.copy_(torch.from_numpy(unit(prototypes)))
    rows = sample(len(known), max(len(novel), BATCH_SIZE), seed)  # more would crowd the pile out of the batches
    dataset = BatchedImages(
        np.concatenate([_with_neighbours(known[rows]), _with_neighbours(novel)]),
        labels=np.concatenate([labels[rows], np.full(len(novel), UNLABELLED)]),
    )
    _train(model, dataset, seed)
    with torch.no_grad():
        prediction = model.cpu().eval().predict(torch.from_numpy(novel)[None])
    assert prediction.novel is not None
    cuts = map(renumber, prediction.novel.argmax(-1).numpy())
    return max(cuts, key=lambda cut: (cut.max(), np.linalg.norm(class_sums(novel, cut), axis=1).sum()))


def _with_neighbours(points: np.ndarray) -> np.ndarray:
    """[point, 1 + NEIGHBOURS, width]. Too few neighbours are repeated."""
    nearest = np.c_[np.arange(len(points)), nearest_neighbours(points, NEIGHBOURS)]
    return points[nearest[:, np.arange(1 + NEIGHBOURS) % nearest.shape[1]]]


def _train(model: UNO, dataset: BatchedImages, seed: int) -> None:
    batch_size = min(len(dataset), max(BATCH_SIZE, 8 * model.num_novel))
    sampler = DefaultSampler(dataset, seed=seed)
    loader = DataLoader(dataset, batch_size, sampler=sampler, collate_fn=keep_batch, drop_last=True)
    with TemporaryDirectory(ignore_cleanup_errors=True) as work_dir:
        DeviceRunner(
            model,
            work_dir,
            train_dataloader=loader,
            train_cfg=dict(type="FastTrainLoop", max_epochs=ceil(STEPS / len(loader)), compile=False, graph=False),
            optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.2, momentum=0.9)),
            custom_hooks=[dict(type="SinkhornHook")],
            default_hooks=dict(runtime_info=None, timer=None, logger=None, checkpoint=None),
            default_scope="mmncd",
            randomness=dict(seed=seed),
            log_level="ERROR",
            experiment_name=uuid4().hex,  # Runners of one name would share a logger
        ).train()
