"""What the page asks about a project as the need arises. Nothing here changes it."""

from typing import Any

import numpy as np

from mmncd.discovery.options import JUNK
from mmncd.project.project import Project
from mmncd.review.images import is_in_place
from mmncd.review.news import around_last_batch, news
from mmncd.review.session import Session
from mmncd.views.describing import describe_photo
from mmncd.views.layout import map_of

LOOKUPS = ("photo", "similar", "likeliest", "questions", "odd", "suspects", "places", "news", "history")
ODD_SHARE, ODD_LEAST = 0.1, 20
SIMILAR, NEIGHBOURS, STEPS = 2000, 8, 500  # the most that are sent


class Lookups:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._around: tuple[list[int], tuple[np.ndarray, np.ndarray]] | None = None

    @property
    def project(self) -> Project:
        return self.session.project

    def photo(self, row: int) -> dict[str, Any]:
        neighbours = self.session.hints.similar([row], NEIGHBOURS)
        return describe_photo(self.project, row) | dict(isAway=not is_in_place(self.project, row), near=neighbours)

    def similar(self, rows: list[int]) -> list[int]:
        return self.session.hints.similar(rows, SIMILAR)

    def likeliest(self, rows: list[int]) -> list[int]:
        return self.session.hints.likeliest(self.project, np.array(rows))

    def questions(self, skipped: list[int]) -> list[int]:
        return self.session.hints.questions(self.project, skipped)

    def odd(self) -> list[int]:
        """The rows that fit a class least, the oddest first.

        No threshold would do, since the fit has seen them, and so has drawn a class towards each.
        """
        project, start = self.project, self.project.batches.num_known
        rows = start + np.lexsort([project.guesses["confidence"][start:], -project.guesses["novelty"][start:]])
        return rows[project.ids[rows] != JUNK][: max(round(ODD_SHARE * len(rows)), ODD_LEAST)].tolist()

    def suspects(self) -> list[tuple[int, int]]:
        return self.session.hints.suspects(self.project)

    def places(self) -> list[list[float]]:
        return [[row, *place] for row, place in map_of(self.session.store, self.project).items()]

    def news(self) -> dict[str, Any]:
        steps = [step.id for step in self.session.store.standing("batches")]
        if not self._around or self._around[0] != steps:
            self._around = steps, around_last_batch(self.session.store, self.project)
        return news(self.project, *self._around[1])

    def history(self) -> list[dict[str, Any]]:
        steps = self.session.store.history()[: -STEPS - 1 : -1]
        undone = {step.undoes for step in steps}
        return [step._asdict() | dict(isUndone=step.id in undone) for step in steps]
