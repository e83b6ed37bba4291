"""Correct a result in the browser."""

import os
import sys
import warnings
import webbrowser
from contextlib import closing, suppress
from pathlib import Path

from mmncd.devices import choose_device, using_device
from mmncd.errors import as_path
from mmncd.files.safe import locked
from mmncd.project.discovering import discover_into
from mmncd.project.features import complete
from mmncd.project.project import Project
from mmncd.project.runs import RESULT, digest_of_run, is_run, read_run
from mmncd.project.settings import Settings
from mmncd.project.store import Store
from mmncd.review.jobs import Jobs
from mmncd.review.server import listen, serve
from mmncd.review.session import Session
from mmncd.views.folder import changing, in_step, is_result
from mmncd.views.renewing import renew


def review(result: str | Path, *, port: int = 0, browser: bool = True, device: str | None = None) -> None:
    """Serve the page on this machine only, until the process is interrupted.

    Args:
        result: The folder that `discover` wrote, or that of a training run, which gets such a folder within it.
        port: By default any free one.
        browser: Open the page, if there is a desktop to open it on.
        device: Where images that have no features yet are embedded, and where the backbone is tuned.
    """

    def announce(address: str) -> None:
        print(f"Review at {address}\nEvery change is saved at once. Press Ctrl-C to stop.", flush=True)
        # Without a desktop, Python would start a text browser in this terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)):
            webbrowser.open(address)

    with (
        listen(port) as listener,
        using_device(choose_device(device)),
        changing(_result_in(as_path(result, "The result"))) as store,
    ):
        project = store.load()
        complete(store, project.settings.fingerprint, project.batches.entries)
        renew(store)
        with closing(Session(store)) as session, closing(Jobs(store.folder, device)) as jobs:
            for problem in session.problems:
                warnings.warn(problem, stacklevel=2)
            serve(session, jobs, listener, announce)
        with suppress(OSError):  # the terminal may be gone
            print("\nStopped. Every change is saved. The result's files are brought up to date.", flush=True)


def _result_in(folder: Path) -> Path:
    """A run's classes are taken over once, and again if it has been trained anew. A person's answers stay."""
    if is_result(folder) or not is_run(folder):
        return folder
    store, digest = Store(folder / RESULT), digest_of_run(folder)
    if not (store.step and store.noted("run") == digest):
        known, pile = read_run(folder)
        with locked(store.folder), in_step(store):
            settings = Settings(backbone=str(folder.resolve()), num_new_estimated=False)
            discover_into(store, known, {}, pile, settings, None, Project(), folder)
            store.note("run", digest)
    print(f"The run's classes and your corrections are in {store.folder}, for `refit`, `export` and `predict`.")
    return store.folder
