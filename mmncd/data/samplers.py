"""Batches with a fixed share of unlabelled images."""

from collections.abc import Iterator

import torch
from mmengine.dist import get_dist_info
from torch import Tensor
from torch.utils.data import Sampler

from mmncd.data.datasets import BatchedImages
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
