"""Things as points of a space, and the one rule by which each goes to a class: the highest cosine to a class's mean."""

from dataclasses import dataclass

import numpy as np

from mmncd.discovery.arrays import TINY, UNLABELLED, class_sums, renumber
from mmncd.discovery.space import Space, fit_space


@dataclass(frozen=True)
class Points:
    """The known classes are 0 to `num_known` − 1, and new ones follow. A labelled point never changes its class."""

    features: np.ndarray
    labels: np.ndarray
    closed: np.ndarray  # [known class]: whether it takes nothing from the pile
    space: Space
    fitted: np.ndarray  # as the space places them
    fresh: np.ndarray  # as it would, had it been fitted without each. These are for cosines with `fitted` ones

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, closed: np.ndarray, classes: np.ndarray) -> "Points":
        """In the space that mutes what varies within `classes`."""
        space = fit_space(features, classes)
        return cls(
            features, labels, closed, space, space(features), space.held_out(features, classes).astype(np.float32)
        )

    def refitted(self, classes: np.ndarray) -> "Points":
        return Points.of(self.features, self.labels, self.closed, classes)

    def __getitem__(self, rows: np.ndarray) -> "Points":
        return Points(
            self.features[rows], self.labels[rows], self.closed, self.space, self.fitted[rows], self.fresh[rows]
        )

    @property
    def pile(self) -> np.ndarray:
        return self.labels == UNLABELLED

    @property
    def num_known(self) -> int:
        return len(self.closed)

    def cosines(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[point, class], and each point's to its own class. That leaves the point out, or it would hold it in place.

        A point that is alone in its class stays there, unless it fits another about as well as members do.
        """
        member = np.flatnonzero(classes != UNLABELLED)
        own, fitted = classes[member], self.fitted[member] if len(member) < len(classes) else self.fitted
        sums, alone = class_sums(fitted, own), np.bincount(own)[own] == 1
        dots, squares = self.fresh @ sums.T, np.square(sums).sum(1)
        cosines = dots / np.sqrt(np.maximum(squares, TINY))
        # q·(s − p) / |s − p|, for a point p in the sum s, and its fresh place q. Both p·p and q·p are 1.
        rests = squares[own] - 2 * np.einsum("ij,ij->i", fitted, sums[own]) + 1
        to_own = (dots[member, own] - 1) / np.sqrt(np.maximum(rests, 0.01))
        to_own[alone] = 1 if alone.all() else to_own[~alone].mean() - 3 * to_own[~alone].std()
        cosines[member, own] = to_own
        return cosines, to_own

    def nearest(self, cosines: np.ndarray) -> np.ndarray:
        """Of the classes that each may join."""
        is_closed = np.r_[self.closed, np.zeros(cosines.shape[1], bool)][: cosines.shape[1]]
        return np.where(self.pile, np.where(is_closed, -np.inf, cosines).argmax(1), self.labels)

    def settled(self, classes: np.ndarray, refit: bool = False, keep: bool = False, steps: int = 2) -> np.ndarray:
        """Move the pile's points to their nearest classes, which may die out unless told to `keep` them.

        With `refit`, the classes found also teach the space what does not matter.
        """
        for _ in range(steps):
            classes = renumber(classes)
            moved = self.nearest((self.refitted(classes) if refit else self).cosines(classes)[0])
            classes = sparing(classes, moved) if keep else moved
        return renumber(classes)


def sparing(classes: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """`moved`, but a class that would die out keeps its points."""
    while (emptied := ~np.isin(classes, moved)).any():
        moved = np.where(emptied, classes, moved)
    return moved


def usual_cosines(to_own: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, float]:
    """Each class's mean cosine, and the deviation around it. It leans to the mean of all, as if that were 5 members."""
    # A few wrong labels would swell the deviation until nothing looked new.
    middles = np.array([np.median(to_own[classes == number]) for number in range(classes.max() + 1)])[classes]
    to_own = to_own.clip(middles - 10 * np.median(np.abs(to_own - middles)))
    usual = to_own.mean() + np.bincount(classes, to_own - to_own.mean()) / (np.bincount(classes) + 5)
    return usual, max(float(np.std(to_own - usual[classes])), 100 * TINY)
