"""Time the page of `mmncd review` in Chromium, on a copy of a result: from a click until its outcome is drawn.

Thumbnails are not waited for. The CPU times are medians: the server's with any files that it writes meanwhile, and
that of the page's main thread.

    python tools/benchmark_review.py DIR
"""

import argparse
import shutil
import time
from contextlib import closing
from pathlib import Path
from queue import Queue
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
from playwright.sync_api import Page, sync_playwright

from mmncd.review.jobs import Jobs
from mmncd.review.server import listen, serve
from mmncd.review.session import Session
from mmncd.views.folder import changing

PAUSE = 1  # seconds between clicks, as a person takes, in which the server starts to write the result's files
# For each: what prepares it, what is timed, and how often.
ACTIONS = {
    "What is new": ("openTab('history'); lookups.clear()", "openTab(mode.tabs()[0].id)", 5),
    "A filter": (
        "openTab('classes', { filter: NO_FILTER })",
        "update({ filter: { ...NO_FILTER, confidence: '0-80' } })",
        5,
    ),
    "A photo with its neighbours": (
        "update({ viewer: null, filter: NO_FILTER }); lookups.clear()",
        "$('.open').click()",
        5,
    ),
    "An answer": ("", "confirmShown()", 10),
    "Undo": ("update({ viewer: null })", "undo()", 5),
    "More like this": ("openTab('classes'); lookups.clear()", "$('.open').focus(); findMore()", 5),
    "Taking 20 of them": ("", "$$('.take')[19].click()", 2),
    "Odd ones out": ("openTab('history'); lookups.clear()", "openTab('odd')", 5),
    "The known photos": ("openTab('history'); lookups.clear()", "openTab('known')", 5),
    "The first question": ("update({ asking: null })", "askQuestions()", 5),
    "Its answer, and the next": ("", "$('.option').click()", 20),
    "A verdict in a check": ("askCheck()", "$('.option').click()", 10),
    "Confirming a whole class": (
        "update({ asking: null }); openTab('classes')",
        "select([...pile().values()].find((rows) => isGuess(rows.at(-1))), true); confirmShown()",
        2,
    ),
    "Coarser or finer": ("", "recount(newClasses().length + 1)", 2),
    "Learn": ("openTab('classes')", "learn()", 1),
}
# The page is done once it has waited for nothing during a frame. Its regular look for changes does not count.
COUNTING = """{ const plain = fetch; window.waits = 0;
    window.fetch = (url, options) => url.startsWith('status') ? plain(url, options) : (waits++,
        plain(url, options).then(async (response) => (await response.clone().blob(), response)).finally(() => waits--));
}"""
TIMING = """async () => {{ const start = performance.now(); {};
    const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    do await frame(); while (waits || state.pending.length);
    return (performance.now() - start) / 1000 }}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result", type=Path, metavar="DIR", help="the folder that discover wrote")
    with TemporaryDirectory() as scratch, listen(0) as listener, sync_playwright() as playwright:
        folder, address = Path(shutil.copytree(parser.parse_args().result, Path(scratch, "result"))), Queue[str]()
        with changing(folder) as store, closing(Session(store)) as session:
            Thread(target=serve, args=[session, Jobs(folder), listener, address.put], daemon=True).start()
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.add_init_script(COUNTING)
            page.goto(address.get())
            print(f"| {len(session.project.ids):,} images | Seconds: median | Slowest | Server's CPU | Page's CPU |")
            measure(page)
            page.close()


def measure(page: Page) -> None:
    browser = page.context.new_cdp_session(page)
    browser.send("Performance.enable", dict(timeDomain="threadTicks"))

    def cpu() -> np.ndarray:
        metrics = {metric["name"]: metric["value"] for metric in browser.send("Performance.getMetrics")["metrics"]}
        return np.array([time.process_time(), metrics["TaskDuration"]])

    print("|---|---|---|---|---|")
    for title, (before, action, repeats) in ACTIONS.items():
        seconds, cpu_seconds = [], []
        for _ in range(repeats):
            page.evaluate(TIMING.format(before))
            time.sleep(PAUSE)
            start = cpu()
            seconds.append(page.evaluate(TIMING.format(action)))
            cpu_seconds.append(cpu() - start)
        figures = np.median(seconds), max(seconds), *np.median(cpu_seconds, 0)
        print(f"| {title} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()
