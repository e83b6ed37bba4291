"""Choosing the images whose labels would tell the most about the others."""

import numpy as np


def most_telling(pile: np.ndarray, labelled: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the unit-length points `pile`, the most telling first.

    A point is covered as well as its nearest labelled point resembles it. Each choice adds the most cover over the
    whole pile (greedy facility location), so it is typical of a region that no label has reached.
    """
    cover, similarity = (pile @ labelled.T).max(1, initial=-1), pile @ pile.T
    gains = np.maximum(similarity - cover[:, None], 0).sum(0, dtype=float)
    chosen = []
    for _ in range(min(count, len(pile))):
        chosen.append(best := gains.argmax())
        raised = np.flatnonzero(similarity[best] > cover)
        gains -= (
            np.clip(similarity[raised], cover[raised, None], similarity[best, raised, None]) - cover[raised, None]
        ).sum(0)
        cover[raised], gains[best] = similarity[best, raised], -np.inf
    return np.array(chosen, int)
