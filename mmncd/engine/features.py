"""A model's features of all training images at once."""

import logging
from typing import Any

import torch
from mmengine import dist
from mmengine.registry import DefaultScope
from torch import Tensor
from torch.utils.data import DataLoader

from mmncd.data.datasets import TrainingImages, keep_batch
from mmncd.data.splits import load_task
from mmncd.devices import current_device
from mmncd.engine.processes import on_first
from mmncd.errors import UserError
from mmncd.models import NCDModel
from mmncd.ops.randomness import drawing_aside
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED

logger = logging.getLogger(__name__)


@torch.no_grad()
def training_features(
    model: NCDModel, dataset: Any, batch_size: int | None, workers: int, augmented: bool = False
) -> tuple[Tensor, Tensor]:
    """[image, width] and the labels, by image id. It is of the plain view, or of one `augmented` one.

    The processes share the work, and each gets the whole.
    """
    labels = dataset.columns["labels"].to(device := model.epoch.device)
    if (images := int((labels == UNLABELLED).sum())) < model.num_novel:
        raise UserError(f"{images} images cannot fill {model.num_novel} clusters. Raise data.limit, or add images.")
    rank, world_size = dist.get_dist_info()
    rows = torch.arange(len(dataset)).tensor_split(world_size)[rank].tolist()
    model.eval()
    mine = [
        model.encode([model.data_preprocessor(batch, augmented)["inputs"].views[0][:1]])[0].cpu()
        for batch in DataLoader(dataset, batch_size, sampler=rows, num_workers=workers, collate_fn=keep_batch)
    ]
    return torch.cat([part for parts in dist.all_gather_object(mine) for part in parts]).to(device), labels


def plain_features(model: NCDModel, loader_cfg: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """The same, for the data of an evaluation loader's config, and with its batches and workers."""
    dataset = TrainingImages(loader_cfg["dataset"]["data"])
    return training_features(model, dataset, loader_cfg.get("batch_size", 1), loader_cfg.get("num_workers", 0))


def estimate_num_novel(runner_cfg: dict[str, Any]) -> int:
    """By `ClassDiscoverer`, on the features that the last stage starts from."""
    from mmncd.discovery.estimator import ClassDiscoverer  # scikit-learn is slow to import

    seed, data = runner_cfg["randomness"]["seed"], runner_cfg["val_dataloader"]["dataset"]["data"]
    with DefaultScope.overwrite_default_scope("mmncd"), drawing_aside(seed):
        model = MODELS.build(runner_cfg["model"] | {"num_novel": 2})
    model.load_starting_weights()
    features, labels = plain_features(model.to(current_device()), runner_cfg["val_dataloader"])

    def estimate() -> int:
        estimator = ClassDiscoverer(all_new=not load_task(data).generalised, random_state=seed)
        found = estimator.fit(features.cpu().numpy(), labels.cpu().numpy())
        logger.info(
            "The estimated number of novel classes is %d (likely %d to %d).", found.num_new_, *found.num_new_range_
        )
        if found.num_new_ < 2:
            logger.warning("Discovery needs two clusters or more, so it takes two.")
        return max(found.num_new_, 2)

    return on_first(estimate)
