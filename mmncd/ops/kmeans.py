"""Semi-supervised k-means (Vaze et al., CVPR 2022), in which labelled points stay in the cluster of their class."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

TOLERANCE = 1e-4  # of the squared sum of the distances that the centres move


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    """[point, width] and [other, width] -> [point, other]."""
    return (points.square().sum(-1, keepdim=True) + others.square().sum(-1) - 2 * points @ others.T).clamp(min=0)


def cluster_means(points: Tensor, clusters: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """[cluster, width], and each cluster's size."""
    sizes = clusters.bincount(minlength=count)
    return points.new_zeros(count, points.shape[1]).index_add_(0, clusters, points) / sizes.clamp(min=1)[:, None], sizes


def semi_supervised_kmeans(
    points: Tensor, labels: Tensor, count: int, starts: int, iterations: int, balanced: bool = False
) -> tuple[Tensor, Tensor]:
    """The centres and each point's cluster, from the iterate with the least inertia. A negative label is none.

    With `balanced`, as SelEx has it, as many iterations come first that cap the clusters' sizes.
    """
    iterates = (each for _ in range(starts) for each in _iterates(points, labels, count, iterations, balanced))
    return min(iterates, key=lambda iterate: iterate[0])[1:]


def _iterates(
    points: Tensor, labels: Tensor, count: int, iterations: int, balanced: bool
) -> Iterator[tuple[float, Tensor, Tensor]]:
    """The inertia, the centres and the clusters after each iteration of one start."""
    centres, is_free = _seeded(points, labels, count)
    for rounds in range(iterations if balanced else 0):  # the cap tightens, and the labelled centres stay
        distances, clusters, inertia = _assign(points, centres, labels)
        for _ in range(rounds):
            clusters = _without_surplus(distances, clusters, labels >= 0)
        centres = torch.where(is_free[:, None], _means_or_farthest(points, clusters, distances, labels), centres)
        yield inertia, centres, clusters
    for _ in range(iterations):
        distances, clusters, inertia = _assign(points, centres, labels)
        previous, centres = centres, _means_or_farthest(points, clusters, distances, labels)
        yield inertia, centres, clusters
        if (centres - previous).norm(dim=1).sum() ** 2 < TOLERANCE:
            return


def _assign(points: Tensor, centres: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, float]:
    """The squared distances [point, centre], each point's cluster, and the inertia."""
    distances = squared_distances(points, centres)
    clusters = torch.where(labels >= 0, labels, distances.argmin(1))
    return distances, clusters, float(distances.gather(1, clusters[:, None]).sum())


def _seeded(points: Tensor, labels: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each labelled class's mean, and k-means++ among the unlabelled points for the other centres, which are free."""
    centres, sizes = cluster_means(points[labels >= 0], labels[labels >= 0], count)
    pool = points[labels < 0]
    nearest = squared_distances(pool, centres).masked_fill(sizes == 0, 1e9).amin(1)
    for number in (sizes == 0).nonzero()[:, 0].tolist():
        centres[number] = pool[int(torch.multinomial(nearest.cpu() + 1e-12, 1))]
        nearest = nearest.minimum(squared_distances(pool, centres[number, None])[:, 0])
    return centres, sizes == 0


def _means_or_farthest(points: Tensor, clusters: Tensor, distances: Tensor, labels: Tensor) -> Tensor:
    """An empty cluster starts again from the unlabelled point that lies farthest from its centre."""
    means, sizes = cluster_means(points, clusters, distances.shape[1])
    if empty := int((sizes == 0).sum()):
        farthest = distances.amin(1).masked_fill(labels >= 0, -1).argsort(descending=True)
        means[sizes == 0] = points[farthest[torch.arange(empty) % len(points)]]
    return means


def _without_surplus(distances: Tensor, clusters: Tensor, labelled: Tensor) -> Tensor:
    """An overfull cluster keeps its labelled and its nearest points. The rest go to the nearest cluster with room."""
    count = distances.shape[1]
    capacity, sizes = math.ceil(len(clusters) / count), clusters.bincount(minlength=count)
    order = distances.gather(1, clusters[:, None])[:, 0].masked_fill(labelled, -1).argsort(stable=True)
    order = order[clusters[order].argsort(stable=True)]
    ranks = order.argsort() - torch.searchsorted(clusters[order], clusters)  # within the cluster
    with_room = distances.masked_fill(sizes >= capacity, torch.inf).argmin(1)
    return torch.where((ranks >= capacity) & ~labelled, with_room, clusters)
