"""What the last batch has changed, read from the store's history."""

from typing import Any

import numpy as np

from mmncd.project.project import Project
from mmncd.project.store import Store


def around_last_batch(store: Store, project: Project) -> tuple[np.ndarray, np.ndarray]:
    """[row]: the class of each earlier photo just before the last batch came, and just after.

    A result from an earlier release has no such step. Its earlier photos count as unmoved.
    """
    num_batches, keys = len(project.batches.entries), project.batches.keys[: -len(project.batches.piles[-1].items)]
    before = after = project
    for step in store.standing("batches")[:-1]:
        if len((earlier := store.load(step.parent)).batches.entries) < num_batches:
            before, after = earlier, store.load(step.id)
            break

    def ids(then: Project) -> np.ndarray:
        rows = np.array([then.batches.row_of.get(key, -1) for key in keys], int)
        return np.where(rows >= 0, then.ids[rows], project.ids[: len(keys)])  # KNOWN may have grown since

    return ids(before), ids(after)


def news(project: Project, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """The classes that were not there `before`, and each row that moved with the class that it left."""
    before, after = project.classes.roots[before], project.classes.roots[after]
    moved, had = np.flatnonzero(before != after), set(np.unique(before).tolist())
    return dict(
        classes=[number for number in project.new_classes if number not in had],
        moved=[(row, left, project.classes.titles[left]) for row, left in np.c_[moved, before[moved]].tolist()],
    )
