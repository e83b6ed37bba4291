"""Parting a project's rows for training and testing, so that no photo has a near twin on another side."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mmncd.discovery.arrays import in_chunks, renumber, sample, squared_distances
from mmncd.discovery.bursts import TIGHTNESS, class_spread
from mmncd.discovery.sampling import reduce
from mmncd.embedding.keys import frame_key
from mmncd.project.features import Embedded
from mmncd.project.project import Project

SAMPLE = 2000  # rows that give the axes


def split_rows(project: Project, data: Embedded, rows: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Each row's side. The largest groups go first, each to where its classes are furthest short of their share."""
    groups, ids = _groups(project, data, rows), renumber(project.ids[rows])
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    wanted = np.outer(shares, np.bincount(ids)) / sum(shares)  # [side, class]
    placed, sides = np.zeros_like(wanted), np.empty(len(rows), int)
    for group in sorted(
        members, key=lambda group: (-len(group), min(project.batches.keys[row] for row in rows[group]))
    ):
        own = ids[group]
        # Sainte-Laguë's rule, by which a class of a few photos is parted fairly too.
        sides[group] = side = (wanted[:, own] / (placed[:, own] + len(group) / 2)).sum(1).argmax()
        np.add.at(placed[side], own, 1)
    return sides


def _groups(project: Project, data: Embedded, rows: np.ndarray) -> np.ndarray:
    """Copies, the boxes of one frame and the photos of a burst are linked, and a group is all that links join."""
    frames: dict[bytes, int] = {}
    links = [(place, frames.setdefault(frame_key(project.batches.keys[row]), place)) for place, row in enumerate(rows)]
    distinct = np.unique(project.batches.originals[rows], return_index=True)[1]
    if len(places := distinct[data.usable[rows[distinct]]]) > 1:
        _, centre, axes = reduce(data.features[rows[places[sample(len(places), SAMPLE, 0)]]])
        points = in_chunks(lambda chunk: (data.features[chunk] - centre) @ axes, rows[places])
        limit = TIGHTNESS * (class_spread(points, renumber(project.ids[rows[places]])) or 0)
        for start in range(1, len(points), 500):  # a link to the nearest earlier photo joins a burst of any length
            distances = squared_distances(points[start : start + 500], points[: start + 499])
            distances[:, start:][np.triu(np.ones_like(distances[:, start:], bool))] = np.inf
            near = np.flatnonzero(distances.min(1) < limit)
            links += zip(places[start + near], places[distances[near].argmin(1)], strict=True)
    graph = coo_array((np.ones(len(links)), np.transpose(links)), (len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]
