"""SelEx (Rastegar et al., ECCV 2024), as its authors corrected it: GCD with pseudo-labels at several levels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmncd.methods.gcd import GCD
from mmncd.models.centres import kmeans_centres
from mmncd.ops.contrast import LABELLED_TEMPERATURE, by_view, group_contrast, log_softmax_among, same_group
from mmncd.ops.kmeans import cluster_means, semi_supervised_kmeans, squared_distances
from mmncd.registry import MODELS
from mmncd.structures import Batch

ITERATIONS = 10  # of each of the two phases of balanced k-means


@MODELS.register_module()
class SelEx(GCD):
    """L = (1 − λ)·L_USE + λ·L_SSE: unsupervised and supervised self-expertise, on distances between projections.

    Before each epoch, level 0 clusters all training images into the classes. Each further level has half the groups.

    Args:
        smoothing: α, the share of L_USE's target that goes to other images.
        temperature: Of L_USE.
        level_epochs: Level k takes part from k times this many epochs.
        balanced: Whether k-means leans towards equal sizes. Turn it off for long-tailed data.
        starts: How often k-means is run each time the model is scored. The other arguments are GCD's.
    """

    refreshes_augmented = True
    hierarchy: Tensor

    def __init__(
        self,
        smoothing: float = 0.75,
        temperature: float = 0.25,
        level_epochs: int = 10,
        balanced: bool = True,
        starts: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(starts=starts, **kwargs)
        self.smoothing, self.temperature = smoothing, temperature
        self.level_epochs, self.balanced = level_epochs, balanced
        halvings = range(self.num_known.bit_length())
        self.group_counts = [(self.num_known >> level) + max(self.num_novel >> level, 1) for level in halvings]
        # [2, level, image id]: the image's group, and ρ, the distance from that group's centre to the next.
        self.register_buffer("hierarchy", torch.zeros(2, len(self.group_counts), 0), persistent=False)

    def objective(self, features: Tensor, projections: Tensor, batch: Batch) -> dict[str, Tensor]:
        groups, radii = self.hierarchy[..., batch.ids]
        levels = torch.arange(len(groups), device=groups.device)
        weights = (self.epoch >= self.level_epochs * levels) * 0.5 ** levels.to(groups.dtype)
        distances = _distances(projections)

        # Level k sees the first 1/2^(k+1) of the projection, which is not scaled again.
        supervised = group_contrast(-distances / LABELLED_TEMPERATURE, batch.labels)
        for level, level_groups in enumerate(groups):
            partial = _distances(projections[:, : projections.shape[1] >> (level + 1)])
            supervised = supervised + weights[level] / 2 * group_contrast(-partial / LABELLED_TEMPERATURE, level_groups)

        images = by_view(torch.arange(len(batch.ids), device=groups.device), distances)
        spread = _spread(features.detach(), by_view(radii, distances), weights)
        targets = (1 - self.smoothing) * same_group(images) + self.smoothing * spread
        log_p = log_softmax_among(-distances / self.temperature) * ~torch.eye(len(images), device=images.device).bool()
        weight = self.supervised_weight
        return {"loss_use": (1 - weight) * -(targets * log_p).sum(1).mean(), "loss_sse": weight * supervised / 2}

    @property
    def stale(self) -> bool:
        return True

    def refresh(self, features: Tensor, labels: Tensor) -> None:
        points = F.normalize(features)
        centres, finest = semi_supervised_kmeans(points, labels, len(self.centres), 1, ITERATIONS, self.balanced)
        levels = []
        for count in self.group_counts:
            groups = finest
            if count < len(centres):
                groups = squared_distances(centres, kmeans_centres(centres, count)).argmin(1)[finest]
            means, sizes = cluster_means(points, groups, count)
            gaps = squared_distances(means, means).sqrt().fill_diagonal_(2).masked_fill(sizes == 0, 2)
            levels.append(torch.stack([groups, gaps.amin(1)[groups]]))
        if self.hierarchy.shape[-1] != len(points):
            self.hierarchy = points.new_empty(2, len(levels), len(points))
        self.hierarchy.copy_(torch.stack(levels, dim=1))  # in place, so that a CUDA graph sees it change

    def conclude(self, features: Tensor, labels: Tensor) -> None:
        points, count = F.normalize(features), len(self.centres)
        self.centres.copy_(semi_supervised_kmeans(points, labels, count, self.starts, ITERATIONS, self.balanced)[0])

    # The table is saved this way since a freshly built model cannot know its length.
    def get_extra_state(self) -> Tensor:
        return self.hierarchy

    def set_extra_state(self, hierarchy: Tensor) -> None:
        self.hierarchy = hierarchy.to(self.hierarchy.device, copy=True)


def _distances(rows: Tensor) -> Tensor:
    """Not squared. The root has no finite gradient at 0, where the diagonal lies."""
    return squared_distances(rows, rows).clamp(min=1e-12).sqrt()


def _spread(features: Tensor, radii: Tensor, weights: Tensor) -> Tensor:
    """A_ij ∝ Σ_k 2^−k·[‖z_i − z_j‖ > ρ_j of level k]. As in the original, z is raw, though the centres are not."""
    apart = (weights[:, None, None] * (_distances(features) > radii[:, None])).sum(0)
    apart = (apart - apart.min()) / (apart.max() - apart.min() + 1e-7)
    return apart / apart.sum(1).clamp(min=1e-12)  # column j by the sum of row j
