"""Time what the page of `mmncd review` waits for, on a copy of a result. Each question gets its first offer.

python tools/benchmark_review.py DIR
"""

import argparse
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mmncd.review.session import Session
from mmncd.views.folder import changing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result", type=Path, metavar="DIR", help="the folder that discover wrote")
    with TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(parser.parse_args().result, Path(scratch, "result")))
        with changing(folder) as store, closing(Session(store)) as session:
            measure(session)


def measure(session: Session) -> None:
    def answer() -> None:
        row = session.hints.question(session.project, ())
        assert row is not None
        session.move([row], session.hints.likeliest(session.project, np.array([row]))[0])

    count, rows = len(session.project.new_classes), iter(range(len(session.project.ids))[::-1])
    actions: dict[str, tuple[Callable[[], None], int]] = {
        "A move": (lambda: session.move([next(rows)], session.project.present[0]), 20),
        "A question and its answer": (answer, 20),
        "Learn": (session.learn, 3),
        "Coarser or finer": (lambda: session.recount(count + 1), 3),
    }
    print(f"| {len(session.project.ids):,} images | Seconds: median | Slowest |\n|---|---|---|")
    for title, (action, repeats) in actions.items():
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            with session.current():
                with session.store.writing():
                    action()
                session.view()
            seconds.append(time.perf_counter() - start)
            time.sleep(1)  # as a person pauses, so that the views are written meanwhile
        print(f"| {title} | {np.median(seconds):.2f} | {max(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
