"""Measure the commands themselves: the CPU time of the smallest jobs, and the memory of the largest.

A large pile is made of tiny files, whose features are put straight into a cache of its own. They are blends of the
features of FOLDER's images, as in benchmark_fit.py. Each thousand images take 14 MB of disk while it runs.

    python tools/benchmark_scale.py FOLDER --images 100000 300000
"""

import argparse
import io
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmark_discover import embed
from benchmark_fit import enlarge
from PIL import Image

from mmncd.embedding.cache import open_cache
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.keys import content_key
from mmncd.listings.reading import scan_classes
from mmncd.project.settings import DEFAULT_BACKBONE

# A child's peak memory starts at its parent's, so a small process stands between.
WATCH = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "usage = resource.getrusage(resource.RUSAGE_CHILDREN); print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"
)


def measure(work: Path, *arguments: str) -> tuple[float, float, float]:
    """The CPU seconds, the seconds and the peak GB of one command, on Linux."""
    start, command = time.perf_counter(), [sys.executable, "-c", WATCH, sys.executable, "-m", "mmncd", *arguments]
    cpu_seconds, kilobytes = subprocess.check_output(command, cwd=work).split()
    return float(cpu_seconds), time.perf_counter() - start, int(kilobytes) * 1024 / 1e9


def small_jobs(folder: Path, work: Path) -> None:
    for number, paths in enumerate(list(scan_classes(folder).values())[:6]):
        (target := work / ("known" if number < 3 else "pile") / str(number)).mkdir(parents=True)
        for path in paths[:5]:
            photo = shutil.copy(folder / path, target)
    discover = ["discover", "known", "pile", "--out", "found", "--overwrite"]
    predict = ["predict", "found", photo, "--out", "one.csv", "--overwrite"]
    measure(work, *discover)
    print("| Command | CPU seconds, median of 5 |\n|---|---|")
    for title, command in (("A cached rerun on 30 photos", discover), ("Predicting one new photo", predict)):
        seconds = []
        for _ in range(5):
            if command is predict:
                shutil.rmtree(work / "cache")
            seconds.append(measure(work, *command)[0])
        print(f"| {title} | {statistics.median(seconds):.1f} |", flush=True)


def write_large_pile(data: tuple[np.ndarray, np.ndarray], count: int, work: Path) -> None:
    """A twentieth of half of the classes is known."""
    features, truth = enlarge(*data, count)
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "WEBP")
    with open_cache(Encoder(DEFAULT_BACKBONE).fingerprint()) as cache:
        for start in range(0, count, 1000):
            entries = []
            for row in range(start, min(start + 1000, count)):
                folder = work / (f"known/{truth[row]}" if truth[row] % 2 == row % 20 == 0 else f"pile/{start}")
                folder.mkdir(parents=True, exist_ok=True)
                (file := folder / f"IMG_{row:07}.webp").write_bytes(picture.getvalue() + b"%d" % row)
                entries.append((content_key(str(file)), features[row], picture.getvalue()))
            cache.add(entries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds one folder per class")
    parser.add_argument("--images", nargs="*", type=int, default=[100_000, 300_000])
    args = parser.parse_args()
    data = embed(args.folder, None, None)
    for count in [0, *args.images]:
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            os.environ["MMNCD_CACHE"] = str(work / "cache")
            if count:
                write_large_pile(data, count, work)
                _, seconds, peak = measure(work, "discover", "known", "pile", "--out", "found")
                print(f"| {count:,} | {peak:.2f} | {seconds:.0f} |", flush=True)
            else:
                small_jobs(args.folder, work)
                print("\n| Cached images | Peak GB of discover | Seconds |\n|---|---|---|")


if __name__ == "__main__":
    main()
