"""The outcome of discovery as a classifier of features. `PrototypeClassifier` is the same on top of a backbone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmncd.discovery.arrays import class_sums, in_chunks, unit
from mmncd.discovery.rows import Features
from mmncd.discovery.sampling import Things
from mmncd.discovery.space import Space, fit_space

TEMPERATURE = 0.05  # divides the cosines to make logits


@dataclass(frozen=True)
class Classifier:
    """Cosines between an image's point and one prototype for each class."""

    centre: np.ndarray  # [feature]
    axes: np.ndarray  # [feature, axis]
    space: Space
    prototypes: np.ndarray  # [class, axis + 1]
    usual_similarity: np.ndarray  # [class]: the mean cosine of a member that had no part in the prototype

    @classmethod
    def fit(cls, things: Things, classes: np.ndarray) -> "Classifier":
        space = fit_space(things.features, classes)
        points, held_out = space(things.features), space.held_out(things.features, classes)
        sums, sizes = class_sums(points, classes), np.bincount(classes)
        usual = np.bincount(classes, (held_out * unit(sums[classes] - points)).sum(1)) / sizes
        usual[sizes == 1] = usual[sizes > 1].mean() if (sizes > 1).any() else 1
        return cls(things.centre, things.axes, space, unit(sums), usual)

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Classifier":
        space = Space(arrays["matrix"], float(arrays["lift"]), float(arrays["floor"]))
        return cls(arrays["centre"], arrays["axes"], space, arrays["prototypes"], arrays["usual_similarity"])

    def arrays(self) -> dict[str, Any]:
        """What `of` takes, by the names that a saved model has too."""
        return {name: value for name, value in (vars(self) | vars(self.space)).items() if name != "space"}

    def classify(self, features: Features, allowed: np.ndarray | bool = True) -> np.ndarray:
        """The nearest of the `allowed` classes."""
        return in_chunks(lambda chunk: np.where(allowed, self.cosines(chunk), -np.inf).argmax(1), features)

    def novelty(self, features: Features) -> np.ndarray:
        """1 less the cosine to the nearest class. A loose class is forgiven half of its looseness."""
        return in_chunks(lambda chunk: self.novelty_of(self.cosines(chunk)), features)

    def novelty_of(self, cosines: np.ndarray) -> np.ndarray:
        return (1 + self.usual_similarity[cosines.argmax(1)]) / 2 - cosines.max(1)

    def cosines(self, features: np.ndarray) -> np.ndarray:
        """[image, class]. What lies off the axes was never seen, and a third of it counts against every class."""
        centred = (features - self.centre).astype(np.float32)
        reduced = centred @ self.axes
        points = self.space.lifted(reduced)
        unseen = np.maximum(np.square(centred).sum(1) - np.square(reduced).sum(1), 0) / (3 * self.space.floor)
        return points @ self.prototypes.T / np.sqrt(np.square(points).sum(1) + unseen)[:, None]

    def select(self, classes: np.ndarray) -> "Classifier":
        """With only these classes, in this order."""
        return Classifier(self.centre, self.axes, self.space, self.prototypes[classes], self.usual_similarity[classes])
