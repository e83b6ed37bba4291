"""Time `ClassDiscoverer.fit`, and trace its memory, on piles of any size that are made from a folder of classes.

Rows beyond the folder's images are blends of two images of a class, with noise. Half of the classes have half of their
rows labelled. With --rare, 50 images of that folder's first class are hidden in the pile.

    python tools/benchmark_fit.py FOLDER --rows 5000 50000
"""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
from benchmark_discover import embed

from mmncd import ClassDiscoverer


def enlarge(features: np.ndarray, truth: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`truth` is sorted."""
    random = np.random.default_rng(0)
    first = np.resize(random.permutation(len(truth)), count)
    second = random.integers(truth.searchsorted(truth[first]), truth.searchsorted(truth[first], "right"))
    rows, noise = features[first], features.std(0) / 2
    for row in range(len(truth), count):
        rows[row] = (rows[row] + features[second[row]]) / 2 + noise * random.standard_normal(len(noise))
    return rows, truth[first]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds one folder per class")
    parser.add_argument("--rows", nargs="+", type=int, default=[5000, 50_000])
    parser.add_argument("--rare", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    data = embed(args.folder, None, None)
    print("| Rows | Seconds | MB beyond the features | New classes | Rare images in a class of their own |")
    print("|---|---|---|---|---|")
    for count in args.rows:
        features, truth = enlarge(*data, count)
        labels = np.where((truth % 2 == 0) & (np.arange(count) % 2 == 0), truth, -1)
        if args.rare:
            rare, kinds = embed(args.rare, None, None)
            features[:50], labels[:50] = enlarge(rare[kinds == 0], kinds[kinds == 0], 50)[0], -1
        start = time.perf_counter()
        found = ClassDiscoverer().fit(features, labels)
        seconds = time.perf_counter() - start
        tracemalloc.start()  # it slows the fit, so it gets one of its own
        found.fit(features, labels)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        apart = np.sum(~np.isin(found.labels_[:50], found.labels_[50:])) if args.rare else "–"
        print(f"| {count:,} | {seconds:.1f} | {peak / 1e6:.0f} | {found.num_new_} | {apart} |", flush=True)


if __name__ == "__main__":
    main()
