"""The readers' CPU time and memory at the usual size and at ten times that, and their refusals under a 2 GB cap.

Each input is read in a process of its own, whose start is counted. It needs Linux, and 1 GB of disk.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

from box_formats import HEIGHT, WIDTH, WRITERS
from PIL import Image

CAP = 2_000_000_000
BOXES_IN_A_FRAME = 3
READ = """
import re, sys, time
from mmncd.errors import UserError
from mmncd.listings.columns import Choice
from mmncd.listings.reading import understand
try:
    outcome = f"{len(understand(sys.argv[1], '', Choice(), True).items):,} items"
except UserError as error:
    outcome = re.search("over the limit of [^.]*", str(error))[0]
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"{time.process_time():.1f} s, {peak / 1000:.0f} MB, {outcome}")
"""


def measure(name: str, source: Path) -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    print(f"{name:<28}", end="", flush=True)
    subprocess.run([sys.executable, "-c", READ, source], preexec_fn=cap, check=True)


def usual_inputs(root: Path, count: int) -> Iterator[tuple[str, Path]]:
    """`count` frames. They are links to a few files, so the disk's speed plays no part."""
    names = [f"{number}.jpg" for number in range(count)]
    for number, name in enumerate(names):
        if number % 10_000 == 0:
            Image.new("RGB", (WIDTH, HEIGHT)).save(original := root / name)
        (folder := root / "classes" / f"class {number % 20}").mkdir(parents=True, exist_ok=True)
        os.link(original, folder / name)
    yield "class folders", root / "classes"
    rows = (f"{number},class {number % 20}\n" for number in range(count))
    yield "table of ids", written(root / "classes/ids.csv", ["id,label\n", *rows])
    things = [(name, (30 * n, 5, 20, 20), f"class {n}") for name in names for n in range(BOXES_IN_A_FRAME)]
    for form, write in WRITERS.items():
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            Path(scratch, "images").mkdir()
            for number, name in enumerate(names):
                os.link(root / names[number // 10_000 * 10_000], Path(scratch, "images", name))
            yield form, write(Path(scratch), things)


def inputs_past_a_limit(root: Path) -> Iterator[tuple[str, Path]]:
    os.truncate(written(root / "t.csv", []), 5_000_000_000)
    yield "table of 5 GB", root / "t.csv"
    yield "6 million rows", written(root / "t.csv", repeat(f"{'x' * 70}.jpg,cat\n" * 1000, 6000))
    yield "cell of 490 MB", written(root / "t.csv", repeat("x" * 1_000_000, 490))
    yield "JSON 490 million deep", written(root / "t.json", repeat("[" * 1_000_000, 490))
    yield "YAML 900,000 deep", written(root / "t.yaml", ["[" * 900_000])
    anchors = (f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    yield "YAML anchors", written(root / "t.yaml", ["a0: &a0 [x]\n", *anchors])
    for level in range(30):
        (root / str(level)).mkdir()
        for name in "ab":
            (root / str(level) / name).symlink_to(f"../{level + 1}")
    yield "links that double", root / "0"


def written(file: Path, parts: Iterable[str]) -> Path:
    with file.open("w") as stream:
        stream.writelines(parts)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="*", default=[10_000, 100_000], help="default: %(default)s")
    for count in parser.parse_args().frames:
        with tempfile.TemporaryDirectory() as root:
            for name, source in usual_inputs(Path(root), count):
                measure(f"{name}, {count:,}", source)
    with tempfile.TemporaryDirectory() as root:
        for name, source in inputs_past_a_limit(Path(root)):
            measure(name, source)


if __name__ == "__main__":
    main()
