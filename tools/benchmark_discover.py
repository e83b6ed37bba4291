"""Measure discovery on any folders of classes, beside baselines and a ceiling. docs/results.md explains the piles.

Each seed hides the larger half of a folder's classes. The figures are means over the folders, the piles and the seeds.

    python tools/benchmark_discover.py FOLDER [FOLDER ...] --size 112
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from tqdm import tqdm

import mmncd
from mmncd.discovery.arrays import UNLABELLED, class_means, leading, renumber, unit
from mmncd.discovery.sampling import WIDTH
from mmncd.discovery.space import fit_space
from mmncd.discovery.tuning import Tuning
from mmncd.listings.reading import scan_classes
from mmncd.ops.matching import matched_hits

PILES = ("mixed", "tail", "one", "rare", "none")
LABELS = 20  # of each known class
Figures = Iterator[tuple[str, float]]
Set = tuple[np.ndarray, np.ndarray]  # features, and true classes in order
Measured = dict[str, dict[str, list[float]]]  # by figure and set


class Split(NamedTuple):
    features: np.ndarray
    labels: np.ndarray  # as the method gets them
    truth: np.ndarray

    @property
    def pile(self) -> np.ndarray:
        return self.labels == UNLABELLED

    @property
    def novel(self) -> np.ndarray:
        return ~np.isin(self.truth, self.labels)

    @property
    def num_new(self) -> int:
        return len(np.unique(self.truth[self.novel]))

    def hits(self, classes: np.ndarray) -> np.ndarray:
        """Whether each row is right. New classes are matched one to one. A novel image in a known class is wrong."""
        hits, matched = ~self.novel & (classes == self.truth), self.novel & ~np.isin(classes, self.labels)
        hits[matched] = matched_hits(renumber(classes[matched]), renumber(self.truth[matched]))
        return hits

    def accuracy(self, classes: np.ndarray) -> float:
        """On the novel images alone."""
        return 100 * self.hits(classes)[self.novel].mean()

    def answered(self, rows: np.ndarray) -> "Split":
        return self._replace(labels=np.where(np.isin(np.arange(len(self.truth)), rows), self.truth, self.labels))


def split(features: np.ndarray, truth: np.ndarray, seed: int, size: int, kind: str) -> Split:
    """With up to `size` images of each class."""
    random = np.random.default_rng(seed)
    known, hidden = np.split(order := random.permutation(truth.max() + 1), [len(order) // 2])
    members = {label: random.permutation(np.flatnonzero(truth == label))[:size] for label in order}
    tail = np.geomspace(size, size / 10, len(hidden)).round().astype(int).tolist()
    sizes = dict(mixed=[size] * len(hidden), tail=tail, one=[size], rare=[max(size // 20, 5)], none=[])[kind]
    labelled = np.concatenate([members[label][: min(LABELS, 2 * len(members[label]) // 3)] for label in known])
    given = [members[label] for label in known] + [members[label][:n] for label, n in zip(hidden, sizes, strict=False)]
    rows = np.r_[labelled, random.permutation(np.setdiff1d(np.concatenate(given), labelled))]
    return Split(features[rows], np.where(np.arange(len(rows)) < len(labelled), truth[rows], UNLABELLED), truth[rows])


def scores(data: Split, kind: str, classes: np.ndarray) -> Figures:
    hits, count = data.hits(classes), len(np.setdiff1d(classes, data.labels))
    yield "ACC", 100 * hits[data.pile].mean()
    yield "The count is off by", abs(count - data.num_new)
    if kind == "none":
        yield "Piles with nothing new that get a false class", 100 * (count > 0)
    if kind == "rare":
        yield "Photos of a rare class that are found", data.accuracy(classes)


def ours(data: Split, kind: str, tuning: Tuning, answers: bool) -> Figures:
    def fitted(given: Split) -> mmncd.ClassDiscoverer:
        discoverer = mmncd.ClassDiscoverer()
        discoverer._tuning = tuning
        return discoverer.fit(given.features, given.labels)

    found = fitted(data)
    yield from scores(data, kind, found.labels_)
    hits, (low, high) = data.hits(found.labels_), found.num_new_range_
    yield "Ranges that hold the true count", 100 * (low <= data.num_new <= high)
    for hit in hits[data.pile & (np.abs(found.confidence_ - 0.8) <= 0.05)]:
        yield "Right, of photos with a confidence near 0.8", 100 * hit
    asked = {"20 answers to its questions": found.suggest(20), "10 mistakes are labels": np.flatnonzero(~hits)[:10]}
    for title, rows in asked.items() if answers else ():
        again = data.answered(rows)
        yield f"ACC of a fresh fit after {title}", 100 * again.hits(fitted(again).labels_)[data.pile].mean()


def kmeans(data: Split) -> np.ndarray:
    """Told the count, in the space that the labels shape."""
    centred = data.features - data.features.mean(0)
    count = len(np.unique(data.truth))
    return _named(data, KMeans(count, n_init=3, random_state=0).fit_predict(fit_space(centred, data.labels)(centred)))


def umap_hdbscan(data: Split) -> np.ndarray:
    """As in BERTopic, which it takes its settings from. What HDBSCAN calls noise goes to the nearest cluster."""
    from umap import UMAP

    points = UMAP(15, n_components=5, min_dist=0, metric="cosine", random_state=0, n_jobs=1).fit_transform(
        data.features
    )
    clusters = HDBSCAN(min_cluster_size=10, copy=True).fit_predict(points) + 1
    cosines = unit(data.features) @ unit(class_means(data.features, clusters)).T
    return _named(data, np.where(clusters > 0, clusters, cosines[:, min(clusters.max(), 1) :].argmax(1) + 1))


def ceiling(data: Split) -> np.ndarray:
    """Logistic regression on the true labels of the other four fifths."""
    folds = np.arange(len(data.truth)) % 5
    pairs = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(5)]
    scaled = data.features / data.features.std()
    return cross_val_predict(LogisticRegression(C=0.1, max_iter=300), scaled, data.truth, cv=pairs)


def _named(data: Split, clusters: np.ndarray) -> np.ndarray:
    """A cluster with labels at over a quarter of the overall rate is the known class that most of them have."""
    votes = class_means(np.eye(data.truth.max() + 2)[data.labels], clusters)[:, :-1]
    is_known = votes.sum(1) > np.mean(~data.pile) / 4
    names = np.where(is_known, votes.argmax(1), data.truth.max() + 1 + np.arange(len(votes)))
    return np.where(data.pile, names[clusters], data.labels)


BASELINES = {"kmeans": kmeans, "umap": umap_hdbscan, "ceiling": ceiling}


def baseline_scores(baseline: Callable[[Split], np.ndarray], data: Split, kind: str) -> Figures:
    return scores(data, kind, baseline(data))


def measured(
    sets: dict[str, Set], size: int, seeds: Sequence[int], figures: Callable[[Split, str], Figures]
) -> Measured:
    values: Measured = defaultdict(lambda: {name: [] for name in sets})
    for name, kind, seed in tqdm(list(product(sets, PILES, seeds)), leave=False):
        for title, value in figures(split(*sets[name], seed, size, kind), kind):
            values[title][name].append(value)
    return values


def left_out(trials: dict[str, dict[int, Measured]], names: Sequence[str]) -> dict[int, Measured]:
    """For each set, its figures under the settings whose ACC is the best on the other sets."""
    chosen: dict[int, Measured] = defaultdict(lambda: defaultdict(dict))
    for name in names:
        others = [other for other in names if other != name] or [name]
        means = {
            key: np.mean([np.mean(values["ACC"][other]) for values in trial.values() for other in others])
            for key, trial in trials.items()
        }
        best = max(means, key=means.__getitem__)
        if len(trials) > 1:
            print(f"Without {name}, the best is: {best}")
        for size, values in trials[best].items():
            for title, by_set in values.items():
                chosen[size][title][name] = by_set[name]
    return chosen


def embed(folder: Path, backbone: str | None, size: int | None) -> Set:
    classes = list(scan_classes(folder).values())
    if len(classes) < 4 or min(map(len, classes)) < 5:
        raise mmncd.UserError(f"{folder} is too small to split. Give at least 4 classes of at least 5 images.")
    features = mmncd.embed([folder / path for paths in classes for path in paths], backbone, size=size)
    return features, np.repeat(np.arange(len(classes)), [len(paths) for paths in classes])


def parse_with_sets(
    parser: argparse.ArgumentParser, arguments: Sequence[str] | None
) -> tuple[argparse.Namespace, dict[str, Set]]:
    """Add the arguments that say what to embed, parse all, and embed it."""
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="holds one folder per class")
    parser.add_argument("--backbone")
    parser.add_argument("--size", type=int, metavar="PX")
    args = parser.parse_args(arguments)
    try:
        return args, {folder.name: embed(folder, args.backbone, args.size) for folder in args.folders}
    except mmncd.UserError as error:
        parser.exit(1, f"{error}\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--per-class", nargs="+", type=int, default=[30, 100, 300], metavar="N")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3), help="default: 0 to 2")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=["mmncd", *BASELINES],
        default=["mmncd", "kmeans", "ceiling"],
        help="umap needs: pip install umap-learn",
    )
    parser.add_argument("--answers", action="store_true", help="also fit again with answers")
    parser.add_argument(
        "--tune",
        nargs="+",
        default=[],
        metavar="SETTING=VALUE",
        help="try each beside the defaults; a set's figures are of the best on the others",
    )
    args, whole = parse_with_sets(parser, arguments)
    sets = {name: (leading(features, WIDTH), truth) for name, (features, truth) in whole.items()}
    tunings = {"the defaults": Tuning()}
    for text in args.tune:
        name, _, value = text.partition("=")
        tunings[text] = replace(Tuning(), **{name: json.loads(value)})

    def at_each_size(figures: Callable[[Split, str], Figures]) -> dict[int, Measured]:
        return {size: measured(sets, size, args.seeds, figures) for size in args.per_class}

    results = {}
    for method in args.methods:
        if baseline := BASELINES.get(method):
            results[method] = at_each_size(partial(baseline_scores, baseline))
        else:
            trials = {
                key: at_each_size(partial(ours, tuning=each, answers=args.answers)) for key, each in tunings.items()
            }
            results[method] = left_out(trials, list(sets))
    print(f"| Method | Photos a class | Measure | {' | '.join(sets)} | All |\n|---|---|---|{'---|' * (len(sets) + 1)}")
    for method, by_size in results.items():
        for size, values in by_size.items():
            for title, by_set in values.items():
                columns = [by_set.get(name, []) for name in sets]
                cells = [f"{np.mean(column):.1f}" if column else "–" for column in (*columns, [*chain(*columns)])]
                print(f"| {method} | {size} | {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
