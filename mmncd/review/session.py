"""A project under review. Each action is one step in the store, where other commands may add theirs meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock, Timer
from typing import Any

import numpy as np

from mmncd.discovery.options import JUNK
from mmncd.errors import UserError
from mmncd.project.batches import about_missing
from mmncd.project.edits import take_edits
from mmncd.project.features import embedded
from mmncd.project.learning import learn
from mmncd.project.marks import digest_of
from mmncd.project.project import Project
from mmncd.project.store import Store
from mmncd.project.table import ASSIGNMENTS
from mmncd.review.hints import Hints
from mmncd.views.describing import describe, describe_photos
from mmncd.views.renewing import MODEL, VIEWS, renew

SHOWN_MOVES = 200
# The views of a project of so few rows are written before the page gets its answer, and others after this pause.
FEW_ROWS, PAUSE = 500, 0.5


class Session:
    def __init__(self, store: Store) -> None:
        self.store, self.turn, self._timer = store, RLock(), Timer(0, lambda: None)
        self._seen = (self.project.step, digest_of(store.folder / ASSIGNMENTS))
        self._problems: dict[str, list[str]] = {}
        self._basis: tuple[str, str] | None = None
        self._follow()

    @property
    def project(self) -> Project:
        return self.store.load()

    @property
    def problems(self) -> list[str]:
        return [text for texts in list(self._problems.values()) for text in texts]

    @contextmanager
    def current(self) -> Iterator[Project]:
        """Take a turn, having caught up with the table and with other commands. Afterwards the views follow."""
        with self.turn:
            if (digest := digest_of(self.store.folder / ASSIGNMENTS)) != self._seen[1]:
                try:
                    take_edits(self.store)
                    self._problems["table"] = []
                except UserError as error:
                    self._problems["table"] = [str(error)]
            yield self._follow()
            if (seen := (self.project.step, digest)) != self._seen:
                self._seen = seen
                self._timer.cancel()
                if len(self.project.ids) <= FEW_ROWS:
                    self._renew()
                else:
                    self._timer = Timer(PAUSE, self._renew)
                    self._timer.start()

    def close(self) -> None:
        """Wait for the action under way, and allow no other."""
        self.turn.acquire()
        self._timer.cancel()

    def _renew(self) -> None:
        """The model takes seconds, and `predict` does not need its file. So that waits until the server stops."""
        problems = renew(self.store, [name for name in VIEWS if name != MODEL])
        self._problems["views"] = [] if self._problems.get("table") else problems

    def _follow(self) -> Project:
        project = self.project
        if (basis := (project.batches.edition, project.settings.fingerprint)) != self._basis:
            self._basis, self.hints = basis, Hints(embedded(self.store, project), project)
            self._moves: list[tuple[int, str]] | None = None  # by the last learning: rows, and the class that they left
            missing = project.batches.missing_folders()
            self._problems["folders"] = [about_missing(missing)] if missing else []
        return project

    def view(self) -> dict[str, Any]:
        project, undoable = self._follow(), self.store.undoable()
        view, suspects, moves = describe(project), self.hints.suspects(project), (self._moves or [])[:SHOWN_MOVES]
        rows = [row for card in view["classes"] for row in (*card["typical"], *card["doubtful"], card["example"])]
        return view | dict(
            version=project.step,
            edition=project.batches.edition,
            problems=self.problems,
            undo=undoable and undoable.words,
            merges=self.hints.merges(project) if project.present else [],
            suspects=suspects,
            moves=None if self._moves is None else dict(count=len(self._moves), rows=moves),
            photos=describe_photos(project, [*rows, *(row for row, _ in [*suspects, *moves])]),
        )

    # The actions. Each is called within `Store.writing`.

    def move(self, rows: list[int], to: int | str) -> None:
        """`to` is a class, JUNK, or a name: of a class that there is, or of a fresh one."""
        project = self.project
        classes, number = project.classes.with_class(to) if isinstance(to, str) else (project.classes, to)
        words = (
            f"discarding {_photos(rows)}" if number == JUNK else f"moving {_photos(rows)} to {classes.titles[number]}"
        )
        self.store.save(replace(project, classes=classes).answer((row, number) for row in rows), words)

    def confirm(self, rows: list[int]) -> None:
        project = self.project
        self.store.save(project.answer((row, project.ids[row]) for row in rows), f"confirming {_photos(rows)}")

    def rename(self, number: int, name: str) -> None:
        project = self.project
        named = replace(project, classes=project.classes.rename({number: name}))
        words = f"naming {project.classes[number].label} {name}".strip()
        self.store.save(named if len(named.present) == len(project.present) else named.as_new_run(), words)

    def merge(self, number: int, into: int) -> None:
        project = self.project
        words = f"merging {project.classes.titles[number]} into {project.classes.titles[into]}"
        self.store.save(replace(project, classes=project.classes.merge(number, into)).as_new_run(), words)

    def split(self, number: int) -> None:
        project = self.project
        self.store.save(self.hints.split(project, number).as_new_run(), f"splitting {project.classes.titles[number]}")

    def recount(self, count: int) -> None:
        project = replace(self.project, settings=replace(self.project.settings, num_new_estimated=False))
        self.store.save(self.hints.recount(project, count).as_new_run(), f"changing the count to {count}")

    def undo(self, version: int) -> None:
        """`version` is what the caller last saw, so that nobody undoes another's work unawares."""
        if version != self.project.step:
            raise UserError("Another tab or command has made a change. Look at it first.")
        self.store.undo()
        self._moves = None

    def learn(self) -> None:
        before = self.project
        after = self.store.save(learn(self.store, before), "learning")
        moved = np.flatnonzero(before.ids != after.ids)
        moved = moved[np.lexsort((before.ids[moved], after.ids[moved]))].tolist()
        self._moves = [(row, before.classes.titles[before.ids[row]] or "Junk") for row in moved]


def _photos(rows: list[int]) -> str:
    return f"{len(rows):,} photo{'' if len(rows) == 1 else 's'}"
