"""What the page suggests, and how it regroups: all from the photos' points in the space of the labels."""

from collections.abc import Collection

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_sums, cosines_without_self, in_chunks, renumber, sample, unit
from mmncd.discovery.clustering import partition
from mmncd.discovery.questions import most_telling
from mmncd.discovery.relearning import inherit
from mmncd.discovery.rows import Features
from mmncd.discovery.sampling import PILE_ROWS, sample_things
from mmncd.discovery.space import fit_space
from mmncd.errors import UserError
from mmncd.results.state import JUNK, State

LIKELY_MERGE = 0.47  # the cosine between two classes' means. Above it, about one pair in three was one class
SUSPECT_LEAD = 0.05  # by which another class must beat a known photo's own


class Hints:
    def __init__(self, features: Features, state: State) -> None:
        labelled = state.labelled & (state.ids != JUNK)
        labels = np.full(len(features), UNLABELLED)
        labels[labelled] = renumber(state.ids[labelled])
        distinct = np.sort(np.unique(np.array(state.keys), return_index=True)[1])
        things = sample_things(features, labels, distinct, 0, seed=0)
        space = fit_space(things.features, things.labels)
        self.points, self.one_of_each_burst = things.place(features, space), things.first_rows()
        # The space would make even a wrong label look right, had it been fitted on it.
        in_sample = things.labels[things.owners] != UNLABELLED
        self.points[things.rows[in_sample]] = unit(space.held_out(things.features, things.labels))[
            things.owners[in_sample]
        ]

    def neighbours(self, row: int, count: int = 8) -> list[int]:
        return [other for other in np.argsort(self.points @ -self.points[row])[: count + 1].tolist() if other != row][
            :count
        ]

    def likeliest(self, state: State, rows: np.ndarray) -> list[int]:
        """All classes, from the one that is most like `rows`."""
        cosines = unit(self._sums(state, without=rows)) @ self.points[rows].sum(0)
        return sorted(state.present, key=lambda number: -cosines[number])

    def question(self, state: State, skipped: Collection[int]) -> int | None:
        """The photo that `ClassDiscoverer.suggest` would pick, given the answers so far."""
        is_done = state.labelled.copy()
        is_done[list(skipped)] = True
        rows, done = self.one_of_each_burst[~is_done[self.one_of_each_burst]], np.flatnonzero(is_done)
        if not len(rows):
            return None if is_done.all() else int(np.where(is_done, np.inf, state.confidence).argmin())
        done = np.union1d(done[sample(len(done), PILE_ROWS, 0)], done[done >= state.num_known][:PILE_ROWS])
        return int(rows[most_telling(self.points[rows], self.points[done], 1)[0]])

    def merges(self, state: State, count: int = 4) -> list[tuple[int, int]]:
        """Pairs of a new class and a larger or a known one that look like one class."""
        numbers = np.array(state.present)
        means, sizes = unit(self._sums(state)[numbers]), np.bincount(state.ids[state.ids >= 0])[numbers]
        is_new = np.array([state.classes[number].is_new for number in numbers])
        rank = np.argsort(np.lexsort((sizes, ~is_new)))
        # The search has already tried hard to give photos to the known classes.
        likeness = (means @ means.T - np.where(is_new, 0, 0.15)) * (is_new[:, None] & (rank[:, None] < rank))
        sources = [n for n in np.argsort(-likeness.max(1))[:count] if likeness[n].max() > LIKELY_MERGE]
        return [(int(numbers[n]), int(numbers[likeness[n].argmax()])) for n in sources]

    def suspects(self, state: State, count: int = 40) -> list[tuple[int, int]]:
        """Known photos that nobody has vouched for, each with a class that it fits better than its own."""
        rows, sums = np.flatnonzero(~state.answered[: state.num_known]), self._sums(state)

        def best(chunk: np.ndarray) -> np.ndarray:
            cosines = cosines_without_self(self.points[chunk], state.ids[chunk], sums)
            return np.c_[cosines.max(1) - cosines[np.arange(len(chunk)), state.ids[chunk]], cosines.argmax(1)]

        rows = rows[np.bincount(state.ids[state.ids >= 0], minlength=1)[state.ids[rows]] > 2]
        leads, others = in_chunks(best, rows).T
        return [(int(rows[n]), int(others[n])) for n in np.argsort(-leads)[:count] if leads[n] > SUSPECT_LEAD]

    def split(self, state: State, number: int) -> State:
        """The half that holds more answers and known photos, or else the larger one, stays the class."""
        rows = np.flatnonzero(state.ids == number)
        halves = self._cut(rows, 2)
        stays = max((0, 1), key=lambda half: (state.labelled[rows[halves == half]].sum(), np.sum(halves == half)))
        leaving = rows[(halves != stays) & (rows >= state.num_known)]
        if not len(leaving):
            raise UserError("This class has too few different photos to split.")
        state, fresh = state.with_class("")
        return (
            state.regroup(leaving, np.full(len(leaving), fresh))
            .changed(number, is_held=True)
            .changed(fresh, is_held=True)
        )

    def recount(self, state: State, count: int) -> State:
        """Cut the new classes that have no name afresh, to make `count` in all. Answers stay, or follow their class."""
        new = [number for number in state.present if state.classes[number].is_new]
        unnamed = [number for number in new if not state.classes[number].name]
        rows, count = np.flatnonzero(np.isin(state.ids, unnamed)), count - len(new) + len(unnamed)
        if not 1 <= count <= len(rows):
            raise UserError(
                "Classes with a name stay as they are, and the others cannot make that count. Merge or split."
            )
        first = len(state.classes)
        ids = inherit(first + self._cut(rows, count), state.ids[rows], first)
        ids[ids >= first] = first + renumber(ids[ids >= first])
        before, free = state.ids[rows], ~state.labelled[rows]
        state = state.with_classes(max(ids.max() + 1 - first, 0)).regroup(rows[free], ids[free])
        for gone in np.setdiff1d(before, ids).tolist():
            state = state.merge(gone, int(np.bincount(ids[before == gone]).argmax()))
        return state

    def _cut(self, rows: np.ndarray, count: int) -> np.ndarray:
        seen = sample(len(rows), max(PILE_ROWS, 10 * count), 0)
        clusters = partition(self.points[rows[seen]], min(count, len(rows)), seed=0)
        prototypes = unit(class_sums(self.points[rows[seen]], clusters))
        everyone = in_chunks(lambda chunk: (self.points[chunk] @ prototypes.T).argmax(1), rows)
        everyone[seen] = clusters
        return everyone

    def _sums(self, state: State, without: np.ndarray | None = None) -> np.ndarray:
        ids = np.where(state.ids >= 0, state.ids, len(state.classes))
        if without is not None:
            ids[without] = len(state.classes)
        return class_sums(self.points, ids, len(state.classes) + 1)[:-1]
