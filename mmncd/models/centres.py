"""Cluster centres, found by k-means."""

import torch
from torch import Tensor, nn


class Centres(nn.Module):
    """Squared distances to `count` centres: [..., width] -> [..., centre]."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(count, width))

    def forward(self, points: Tensor) -> Tensor:
        return (points[..., None, :] - self.weight).square().sum(-1)

    @torch.no_grad()
    def fit(self, points: Tensor) -> None:
        self.weight.copy_(kmeans_centres(points, len(self.weight)))


def kmeans_centres(points: Tensor, count: int) -> Tensor:
    """The best of 20 runs of k-means++, which draw from NumPy's seeded generator."""
    from sklearn.cluster import KMeans  # slow to import

    return points.new_tensor(KMeans(count, n_init=20).fit(points.cpu().numpy()).cluster_centers_)
