"""The choices of `--method`. Each cuts the novel images into `count` clusters, guided by the known classes."""

from collections.abc import Callable

import numpy as np

from mmncd.discovery.clustering import kmeans, partition
from mmncd.discovery.space import unit, whitening

Method = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]


def by_prototypes(known: np.ndarray, labels: np.ndarray, novel: np.ndarray, count: int) -> np.ndarray:
    return partition(unit(novel @ whitening(known, labels)), count)


def by_kmeans(known: np.ndarray, labels: np.ndarray, novel: np.ndarray, count: int) -> np.ndarray:
    return kmeans(unit((novel - novel.mean(0)) @ whitening(known, labels, shrinkage=1)), count, starts=10)


def by_iic(known: np.ndarray, labels: np.ndarray, novel: np.ndarray, count: int) -> np.ndarray:
    from mmncd.discovery.iic import cluster_by_iic  # only this method needs the Runner, which is slow to import

    return cluster_by_iic(known, labels, novel, count)


BY_NAME: dict[str, Method] = {"prototypes": by_prototypes, "iic": by_iic, "kmeans": by_kmeans}
