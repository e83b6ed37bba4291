"""A result under review. Every change is on disk before its method returns. Callers take turns."""

import logging
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.discovery.arrays import UNLABELLED
from mmncd.errors import UserError
from mmncd.results.folder import ASSIGNMENTS, staged
from mmncd.results.learning import learn
from mmncd.results.result import Result
from mmncd.results.state import JUNK, State
from mmncd.results.workspace import Workspace
from mmncd.review.hints import Hints
from mmncd.review.publishing import publish, write_report
from mmncd.review.view import describe, describe_photos

UNDO_DEPTH = 200
SHOWN_MOVES = 200

logger = logging.getLogger(__name__)


class Session:
    def __init__(self, folder: Path, work: Workspace) -> None:
        self.folder, self.work, self.hints = folder, work, Hints(work.features, work.result.state)
        if UNLABELLED in work.result.state.ids:  # an image has been replaced
            learnt, found = learn(work.result, work.features)
            self.result = publish(replace(work, result=learnt), found, folder)
        elif Result.load(folder).state.keys != work.result.state.keys:  # it is of format 1, or has lost images
            with staged(folder) as staging:
                self.result = work.result.save(staging, folder)
        else:
            self.result = work.result
        self.table_time = 0
        self.version, self.history = 0, deque[tuple[str, State]](maxlen=UNDO_DEPTH)
        self.moves: list[tuple[int, int]] | None = None  # by the last learning: rows, with the class that they left
        self.background = ThreadPoolExecutor(1)

    @property
    def state(self) -> State:
        return self.result.state

    def take_edits(self) -> None:
        """Edits to assignments.csv become answers as they are saved, so that they and the page's keep their order."""
        if (time := (self.folder / ASSIGNMENTS).stat().st_mtime_ns) != self.table_time:
            current = Result.load(self.folder)
            is_edited = current.written != self.result.written
            self.result = replace(self.result, written=current.written)
            if is_edited:
                self._change("the edits to assignments.csv", current.state)
            self.table_time = time

    def view(self) -> dict[str, Any]:
        view, suspects, moves = describe(self.result), self.hints.suspects(self.state), (self.moves or [])[:SHOWN_MOVES]
        rows = [row for card in view["classes"] for row in (*card["typical"], *card["doubtful"], card["example"])]
        left = {number: self.state.classes[number].title for _, number in moves}
        return view | dict(
            version=self.version,
            undo=self.history[-1][0] if self.history else None,
            merges=self.hints.merges(self.state) if self.state.present else [],
            suspects=suspects,
            moves=None
            if self.moves is None
            else dict(count=len(self.moves), rows=[(row, left[n]) for row, n in moves]),
            photos=describe_photos(self.result, [*rows, *(row for row, _ in suspects + moves)]),
        )

    def move(self, rows: list[int], to: int | str) -> None:
        """`to` is a class, JUNK, or a name: of a class that there is, or of a fresh one."""
        state, number = self.state.with_class(to) if isinstance(to, str) else (self.state, to)
        words = (
            f"discarding {_photos(rows)}"
            if number == JUNK
            else f"moving {_photos(rows)} to {state.classes[number].title}"
        )
        self._change(words, state.answer((row, number) for row in rows))

    def confirm(self, rows: list[int]) -> None:
        self._change(f"confirming {_photos(rows)}", self.state.answer((row, self.state.ids[row]) for row in rows))

    def rename(self, number: int, name: str) -> None:
        self._change(f"naming {self.state.classes[number].label}", self.state.rename({number: name}))

    def merge(self, number: int, into: int) -> None:
        titles = self.state.classes[number].title, self.state.classes[into].title
        self._change("merging {} into {}".format(*titles), self.state.merge(number, into))

    def split(self, number: int) -> None:
        self._change(f"splitting {self.state.classes[number].title}", self.hints.split(self.state, number))

    def recount(self, count: int) -> None:
        self._change("the change of count", replace(self.hints.recount(self.state, count), keeps_count=True))

    def undo(self, version: int) -> None:
        """`version` is what the caller last saw, so that one tab cannot undo another's work unawares."""
        if version != self.version:
            raise UserError("Another tab has made a change. Look at it first.")
        if self.history:
            self._save(self.history[-1][1])
            self.history.pop()
            self.moves = None

    def learn(self) -> None:
        before = self.state
        learnt, found = learn(self.result, self.work.features)
        self.result = publish(replace(self.work, result=learnt), found, self.folder, with_report=False)
        self.history.append(("learning", before))
        moved = np.flatnonzero(before.ids != self.state.ids)
        moved = moved[np.lexsort((before.ids[moved], self.state.ids[moved]))]
        self.moves, self.version = [(int(row), int(before.ids[row])) for row in moved], self.version + 1
        # The report's map takes seconds, and nothing waits for it.
        self.background.submit(write_report, self.folder, self.result, self.work.features, found).add_done_callback(
            _log_failure
        )

    def _change(self, words: str, state: State) -> None:
        before = self.state
        self._save(state)
        self.history.append((words, before))

    def _save(self, state: State) -> None:
        result = replace(self.result, state=state)
        result.save_state(self.folder)
        self.result, self.version = result, self.version + 1


def _photos(rows: list[int]) -> str:
    return f"{len(rows):,} photo{'' if len(rows) == 1 else 's'}"


def _log_failure(done: Future[None]) -> None:
    if error := done.exception():
        logger.warning(f"The report was not renewed: {error}")
