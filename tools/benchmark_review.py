"""Time what the page of `mmncd review` waits for, on a copy of a result. Each question gets its first offer.

python tools/benchmark_review.py DIR
"""

import argparse
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mmncd.results.result import Result
from mmncd.results.workspace import Workspace
from mmncd.review.session import Session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result", type=Path, metavar="DIR", help="the folder that discover wrote")
    with TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(parser.parse_args().result, Path(scratch, "result")))
        session = Session(folder, Workspace.open(folder, Result.load(folder)))

        def answer() -> None:
            row = session.hints.question(session.state, ())
            assert row is not None
            session.move([row], session.hints.likeliest(session.state, np.array([row]))[0])

        count = session.result.counts()["num_new"]
        actions: dict[str, tuple[Callable[[], None], int]] = {
            "A question and its answer": (answer, 20),
            "Learn": (session.learn, 3),
            "Coarser or finer": (lambda: session.recount(count + 1), 3),
        }
        print(f"| {len(session.state.keys):,} images | Seconds: median | Slowest |\n|---|---|---|")
        for title, (action, repeats) in actions.items():
            seconds = []
            for _ in range(repeats):
                start = time.perf_counter()
                action()
                session.view()
                seconds.append(time.perf_counter() - start)
                session.background.submit(lambda: None).result()  # the report
            print(f"| {title} | {np.median(seconds):.1f} | {max(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
