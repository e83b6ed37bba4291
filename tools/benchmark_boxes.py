"""Compare sorting boxes with sorting their whole frames, on any labelled set of boxes that `discover` reads.

Each seed hides half of the classes, and halves the frames. One half gives the known classes' labels, and the other is
the pile. A whole frame is of the class that has the most boxes in it.

    python tools/benchmark_boxes.py aquarium/data.yaml
"""

import argparse
from collections.abc import Iterator

import numpy as np
from benchmark_discover import Split

import mmncd
from mmncd.discovery.arrays import UNLABELLED
from mmncd.listings.columns import Choice
from mmncd.listings.items import BOX_COLUMNS
from mmncd.listings.reading import read_listing


def scores(features: np.ndarray, truth: np.ndarray, in_pile: np.ndarray, known: np.ndarray) -> Iterator[float]:
    kept = in_pile | np.isin(truth, known)
    data = Split(features[kept], np.where(in_pile, UNLABELLED, truth)[kept], truth[kept])
    found = mmncd.ClassDiscoverer().fit(data.features, data.labels)
    told = mmncd.ClassDiscoverer(data.num_new).fit(data.features, data.labels)
    yield from (data.accuracy(found.labels_), data.accuracy(told.labels_), found.num_new_, data.num_new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a COCO file, a YOLO data set or a table of boxes")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10), help="default: 0 to 9")
    args = parser.parse_args()
    listing = read_listing(args.source, "The source", Choice(), labelled=True)
    items = [item.rooted_at(listing.root) for item in listing.items]
    boxes = [dict(zip(("path", *BOX_COLUMNS), (path, *(box or ())), strict=False)) for path, box in items]
    paths, frame_of = np.unique([item.path for item in items], return_inverse=True)
    truth = np.unique(listing.labels, return_inverse=True)[1]
    of_frames = np.array([np.bincount(truth[frame_of == frame]).argmax() for frame in range(len(paths))])
    sets = {
        "Frames": (mmncd.embed(paths), of_frames, np.arange(len(paths))),
        "Boxes": (mmncd.embed(boxes), truth, frame_of),
    }
    print("| Items | Number | ACC | ACC, told the count | New classes found | True count |\n|---|---|---|---|---|---|")
    for title, (features, classes, frames) in sets.items():
        rows = []
        for random in map(np.random.default_rng, args.seeds):
            known = random.permutation(truth.max() + 1)[: (truth.max() + 2) // 2]
            rows.append(list(scores(features, classes, (random.random(len(paths)) < 0.5)[frames], known)))
        print(f"| {title} | {len(classes):,} | {' | '.join(f'{mean:.1f}' for mean in np.mean(rows, 0))} |", flush=True)


if __name__ == "__main__":
    main()
