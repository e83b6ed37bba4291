"""What the page suggests, and how it regroups: all from the photos' points in the space of the labels."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_sums, cosines_without_self, in_chunks, renumber, sample, unit
from mmncd.discovery.estimator import ClassDiscoverer
from mmncd.discovery.options import JUNK
from mmncd.discovery.questions import most_telling
from mmncd.discovery.relearning import inherit
from mmncd.discovery.sampling import PILE_ROWS, sample_things
from mmncd.discovery.space import fit_space
from mmncd.errors import UserError
from mmncd.project.features import Embedded
from mmncd.project.project import Project

LIKELY_MERGE = 0.47  # the cosine between two classes' means. Above it, about one pair in three was one class
SUSPECT_LEAD = 0.05  # by which another class must beat a known photo's own


class Hints:
    def __init__(self, data: Embedded, project: Project) -> None:
        features, labelled = data.features, project.labelled & (project.ids != JUNK)
        labels = np.full(len(features), UNLABELLED)
        labels[labelled] = renumber(project.ids[labelled])
        distinct = np.unique(project.batches.originals[data.usable | ~data.usable.any()])
        things = sample_things(features, labels, distinct, 0, seed=0)
        space = fit_space(things.features, things.labels)
        self.points, self.one_of_each_burst = things.place(features, space), things.first_rows()
        # The space would make even a wrong label look right, had it been fitted on it.
        in_sample = things.labels[things.owners] != UNLABELLED
        self.points[things.rows[in_sample]] = unit(space.held_out(things.features, things.labels))[
            things.owners[in_sample]
        ]

    def similar(self, rows: list[int], count: int) -> list[int]:
        """The other photos that are most like `rows` together."""
        order = np.argsort(self.points @ -self.points[rows].sum(0))
        return order[~np.isin(order, rows)][:count].tolist()

    def likeliest(self, project: Project, rows: np.ndarray) -> list[int]:
        """All classes, from the one that is most like `rows`."""
        cosines = unit(self._sums(project, without=rows)) @ self.points[rows].sum(0)
        return sorted(project.present, key=lambda number: -cosines[number])

    def questions(self, project: Project, skipped: Collection[int], count: int = 10) -> list[int]:
        """The photos that `ClassDiscoverer.suggest` would pick. Which come next does not depend on what is answered."""
        is_done = project.labelled.copy()
        is_done[list(skipped)] = True
        rows, done = self.one_of_each_burst[~is_done[self.one_of_each_burst]], np.flatnonzero(is_done)
        if not len(rows):
            rows = np.flatnonzero(~is_done)
            return rows[np.argsort(project.confidence[rows])[:count]].tolist()
        done = np.union1d(done[sample(len(done), PILE_ROWS, 0)], done[done >= project.batches.num_known][:PILE_ROWS])
        return rows[most_telling(self.points[rows], self.points[done], count)].tolist()

    def merges(self, project: Project, count: int = 4) -> list[tuple[int, int]]:
        """Pairs of a new class and a larger or a known one that look like one class."""
        numbers = np.array(project.present)
        means, sizes = unit(self._sums(project)[numbers]), np.bincount(project.ids[project.ids >= 0])[numbers]
        is_new = np.array([project.classes[number].is_new for number in numbers])
        rank = np.argsort(np.lexsort((sizes, ~is_new)))
        # The search has already tried hard to give photos to the known classes.
        likeness = (means @ means.T - np.where(is_new, 0, 0.15)) * (is_new[:, None] & (rank[:, None] < rank))
        sources = [n for n in np.argsort(-likeness.max(1))[:count] if likeness[n].max() > LIKELY_MERGE]
        return [(int(numbers[n]), int(numbers[likeness[n].argmax()])) for n in sources]

    def suspects(self, project: Project, count: int = 40) -> list[tuple[int, int]]:
        """Known photos that nobody has vouched for, each with a class that it fits better than its own."""
        rows, sums = np.flatnonzero(~project.answered[: project.batches.num_known]), self._sums(project)

        def best(chunk: np.ndarray) -> np.ndarray:
            cosines = cosines_without_self(self.points[chunk], project.ids[chunk], sums)
            return np.c_[cosines.max(1) - cosines[np.arange(len(chunk)), project.ids[chunk]], cosines.argmax(1)]

        rows = rows[np.bincount(project.ids[project.ids >= 0], minlength=1)[project.ids[rows]] > 2]
        leads, others = in_chunks(best, rows).T
        return [(int(rows[n]), int(others[n])) for n in np.argsort(-leads)[:count] if leads[n] > SUSPECT_LEAD]

    def split(self, project: Project, number: int) -> Project:
        """Answers and known photos stay, with the half that holds more of them, or else with the larger one."""
        rows = np.flatnonzero(project.ids == number)
        halves = self._cut(rows, 2) if len(rows) else rows
        stays = max((0, 1), key=lambda half: (project.labelled[rows[halves == half]].sum(), np.sum(halves == half)))
        if not len(leaving := rows[(halves != stays) & ~project.labelled[rows]]):
            raise UserError("This class has too few different photos without an answer to split.")
        classes, fresh = project.classes.with_class("")
        classes = classes.changed(number, is_held=True).changed(fresh, is_held=True)
        return replace(project, classes=classes).guess(leaving, id=fresh)

    def recount(self, project: Project, count: int) -> Project:
        """Cut the new classes that have no name afresh, to make `count` in all. Answers stay where they are."""
        unnamed = [number for number in project.new_classes if not project.classes[number].name]
        rows, count = np.flatnonzero(np.isin(project.ids, unnamed)), count - len(project.new_classes) + len(unnamed)
        if not 1 <= count <= len(rows):
            raise UserError(
                "Classes with a name stay as they are, and the others cannot make that count. Merge or split."
            )
        first, free = len(project.classes), ~project.labelled[rows]
        ids = inherit(first + self._cut(rows, count), project.ids[rows], first)
        ids[ids >= first] = first + renumber(ids[ids >= first])
        classes = project.classes.with_more(max(ids.max() + 1 - first, 0))
        return replace(project, classes=classes).guess(rows[free], id=ids[free])

    def _cut(self, rows: np.ndarray, count: int) -> np.ndarray:
        return ClassDiscoverer(min(count, len(rows))).fit_predict(self.points[rows])

    def _sums(self, project: Project, without: np.ndarray | None = None) -> np.ndarray:
        ids = np.where(project.ids >= 0, project.ids, len(project.classes))
        if without is not None:
            ids[without] = len(project.classes)
        return class_sums(self.points, ids, len(project.classes) + 1)[:-1]
