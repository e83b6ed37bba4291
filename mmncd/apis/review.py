"""Correct a result in the browser."""

import os
import sys
import warnings
import webbrowser
from contextlib import closing, suppress
from pathlib import Path

from mmncd.devices import choose_device, using_device
from mmncd.errors import as_path
from mmncd.project.features import complete
from mmncd.review.jobs import Jobs
from mmncd.review.server import listen, serve
from mmncd.review.session import Session
from mmncd.views.folder import changing
from mmncd.views.renewing import renew


def review(result: str | Path, *, port: int = 0, browser: bool = True, device: str | None = None) -> None:
    """Serve the page for the folder `result` on this machine only, until the process is interrupted.

    Args:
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
        changing(as_path(result, "The result")) as store,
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
