"""Plant wrong labels in folders of classes, and count those that `evaluate` lists, and that cleanlab does.

cleanlab gets the cross-validated probabilities of a logistic regression on the same features. It needs:
pip install cleanlab

    python tools/benchmark_mislabels.py FOLDER [FOLDER ...] --size 112
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import mmncd
from mmncd.discovery.arrays import leading
from mmncd.files.tables import read_table
from mmncd.listings.reading import scan_classes


def listed(files: list[str], labels: np.ndarray, args: argparse.Namespace) -> Iterator[tuple[str, np.ndarray]]:
    """The first file is the pile, since a result needs one."""
    known = [dict(path=file, label=str(label)) for file, label in zip(files, labels, strict=True)]
    with TemporaryDirectory() as out:
        mmncd.discover(known, files[:1], out, num_new=0, backbone=args.backbone, size=args.size)
        mmncd.evaluate(out)
        yield "mmncd", np.isin(files, list(read_table(Path(out, "evaluation/mislabelled.csv"), ["path"]).values()))
    features = leading(mmncd.embed(files, args.backbone, size=args.size), 384)
    for name, scaled, strength in (("as they are", features, 1), ("at unit variance", features / features.std(), 0.1)):
        shares = cross_val_predict(LogisticRegression(C=strength, max_iter=300), scaled, labels, method="predict_proba")
        yield f"cleanlab, features {name}", find_label_issues(labels, shares, n_jobs=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="holds one folder per class")
    parser.add_argument("--per-class", type=int, default=100, metavar="N")
    parser.add_argument("--wrong", type=float, default=0.1, metavar="SHARE")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--backbone")
    parser.add_argument("--size", type=int, metavar="PX")
    args, figures = parser.parse_args(), defaultdict(list)
    warnings.simplefilter("ignore")
    for folder, seed in product(args.folders, args.seeds):
        random = np.random.default_rng(seed)
        classes = [random.permutation(paths)[: args.per_class] for paths in scan_classes(folder).values()]
        files = [str((folder / path).resolve()) for paths in classes for path in paths]
        labels, is_wrong = (
            np.repeat(range(len(classes)), list(map(len, classes))),
            random.random(len(files)) < args.wrong,
        )
        labels = (labels + is_wrong * random.integers(1, len(classes), len(files))) % len(classes)
        for name, is_listed in listed(files, labels, args):
            figures[name].append([100 * is_listed[is_wrong].mean(), 100 * is_wrong[is_listed].mean()])
    print("| Method | Wrong labels that are listed | Listed labels that are wrong |\n|---|---|---|")
    for name, values in figures.items():
        print(f"| {name} | {' | '.join(f'{mean:.1f}' for mean in np.mean(values, 0))} |")


if __name__ == "__main__":
    main()
