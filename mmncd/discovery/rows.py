"""Features that need not fit in memory. A fit looks at a sample of them, and at the rest a few at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Stands for an array [row, width]. Indexing it by a slice, a mask or row numbers gives a real one."""

    fetch: Callable[[np.ndarray], np.ndarray]
    numbers: np.ndarray  # what `fetch` calls each row

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> np.ndarray:
        return self.fetch(self.numbers[rows])


Features = np.ndarray | Rows


def some_rows(features: Features, rows: slice | np.ndarray) -> Rows:
    """As `features[rows]`, but nothing is copied yet."""
    return Rows(features.__getitem__, np.arange(len(features))[rows])
