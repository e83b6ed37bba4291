"""Measure `mmncd discover` on any folder of classes, beside k-means and Ward clustering.

Each seed hides half of the classes, which make the pile. The figures are means over the seeds.

    python tools/benchmark_discover.py FOLDER [FOLDER ...]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.cluster import AgglomerativeClustering, KMeans
from tqdm import tqdm

from mmncd.apis.discover import DEFAULT_BACKBONE
from mmncd.devices import choose_device
from mmncd.discovery.fit import fit
from mmncd.discovery.options import METHODS
from mmncd.discovery.space import class_means, renumber, unit
from mmncd.embedding.batches import embed_files
from mmncd.embedding.cache import open_cache
from mmncd.embedding.encoder import Encoder
from mmncd.errors import UserError
from mmncd.files.folders import scan_classes
from mmncd.ops.matching import matched_hits

SETTINGS = ("all-new", "count", "uneven", "mixed")


class Images(NamedTuple):
    features: np.ndarray  # as the product sees them
    plain: np.ndarray  # as the baselines do: the unit-length class token, or any other backbone's pooled output
    truth: np.ndarray


def embed(folder: Path, backbone: str) -> Images:
    classes = [[folder / path for path in paths] for paths in scan_classes(folder).values()]
    encoder = Encoder(backbone)
    encoder.to(choose_device())
    with open_cache(encoder.fingerprint()) as cache:
        keys, _ = embed_files([file for files in classes for file in files], encoder, cache, folder.name)
        rows = [(cache.features(keys[file]), n) for n, files in enumerate(classes) for file in files if file in keys]
    features, truth = np.stack([row for row, _ in rows]), renumber(np.array([n for _, n in rows]))
    sizes = np.bincount(truth)
    if len(sizes) < 4 or sizes.min() < 4:
        raise UserError(f"{folder} is too small to split. Give at least 4 classes of at least 4 images.")
    vit = getattr(encoder.backbone.network, "vit", None)
    return Images(features, unit(features[:, -vit.embed_dims :] if vit else features), truth)


def split(truth: np.ndarray, seed: int, setting: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are labelled, and the rows of the pile. One seed hides the same classes in every setting."""
    random = np.random.default_rng(seed)
    order = random.permutation(truth.max() + 1)
    hidden = order[len(order) // 2 :]
    labelled, pile = np.flatnonzero(~np.isin(truth, hidden)), np.flatnonzero(np.isin(truth, hidden))
    if setting == "uneven":
        sizes = np.geomspace(40, 4, len(hidden)).round().astype(int)
        shuffled = [random.permutation(np.flatnonzero(truth == label)) for label in hidden]
        pile = np.concatenate([rows[:size] for rows, size in zip(shuffled, sizes, strict=True)])
    if setting == "mixed":  # the known images move into the pile, and so lose their labels
        labelled = random.permutation(labelled)
        spare = np.ones(len(labelled), bool)
        for label in np.unique(truth[labelled]):
            spare[np.flatnonzero(truth[labelled] == label)[-2:]] = False
        moved = labelled[spare][: len(pile) // 2]
        labelled, pile = np.setdiff1d(labelled, moved), np.concatenate([pile, moved])
    return labelled, random.permutation(pile)


def whiten(known: np.ndarray, labels: np.ndarray, pile: np.ndarray) -> np.ndarray:
    """The baseline: centre on the pile, multiply by (S + m·I)^-1/2, and scale to unit length."""
    residuals = known - class_means(known, labels)[labels]
    values, vectors = np.linalg.eigh(residuals.T @ residuals / len(known))
    return unit((pile - pile.mean(0)) @ vectors / np.sqrt(values + values.mean()))


def accuracy(clusters: np.ndarray, truth: np.ndarray) -> float:
    """ACC in percent. A negative cluster stands for a known class, which is always wrong for a novel image."""
    found = clusters >= 0
    return 100 * matched_hits(clusters[found], truth[found]).sum() / len(truth)


def measure(images: Images, seed: int, setting: str, methods: Sequence[str]) -> Iterator[tuple[str, float]]:
    labelled, pile = split(images.truth, seed, setting)
    known_classes, labels = np.unique(images.truth[labelled], return_inverse=True)
    truth, novel = images.truth[pile], ~np.isin(images.truth[pile], known_classes)
    count = len(np.unique(truth[novel]))
    inputs = images.features[labelled], labels, images.features[pile]
    if setting == "count":
        found = fit(*inputs, all_new=True, self_check=False)
        yield "splits within 20% of the truth, %", 100 * (5 * abs(found.num_new - count) <= count)
        yield "splits whose range holds the truth, %", 100 * (found.num_new_range[0] <= count <= found.num_new_range[1])
        yield "estimate", found.num_new
        yield "width of the range", found.num_new_range[1] - found.num_new_range[0]
        yield "ACC", accuracy(found.classes, truth)
        return

    whitened = whiten(images.plain[labelled], labels, images.plain[pile])
    kmeans = KMeans(count, n_init=10, random_state=0)
    yield "k-means", accuracy(kmeans.fit_predict(images.plain[pile])[novel], truth[novel])
    yield "whitened k-means", accuracy(kmeans.fit_predict(whitened)[novel], truth[novel])
    yield "whitened Ward", accuracy(AgglomerativeClustering(count).fit_predict(whitened)[novel], truth[novel])
    for method in methods:
        in_depth = setting == "all-new" and method == METHODS[0]
        found = fit(*inputs, num_new=count, all_new=setting != "mixed", method=method, self_check=in_depth)
        yield f"`{method}`", accuracy(found.classes[novel] - len(known_classes), truth[novel])
        if setting == "mixed":
            named = found.classes[~novel] == np.searchsorted(known_classes, truth[~novel])
            yield f"`{method}`, known images named", 100 * named.mean()
        if in_depth:
            confident = found.confidence >= np.median(found.confidence)
            yield f"`{method}`, the more confident half", 100 * matched_hits(found.classes, truth)[confident].mean()
            yield f"`{method}`, self-check", np.nan if found.self_check is None else 100 * found.self_check


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="holds one folder per class")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=SETTINGS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:1])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10), help="default: 0 to 9")
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    args = parser.parse_args(arguments)
    try:
        sets = [embed(folder, args.backbone) for folder in args.folders]
    except UserError as error:
        parser.exit(1, f"{error}\n")

    print("| Setting | Measure |", *(f"{folder.name} |" for folder in args.folders))
    print("|---|---|" + "---|" * len(sets))
    for setting in args.settings:
        figures: dict[str, list[float]] = defaultdict(list)
        for images, seed in tqdm([(images, seed) for images in sets for seed in args.seeds], setting):
            for name, value in measure(images, seed, setting, args.methods):
                figures[name].append(value)
        for name, values in figures.items():
            means = np.reshape(values, (len(sets), -1)).mean(1)
            print(f"| {setting} | {name} |", *(f"{mean:.1f} |" for mean in means), flush=True)


if __name__ == "__main__":
    main()
