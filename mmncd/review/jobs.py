"""A long command that the page has started. It is a process of its own, so it can be stopped, and the page goes on."""

import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any

from mmncd.errors import UserError

COMMANDS = ("export", "tune", "stop")
BAR = re.compile(r"(.*?):? *(\d+)%\|.*\|(.*)")  # as tqdm draws it


class Jobs:
    """One at a time, on the result in `folder`."""

    def __init__(self, folder: Path, device: str | None = None) -> None:
        self.folder, self.device = folder.resolve(), device
        self._last: Job | None = None

    def suggested_out(self) -> str:
        names = (f"{self.folder.name}_sorted{f'_{number}' * (number > 1)}" for number in count(1))
        return next(str(out) for out in map(self.folder.parent.joinpath, names) if not out.exists())

    def export(self, out: str, confirmed: bool, split: bool) -> None:
        options = ["--confirmed"] * confirmed + ["--split=80,10,10"] * split
        self._start("Export", "export", f"--out={os.path.expanduser(out.strip())}", *options)  # noqa: PTH111

    def tune(self) -> None:
        self._start("Tuning", "refit", "--method=iic", *([f"--device={self.device}"] if self.device else []))

    def stop(self) -> None:
        if self._last:
            self._last.stop()

    close = stop

    def describe(self) -> dict[str, Any] | None:
        return self._last.describe() if self._last else None

    def _start(self, title: str, command: str, *options: str) -> None:
        if self._last and self._last.state == "running":
            raise UserError(f"{self._last.title} is still running. Wait for it, or stop it.")
        self._last = Job(title, [command, str(self.folder), *options])


class Job:
    def __init__(self, title: str, arguments: Sequence[str]) -> None:
        self.title, self.state = title, "running"  # and then done, failed or stopped
        self._lines: deque[str] = deque(maxlen=8)
        self._progress: tuple[str, int] | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-m", "mmncd", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | dict(PYTHONIOENCODING="utf-8"),
            encoding="utf-8",
            errors="replace",
        )
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with self._process as process:
            for line in filter(None, map(str.strip, process.stdout or ())):  # a bar's carriage return ends a line too
                if bar := BAR.fullmatch(line):
                    self._progress = (bar[1] + bar[3], int(bar[2])) if bar[2] != "100" else None  # more may follow
                elif self.state == "running":
                    self._lines.append(line)
        if self.state == "running":
            self.state = "failed" if process.returncode else "done"

    def stop(self) -> None:
        if self.state == "running":
            self.state = "stopped"
            self._process.terminate()
        self._reader.join()

    def describe(self) -> dict[str, Any]:
        return dict(title=self.title, state=self.state, lines=list(self._lines), progress=self._progress)
