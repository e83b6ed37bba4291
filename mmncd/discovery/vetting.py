"""Whether each new class is a class: neither a part of a known one, nor of another new one."""

import numpy as np

from mmncd.discovery.arrays import TINY, class_means, renumber
from mmncd.discovery.points import Points, sparing, usual_cosines
from mmncd.discovery.tuning import Tuning

STRAYS = 0.3  # the rate at which labelled images lie in a new class, as a share of that in their own
PLAIN_LEAD = 5  # deviations. A lead of so many over the known classes counts one nat, and twice as many count four


def joined(points: Points, classes: np.ndarray, tuning: Tuning) -> np.ndarray:
    """Join the new classes whose members fit each other's class nearly as well as labelled images fit their own.

    The known classes also show how fine the distinctions are: two that are no more alike than two of those stay apart.
    """
    first = points.num_known
    while classes.max() > first and not points.pile.all():
        cosines, to_own = points.cosines(classes)
        across, known = class_means(cosines, classes), to_own[~points.pile]
        likeness = np.triu(across + across.T, 1) / 2
        among_new = likeness[first:, first:]
        if among_new.max() <= max(known.mean() - tuning.slack * known.std(), likeness[:first, :first].max()):
            break
        kept, gone = first + np.array(np.unravel_index(among_new.argmax(), among_new.shape))
        classes = renumber(np.where(classes == gone, kept, classes))
    return classes


def without_false(points: Points, classes: np.ndarray, least: float) -> np.ndarray:
    """Dissolve the new classes that lack evidence against being part of known ones, the weakest first."""
    first, pile, labels = points.num_known, points.pile, points.labels[~points.pile]
    while classes.max() >= first and not points.closed.all():
        cosines, to_own = points.cosines(classes)
        home, shape = points.nearest(cosines[:, :first]), (cosines.shape[1], first)
        # [class, known class]: its images that would otherwise go there, and the labelled ones from there that it draws
        taken, drawn = np.zeros(shape), np.zeros(shape)
        np.add.at(taken, (classes[pile], home[pile]), 1)
        np.add.at(drawn, (_unbound(points, classes, cosines)[~pile], labels), 1)
        drawn[:, points.closed] = 0
        examples = np.bincount(labels)

        # A class with few examples is not recognised by them. It is the new class that most of them fit best, and well.
        by_examples, _ = points.cosines(np.where(classes < first, points.labels, classes))
        fits = by_examples[~pile] > to_own[classes >= first].mean() - 3 * to_own[classes >= first].std()
        shares = class_means(np.eye(shape[0])[by_examples[~pile].argmax(1)] * fits, labels).T[first:] * ~points.closed
        if shares.max() >= 0.5:
            new, known = np.unravel_index(shares.argmax(), shares.shape)
            classes = renumber(np.where(classes == first + new, known, classes))
            continue

        # Were it a part of known classes, it would hold labelled images at their rate. A new class holds only strays.
        members, seen = (taken + drawn).sum(1), drawn.sum(1)
        rates = examples / (examples + taken[:first].sum(0) + taken)
        rate = np.clip(((taken + drawn) * rates).sum(1) / np.maximum(members, 1), TINY, 1 - TINY)
        by_labels = seen * np.log(STRAYS) + (members - seen) * np.log((1 - STRAYS * rate) / (1 - rate))
        lead = (to_own - cosines[np.arange(len(home)), home]) / usual_cosines(to_own, classes)[1]
        evidence = (by_labels + np.square(class_means(lead[:, None], classes)[:, 0].clip(0) / PLAIN_LEAD))[first:]
        if evidence.min() >= least:
            break
        cosines[:, weakest := first + evidence.argmin()] = -np.inf
        classes = renumber(np.where(classes == weakest, points.nearest(cosines), classes))
    return classes


def _unbound(points: Points, classes: np.ndarray, cosines: np.ndarray, steps: int = 2) -> np.ndarray:
    """Where the points go if labelled ones may move too. Held in place, they would draw their class towards them."""
    for _ in range(steps):
        cosines = points.cosines(sparing(classes, cosines.argmax(1)))[0]
    return cosines.argmax(1)
