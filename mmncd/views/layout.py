"""The map: similar photos near each other."""

import numpy as np
from scipy.spatial import KDTree

from mmncd.discovery.arrays import leading, nearest_neighbours, renumber, sample_by_class
from mmncd.discovery.options import UNLABELLED
from mmncd.discovery.space import fit_space
from mmncd.project.features import embedded
from mmncd.project.project import Project
from mmncd.project.store import Store

MAX_DOTS = 2000
KNOWN_ROWS, AXES = 1000, 96  # from which the space is fitted
NEIGHBOURS, STRANGERS, STEPS = 10, 20, 200


def map_of(store: Store, project: Project) -> dict[int, list[float]]:
    """x and y for a sample of the pile's rows. They stay where they are until photos are added."""
    basis, start = f"{project.settings.fingerprint} {project.batches.edition}", project.batches.num_known
    if (kept := store.noted("map")) and kept["basis"] == basis:
        return dict(kept["places"])
    data = embedded(store, project)
    known, pile = np.split(np.flatnonzero(data.usable), [data.usable[:start].sum()])
    pile = np.random.default_rng(0).permutation(pile)
    # A week's batch may be small beside all the earlier ones, and it is the one that a person looks for.
    newest = pile[project.batches.numbers[pile] == len(project.batches.piles)][: MAX_DOTS // 4]
    if not len(dots := np.r_[newest, pile[~np.isin(pile, newest)]][:MAX_DOTS]):
        return {}
    labels = renumber(np.array(project.batches.known.labels, int)[known])
    seen = sample_by_class(labels, KNOWN_ROWS, seed=0)
    reduced = leading(data.features[np.r_[dots, known[seen]]], AXES)
    space = fit_space(reduced, np.r_[np.full(len(dots), UNLABELLED), renumber(labels[seen])])
    places = list(zip(dots.tolist(), lay_out(space(reduced[: len(dots)])).round(3).tolist(), strict=True))
    if data.usable.all():
        store.note("map", dict(basis=basis, places=places))
    return dict(places)


def lay_out(points: np.ndarray) -> np.ndarray:
    """Place similar points near each other: [N, D] -> [N, 2], from 0 to 1.

    Neighbours attract and random pairs repel, as in LargeVis (Tang et al., 2016). t-SNE takes ten times as long.
    """
    count, random = len(points), np.random.default_rng(0)
    if count < 5:
        return np.array([[0, 0], [1, 1], [0, 1], [1, 0]], float)[:count]
    neighbours = nearest_neighbours(points, NEIGHBOURS)
    start = leading(points, 2) + random.normal(0, 1e-3, (count, 2))  # the noise parts points that are equal
    places = (start @ [1, 1j] * 3 / start.std()).astype(np.complex64)
    for rate in np.linspace(0.3, 0, STEPS, dtype=np.float32):
        near, far = (
            places[:, None] - places[neighbours],
            places[:, None] - places[random.integers(count, size=(count, STRANGERS))],
        )
        pull, squares = near / (1 + np.abs(near) ** 2), np.abs(far) ** 2
        push = far / ((0.1 + squares) * (1 + squares))
        drawn = np.bincount(neighbours.ravel(), pull.real.ravel(), count)
        drawn = drawn + 1j * np.bincount(neighbours.ravel(), pull.imag.ravel(), count)
        places += rate * (drawn - pull.sum(1) + 3 * push.sum(1))
    return _to_unit_square(_part(_to_unit_square(np.c_[places.real, places.imag]), gap=min(0.02, 0.5 / count**0.5)))


def _part(places: np.ndarray, gap: float) -> np.ndarray:
    """Push dots about `gap` apart. A clean class is heaped on one spot, where no photo could be pointed at."""
    places = places + np.random.default_rng(0).normal(0, gap / 20, places.shape)
    for _ in range(60):
        first, second = KDTree(places).query_pairs(gap, output_type="ndarray").T
        apart = places[first] - places[second]
        push = apart * (gap / np.linalg.norm(apart, axis=1, keepdims=True) - 1) / 3
        moves = np.zeros_like(places)
        np.add.at(moves, first, push)
        np.add.at(moves, second, -push)
        places += moves.clip(-gap / 2, gap / 2)
    return places


def _to_unit_square(places: np.ndarray) -> np.ndarray:
    places = places.astype(float) - places.min(axis=0)
    return places / np.maximum(places.max(axis=0), 1e-9)
