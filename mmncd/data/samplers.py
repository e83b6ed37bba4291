"""Batches with a share of unlabelled images, or of each class."""

from collections.abc import Iterator

import torch
from mmengine.dist import get_dist_info
from torch import Tensor
from torch.utils.data import Sampler

from mmncd.data.datasets import BatchedImages
from mmncd.errors import UserError
from mmncd.registry import DATA_SAMPLERS
from mmncd.structures import UNLABELLED


@DATA_SAMPLERS.register_module()
class MixedBatchSampler(Sampler[int]):
    """In every `batch_size` indices, `unlabelled_share` are of unlabelled images.

    An epoch is one pass over the labelled images. The unlabelled ones are shuffled again as often as needed.
    """

    def __init__(self, dataset: BatchedImages, batch_size: int, seed: int, unlabelled_share: float = 0.5) -> None:
        unlabelled = dataset.columns["labels"].cpu() == UNLABELLED
        self.groups = (~unlabelled).nonzero()[:, 0], unlabelled.nonzero()[:, 0]
        num_unlabelled = min(max(round(batch_size * unlabelled_share), 1), batch_size - 1)
        self.counts = batch_size - num_unlabelled, num_unlabelled
        self.rank, self.world_size = get_dist_info()
        self.num_batches = max(len(self.groups[0]) // (self.counts[0] * self.world_size), 1)
        self.unlabelled_share, self.seed, self.epoch = unlabelled_share, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.num_batches * sum(self.counts)

    def __iter__(self) -> Iterator[int]:
        generator = torch.Generator().manual_seed(self.seed + self.epoch)
        parts = [self._draw(rows, count, generator) for rows, count in zip(self.groups, self.counts, strict=True)]
        return iter(torch.cat(parts, dim=1).flatten().tolist())

    def _draw(self, rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """This process's [batch, count] of `rows`."""
        needed = self.num_batches * self.world_size * count
        order = torch.cat([torch.randperm(len(rows), generator=generator) for _ in range(0, needed, len(rows))])
        return rows[order[:needed]].view(self.num_batches, self.world_size, count)[:, self.rank]


@DATA_SAMPLERS.register_module()
class LabelWeightedSampler(Sampler[int]):
    """GCD's: as many draws, with replacement, as there are images. A labelled image weighs 1.

    Args:
        against: An unlabelled image weighs the number of labelled images over that of the "unlabelled" ones, which
            makes a batch half labelled on average, or over that of "all", as in SelEx.
    """

    def __init__(self, dataset: BatchedImages, seed: int, against: str = "unlabelled") -> None:
        unlabelled = dataset.columns["labels"].cpu() == UNLABELLED
        counts = {"unlabelled": int(unlabelled.sum()), "all": len(unlabelled)}
        if against not in counts or unlabelled.all():
            raise UserError('LabelWeightedSampler needs labelled images, and against="unlabelled" or "all".')
        self.weights = torch.where(unlabelled, (~unlabelled).sum() / counts[against], 1)
        self.rank, self.world_size = get_dist_info()
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.weights) // self.world_size

    def __iter__(self) -> Iterator[int]:
        generator = torch.Generator().manual_seed((self.seed * 100_003 + self.epoch) * self.world_size + self.rank)
        return iter(torch.multinomial(self.weights, len(self), replacement=True, generator=generator).tolist())


@DATA_SAMPLERS.register_module()
class ClassBalancedSampler(Sampler[int]):
    """Every `batch_size` indices are spread evenly over `num_classes` random classes, so that many pairs share one.

    Images are drawn with replacement, and an epoch has as many as the data set.
    """

    def __init__(self, dataset: BatchedImages, batch_size: int, seed: int, num_classes: int = 20) -> None:
        labels = dataset.columns["labels"].cpu()
        self.by_class, self.sizes = labels.argsort(stable=True), labels.unique(return_counts=True)[1]
        self.slots = torch.arange(batch_size) % min(num_classes, len(self.sizes))
        self.rank, self.world_size = get_dist_info()
        self.num_batches = max(len(labels) // (batch_size * self.world_size), 1)
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.num_batches * len(self.slots)

    def __iter__(self) -> Iterator[int]:
        generator = torch.Generator().manual_seed((self.seed + self.epoch) * self.world_size + self.rank)
        classes = torch.rand(self.num_batches, len(self.sizes), generator=generator).argsort(1)[:, self.slots]
        within = torch.randint(2**62, classes.shape, generator=generator) % self.sizes[classes]
        return iter(self.by_class[(self.sizes.cumsum(0) - self.sizes)[classes] + within].flatten().tolist())
