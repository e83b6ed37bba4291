"""Estimating how many classes a set of points holds: the cut of a tree that best keeps neighbours together."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from mmncd.discovery.arrays import leading, nearest_neighbours, renumber, squared_distances, unit
from mmncd.discovery.clustering import balance, refine, unevenness, well_apart

MAX_ESTIMATE = 200  # past this, a sample of 2,500 points holds about ten of each class, too few to count by
COUNTS = np.unique(np.geomspace(1, MAX_ESTIMATE, 60).round().astype(int))  # each up to 15, and then a tenth apart
NEIGHBOURS = 10, 200  # the fewest and the most that a point is asked about
# A cut's score is the share of links that it keeps, which alone would favour one cluster. These push against that.
CHANCE_WEIGHT = 0.25  # on the share that it would keep by chance, as in modularity
COUNT_WEIGHT = 0.05  # on the log of the count, since chance hardly changes among many classes
EVEN_WEIGHT = 0.04  # added to that where the sizes come out equal, which a wrong count seldom does
ISLAND_LINKS = 4  # the neighbours of each member that an island must hold
TIE = 0.02  # counts that score within this of the best make the range
EVEN_SHARPNESS = 100  # sizes count as equal while their KL divergence from equal ones is well under 1 / this


class Count(NamedTuple):
    clusters: np.ndarray
    low: int
    high: int


def estimate_count(points: np.ndarray) -> Count:
    """The best clusters of unit-length `points`, and the range of counts that are nearly as good."""
    if len(points) < 4:
        return Count(np.zeros(len(points), int), 1, len(points))
    tree, graph = _ward_tree(points), _Graph(points)
    cuts: list[np.ndarray] = []
    scores: list[float] = []
    for count in COUNTS[len(points) >= 2 * COUNTS]:
        if cuts and count > 8 + 1.5 * cuts[np.argmax(scores)].max():  # far past the peak
            break
        cuts.append(refine(points, renumber(fcluster(tree, count, "maxclust")), steps=4))
        scores.append(graph.score(cuts[-1]))
    peak = cuts[np.argmax(scores)].max()
    for cut in [cut for cut in cuts if cut.max() > 0 and abs(cut.max() - peak) <= 6 + peak / 5]:
        cuts.append(refine(points, balance(points, cut), steps=4))
        scores.append(graph.score(cuts[-1]))
    best = _with_islands(points, cuts[np.argmax(scores)], graph.islands())
    tied = [best, *(cut for cut, score in zip(cuts, scores, strict=True) if score >= max(scores) - TIE)]
    counts = [int(cut.max()) + 1 for cut in tied]
    return Count(best, min(counts), max(counts))


def _with_islands(points: np.ndarray, clusters: np.ndarray, islands: list[np.ndarray]) -> np.ndarray:
    """Free the islands that lie well apart from the rest of their cluster.

    Ward's rule would halve a large class long before it freed a small one, and two may add up to an even size.
    """
    clusters = clusters.copy()
    for island in sorted(islands, key=len):
        rows = np.flatnonzero(clusters == clusters[island[0]])
        sides = np.isin(rows, island).astype(int)
        if len(island) == sides.sum() <= len(rows) - ISLAND_LINKS and well_apart(points[rows], sides).all():
            clusters[island] = clusters.max() + 1
    return clusters


def _ward_tree(points: np.ndarray) -> np.ndarray:
    """Ward's tree, after two steps against noise: keep the leading axes, and move each point towards its neighbours."""
    reduced = unit(leading(points, max(30, len(points) // 25)))
    smoothed = unit(reduced + reduced[nearest_neighbours(reduced, np.clip(len(points) // 6, 1, 5))].mean(1))
    return linkage(squareform(np.sqrt(squared_distances(smoothed, smoothed)), checks=False), "ward")


class _Graph:
    """Links between mutual neighbours."""

    def __init__(self, points: np.ndarray) -> None:
        self.neighbours = nearest_neighbours(points, NEIGHBOURS[1])
        count, depth = self.neighbours.shape
        rows, ranks = np.arange(count)[:, None], np.full((count, count), depth, np.uint8)
        ranks[rows, self.neighbours] = np.arange(depth)
        self.ranks_back = ranks[self.neighbours, rows]  # a point's rank among each neighbour's neighbours

    def islands(self) -> list[np.ndarray]:
        """Groups whose members all have their nearest neighbours within the group."""
        nearest, count = self.neighbours[:, :ISLAND_LINKS], len(self.neighbours)
        starts = np.arange(count).repeat(nearest.shape[1])
        links = csr_array((np.ones(len(starts)), (starts, nearest.ravel())), (count, count))
        groups = connected_components(links, connection="strong")[1]
        closed = np.setdiff1d(groups, groups[(groups[nearest] != groups[:, None]).any(1)])
        return [np.flatnonzero(groups == group) for group in closed]

    def score(self, clusters: np.ndarray) -> float:
        """A point reaches half as many neighbours as its cluster has, so classes of any size are judged alike."""
        sizes, fewest = np.bincount(clusters), min(NEIGHBOURS[0], len(clusters) // 4)
        reach = np.clip(sizes // 2, fewest, self.neighbours.shape[1])[clusters]
        neighbours, ranks_back = self.neighbours[:, : reach.max()], self.ranks_back[:, : reach.max()]
        links = (np.arange(reach.max()) < reach[:, None]) & (ranks_back < reach[neighbours])
        kept = links & (clusters[neighbours] == clusters[:, None])
        share = (kept.sum(1) / reach).sum() / max((links.sum(1) / reach).sum(), 1 / reach.max())
        by_chance, evenness = np.square(sizes / len(clusters)).sum(), np.exp(-EVEN_SHARPNESS * unevenness(clusters))
        return share - CHANCE_WEIGHT * by_chance + (COUNT_WEIGHT + EVEN_WEIGHT * evenness) * np.log(len(sizes))
