"""The map: similar photos near each other."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

MAX_DOTS = 2000


def lay_out(features: np.ndarray) -> np.ndarray:
    """Place similar photos near each other: [N, D] -> [N, 2], from 0 to 1."""
    count, width = features.shape
    # A little noise parts exact copies, which t-SNE would divide by zero on.
    features = features + np.random.default_rng(0).normal(0, 1e-4, features.shape)
    if count < 5:
        places = np.array([[0, 0], [1, 1], [0, 1], [1, 0]], float)[:count]
    else:
        reduced = PCA(min(32, count, width), random_state=0).fit_transform(features)
        places = TSNE(perplexity=min(25, count / 3), max_iter=350, angle=0.8, random_state=0).fit_transform(reduced)
    return _to_unit_square(_part(_to_unit_square(places), gap=min(0.02, 0.5 / count**0.5)))


def _part(places: np.ndarray, gap: float) -> np.ndarray:
    """Push dots about `gap` apart. t-SNE heaps a clean class on one spot, where no photo could be pointed at."""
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
