"""A tree over points, whose nodes are candidates for groups."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from mmncd.discovery.arrays import UNLABELLED, squared_distances


class Tree:
    """Average linkage on squared distances. The points are the first nodes, and each merge is one more."""

    def __init__(self, points: np.ndarray) -> None:
        distances = squareform(squared_distances(points, points), checks=False)
        table = linkage(distances, "average") if len(points) > 1 else np.empty((0, 4))
        self.merges = table[:, :2].astype(int)
        self.heights = np.r_[np.zeros(len(points)), table[:, 2]]  # the mean distance between a node's two halves
        self.sizes = np.r_[np.ones(len(points)), table[:, 3]]

    def heights_above(self) -> np.ndarray:
        """The height at which each node is joined to another."""
        above = np.full(len(self.heights), np.inf)
        above[self.merges] = self.heights[len(self.merges) + 1 :, None]
        return above

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For every node, the sum of its points' `values`."""
        totals = np.concatenate([values, np.zeros_like(values[1:])])
        for node, (left, right) in enumerate(self.merges, len(values)):
            totals[node] = totals[left] + totals[right]
        return totals

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.totals(values) / self.sizes

    def best_groups(self, gains: np.ndarray) -> np.ndarray:
        """Choose the disjoint nodes with the greatest total gain. Return each point's node, or UNLABELLED."""
        num_points = len(self.merges) + 1
        best, groups = np.maximum(gains, 0), np.where(gains > 0, np.arange(len(gains)), UNLABELLED)
        for node, (left, right) in enumerate(self.merges, num_points):
            if best[left] + best[right] >= gains[node]:
                best[node], groups[node] = best[left] + best[right], UNLABELLED
        for node in reversed(range(num_points, len(gains))):
            if groups[node] != UNLABELLED:
                groups[self.merges[node - num_points]] = groups[node]
        return groups[:num_points]
