"""How well a model's answers agree with labels that a person trusts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest

from mmncd.files.names import same_name
from mmncd.ops.matching import count_pairs

PRECISIONS = (0.95, 0.99)


@dataclass(frozen=True)
class Scored:
    """One label, answer and confidence for each photo. Of the model's classes, those in `unnamed` have no name yet."""

    labels: Sequence[str]
    answers: Sequence[str]
    confidence: np.ndarray
    classes: Collection[str]
    unnamed: Collection[str] = ()

    @cached_property
    def truth(self) -> np.ndarray:
        """The labels, spelt as the model's classes are."""
        spellings = {same_name(name): name for name in (*sorted(self.labels), *self.classes)}
        return np.array([spellings[same_name(label)] for label in self.labels], object)

    @cached_property
    def matches(self) -> dict[str, str]:
        """The unnamed classes, one to one with the true classes that the model has no name for."""
        (given, rows), (true, columns) = (np.unique(each, return_inverse=True) for each in (self.answers, self.truth))
        may_match = np.isin(given, list(set(self.unnamed) - set(true)))[:, None] & ~np.isin(true, list(self.classes))
        shared = count_pairs(rows, columns)[: len(given), : len(true)] * may_match
        pairs = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
        return {str(given[row]): true[column] for row, column in pairs if shared[row, column]}

    @cached_property
    def matched(self) -> np.ndarray:
        return np.array([self.matches.get(answer, answer) for answer in self.answers], object)

    @cached_property
    def hits(self) -> np.ndarray:
        return self.matched == self.truth

    def mistakes(self) -> np.ndarray:
        """The wrong photos, the most confident first."""
        order = np.argsort(-self.confidence, kind="stable")
        return order[~self.hits[order]]

    def confusion(self) -> tuple[np.ndarray, list[str]]:
        """Counts [true class, answer], and the names along both axes."""
        names = [*sorted(set(self.truth)), *sorted(set(self.matched) - set(self.truth))]
        number = {name: place for place, name in enumerate(names)}
        truth, answers = (np.array([number[name] for name in each]) for each in (self.truth, self.matched))
        return count_pairs(truth, answers, len(names)), names

    def accepted(self, precision: float) -> dict[str, Any]:
        """The lowest confidence from which on that share of answers is right, and the share of photos with it."""
        order = np.argsort(-self.confidence, kind="stable")
        cuts, right = self.confidence[order], np.cumsum(self.hits[order]) / np.arange(1, len(order) + 1)
        usable = np.flatnonzero((right >= precision) & np.r_[cuts[:-1] > cuts[1:], True])  # no cut parts equal values
        count = int(usable.max(initial=-1)) + 1
        return dict(precision=precision, share=count / len(order), confidence=float(cuts[count - 1]) if count else None)

    def figures(self) -> dict[str, Any]:
        counts, names = self.confusion()
        right, photos, answered = (each.tolist() for each in (counts.diagonal(), counts.sum(1), counts.sum(0)))
        return {
            "num_scored": len(self.hits),
            "accuracy": float(self.hits.mean()),
            "accuracy_interval": [*map(float, binomtest(sum(right), sum(photos)).proportion_ci(method="wilson"))],
            "classes": {
                name: dict(photos=count, precision=hits / given if given else None, recall=hits / count)
                for name, hits, count, given in zip(names, right, photos, answered, strict=True)
                if count
            },
            "unnamed": {name: self._about(name) for name in sorted(set(self.unnamed) & set(self.answers))},
            "accept_unseen": [self.accepted(precision) for precision in PRECISIONS],
        }

    def _about(self, name: str) -> dict[str, Any]:
        members = Counter(self.truth[np.array(self.answers, object) == name])
        mostly, count = members.most_common(1)[0]
        return dict(photos=members.total(), match=self.matches.get(name), mostly=mostly, share=count / members.total())
