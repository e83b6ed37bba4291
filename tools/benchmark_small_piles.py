"""Measure discovery on folders of a few dozen images a class, with its options, checks and answers.

docs/results.md explains the piles. Each seed hides half of a folder's classes. The figures are means over the seeds.

    python tools/benchmark_small_piles.py FOLDER [FOLDER ...]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from benchmark_discover import Figures, Split, parse_with_sets
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

import mmncd
from mmncd.discovery.arrays import UNLABELLED, class_means, leading, unit
from mmncd.discovery.checks import self_check
from mmncd.discovery.rejecting import novelty_threshold
from mmncd.discovery.relearning import refit, uncontested
from mmncd.project.advice import warnings_about

PILES = (
    "default",
    "told",
    "given",
    "even",
    "tail",
    "nothing",
    "rare",
    "no-labels",
    "three",
    "corrected",
    "suggest",
    "reject",
)


def split(features: np.ndarray, truth: np.ndarray, seed: int, kind: str) -> Split:
    """One seed hides the same classes in every kind of pile."""
    random = np.random.default_rng(seed)
    order = random.permutation(truth.max() + 1)
    known, hidden = order[: len(order) // 2], order[len(order) // 2 :]
    labelled, pile = np.flatnonzero(np.isin(truth, known)), np.flatnonzero(np.isin(truth, hidden))

    def some(label: int, count: int) -> np.ndarray:
        return random.permutation(np.flatnonzero(truth == label))[:count]

    if kind == "tail":
        pile = np.concatenate(list(map(some, hidden, np.geomspace(30, 4, len(hidden)).round().astype(int))))
    elif kind in ("nothing", "rare"):
        moved = np.concatenate([some(label, np.sum(truth == label) // 3) for label in known])
        pile = np.concatenate([moved, some(hidden[0], 5 if kind == "rare" else 0)])
    elif kind == "no-labels":
        labelled = labelled[:0]
    elif kind not in ("given", "even"):
        labelled, spare = random.permutation(labelled), np.ones(len(labelled), bool)
        for label in known:  # each keeps two labels or more
            spare[np.flatnonzero(truth[labelled] == label)[-2:]] = False
        pile = np.concatenate([pile, labelled[spare][: len(pile) // 2]])
    rows = np.concatenate([np.setdiff1d(labelled, pile), random.permutation(pile)])
    return Split(features[rows], np.where(np.isin(rows, pile), UNLABELLED, truth[rows]), truth[rows])


def baselines(data: Split, told: bool) -> Figures:
    """On the same features, centred on the pile and multiplied by (S + m·I)^-1/2. They call every pile image new."""
    pile = data.labels == UNLABELLED
    known, labels = data.features[~pile], data.labels[~pile]
    reduced = leading(data.features, 384)
    residuals = reduced[~pile] - class_means(reduced[~pile], labels)[labels]
    values, vectors = np.linalg.eigh(residuals.T @ residuals / len(known))
    points = unit((reduced[pile] - reduced[pile].mean(0)) @ vectors / np.sqrt(values + values.mean()))
    if told:
        name, clusters = "whitened k-means", KMeans(data.num_new, n_init=10, random_state=0).fit_predict(points)
    else:
        name, clusters = "whitened HDBSCAN", HDBSCAN(min_cluster_size=4, copy=True).fit_predict(leading(points, 10))
        clusters = unit(points @ unit(class_means(points, clusters + 1)).T)[:, min(clusters.max() + 1, 1) :].argmax(1)
    classes = data.labels.copy()
    classes[pile] = data.truth.max() + 1 + clusters
    yield f"baseline: {name}", data.accuracy(classes)


def measure(data: Split, kind: str) -> Figures:
    if kind in ("suggest", "three", "reject"):
        yield from {"suggest": answer_questions, "three": label_three, "reject": reject_unseen}[kind](data)
        return
    told = kind in ("told", "given")
    found = mmncd.ClassDiscoverer(data.num_new if told else None, kind in ("given", "even", "tail"))
    found.fit(data.features, data.labels)
    if kind == "corrected":
        yield from correct_ten(found, data)
    elif kind == "nothing":
        yield "splits with a false class", 100 * (found.num_new_ > 0)
    elif kind == "rare":
        groups = [data.novel[found.labels_ == label] for label in np.setdiff1d(found.classes_, data.labels)]
        yield "splits that find it", 100 * any(group.sum() >= 3 and group.mean() >= 0.5 for group in groups)
    else:
        yield "novel ACC", data.accuracy(found.labels_)
        if kind in ("default", "told"):
            yield "known images named", 100 * data.hits(found.labels_)[data.pile & ~data.novel].mean()
        if not told:
            yield "splits with a count within 20%", 100 * (5 * abs(found.num_new_ - data.num_new) <= data.num_new)
        if kind == "default":
            yield from trust(found, data)


def trust(found: mmncd.ClassDiscoverer, data: Split) -> Figures:
    """Whether the confidence, the self-check and the warnings tell good answers from bad ones."""
    pile, accuracy = data.labels == UNLABELLED, data.accuracy(found.labels_)
    hits, confidence = data.hits(found.labels_)[pile], found.confidence_[pile]
    if 0 < hits.mean() < 1:
        yield "confidence: AUROC of right against wrong", 100 * roc_auc_score(hits, confidence)
        yield "confidence: median on wrong images", 100 * np.median(confidence[~hits])
    if (score := self_check(found._fit)) is not None:
        yield "self-check", 100 * score
    warns = 100 * any(warnings_about(found, data.features, score))
    if accuracy < 60:
        yield "splits under ACC 60 that warn", warns
    if accuracy > 80:
        yield "splits over ACC 80 that warn", warns


def label_three(data: Split) -> Figures:
    members, labels = np.flatnonzero(data.truth == data.truth[data.novel][0]), data.labels.copy()
    labels[members[:3]] = label = data.truth[members[0]]
    classes = mmncd.ClassDiscoverer().fit_predict(data.features, labels)
    yield "the rest of the class named", 100 * np.mean(classes[members[3:]] == label)


def correct_ten(found: mmncd.ClassDiscoverer, data: Split) -> Figures:
    """Correct ten wrong images: as labels for a fresh fit, and as `refit` takes them, moved among the classes found."""
    before, pile, labels = data.hits(found.labels_), data.labels == UNLABELLED, data.labels.copy()
    wrong = np.flatnonzero(~before)[:10]
    labels[wrong] = data.truth[wrong]
    afresh = data._replace(labels=labels).hits(mmncd.ClassDiscoverer().fit_predict(data.features, labels))
    numbers = found.classes_.max() + 1 + np.arange(data.truth.max() + 1)  # by true class; a missed one is made
    numbers[data.truth[before]] = found.labels_[before]
    labels[wrong] = numbers[data.truth[wrong]]
    held = np.setdiff1d(
        [*labels[wrong], *uncontested(data.features[pile], labels[pile], found.labels_[pile])], data.labels
    )
    refitted = refit(mmncd.ClassDiscoverer(), data.features, labels, found.labels_, held)
    for title, hits in (("before", before), ("by a fresh fit", afresh), ("by `refit`", data.hits(refitted))):
        yield f"pile images right, {title}", 100 * hits[pile].mean()


def answer_questions(data: Split) -> Figures:
    """Answer 15% of the pile in three rounds. A class that got no answer is still matched to a new one."""
    pile, labels = np.flatnonzero(data.labels == UNLABELLED), data.labels.copy()
    found = mmncd.ClassDiscoverer().fit(data.features, labels)
    for _ in range(3):
        asked = found.suggest(round(0.05 * len(pile)))
        labels[asked] = data.truth[asked]
        found.fit(data.features, labels)
    rest = labels == UNLABELLED
    yield "unanswered images right", 100 * data._replace(labels=labels).hits(found.labels_)[rest].mean()

    again = data.answered(pile[: len(pile) - rest.sum()])  # as many answers, at random
    classes = mmncd.ClassDiscoverer().fit_predict(again.features, again.labels)
    yield "baseline: as many random answers", 100 * again.hits(classes)[again.pile].mean()


def reject_unseen(data: Split) -> Figures:
    """Fit on the known classes and on half of the hidden ones, less every fourth image. The rest comes next week."""
    unseen = np.isin(data.truth, np.unique(data.truth[data.novel])[::2])
    seen = ~unseen & (np.arange(len(unseen)) % 4 > 0)
    found = mmncd.ClassDiscoverer().fit(data.features[seen], data.labels[seen])
    rows = found._fit.things.first_rows()
    rejected = found.novelty(data.features) > novelty_threshold(data.features[seen][rows], found.labels_[rows])
    yield "images of unseen classes caught", 100 * rejected[unseen].mean()
    yield "fresh images of seen classes kept", 100 - 100 * rejected[~seen & ~unseen].mean()


def tabulate(
    sets: dict[str, tuple[np.ndarray, np.ndarray]], kinds: Sequence[str], seeds: Sequence[int]
) -> Iterator[str]:
    """The last column is the mean over all splits that have the figure."""
    yield f"| Pile | Measure | {' | '.join(sets)} | All |\n|---|---|{'---|' * (len(sets) + 1)}"
    for kind in kinds:
        figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in sets})
        for name, seed in tqdm([(name, seed) for name in sets for seed in seeds], kind, leave=False):
            data = split(*sets[name], seed, kind)
            for title, value in measure(data, kind):
                figures[title][name].append(value)
            for title, value in baselines(data, kind in ("told", "given")) if kind in PILES[:5] else ():
                figures[title][name].append(value)
        for title, by_set in figures.items():
            columns = [*by_set.values(), [value for values in by_set.values() for value in values]]
            yield f"| {kind} | {title} | {' | '.join(f'{np.mean(c):.1f}' if c else '–' for c in columns)} |"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--piles", nargs="+", choices=PILES, default=PILES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), help="default: 0 to 4")
    args, sets = parse_with_sets(parser, arguments)
    for line in tabulate(sets, args.piles, args.seeds):
        print(line, flush=True)


if __name__ == "__main__":
    main()
