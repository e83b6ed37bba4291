"""Correct a result in the browser."""

import os
import sys
import webbrowser
from pathlib import Path

from mmncd.errors import as_path
from mmncd.results.folder import holding
from mmncd.results.result import Result
from mmncd.review.server import listen, serve


def review(result: str | Path, *, port: int = 0, browser: bool = True, device: str | None = None) -> None:
    """Serve the page for the folder `result` on this machine only, until the process is stopped.

    Args:
        port: By default any free one.
        browser: Open the page, if there is a desktop to open it on.
        device: Where images that the cache lacks are embedded.
    """
    folder = as_path(result, "The result")
    with holding(folder), listen(port) as listener:
        loaded = Result.load(folder)
        # PyTorch takes seconds to import, so it comes after the checks that do without it.
        from mmncd.devices import choose_device, using_device
        from mmncd.results.workspace import Workspace
        from mmncd.review.session import Session

        with using_device(choose_device(device)):
            session = Session(folder, Workspace.open(folder, loaded))

        def announce(address: str) -> None:
            print(f"Review at {address}\nEvery change is saved at once. Press Ctrl-C to stop.", flush=True)
            # Without a desktop, Python would start a text browser in this terminal.
            if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)):
                webbrowser.open(address)

        serve(session, listener, announce)
