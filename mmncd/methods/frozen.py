"""`ClassDiscoverer` on the features of a frozen backbone: the baseline that trains nothing."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmncd.models import PrototypeClassifier
from mmncd.registry import MODELS


@MODELS.register_module()
class FrozenDiscoverer(PrototypeClassifier):
    """What `mmncd discover --num-new K` does, on a config's data. Its config has no epochs.

    Args:
        all_new: No unlabelled image is of a known class, as in the disjoint setting.
    """

    takes_plug_ins = False
    assumes_disjoint = False
    concludes = True
    trains = False

    def __init__(self, all_new: bool = False, **kwargs: Any) -> None:
        from mmncd.discovery.classifier import TEMPERATURE  # SciPy is slow to import
        from mmncd.discovery.sampling import WIDTH

        super().__init__(WIDTH, TEMPERATURE, **kwargs)
        self.all_new = all_new

    def conclude(self, features: Tensor, labels: Tensor) -> None:
        from mmncd.discovery.estimator import ClassDiscoverer

        discoverer = ClassDiscoverer(self.num_novel, self.all_new, int(np.random.randint(2**30)))
        found = discoverer.fit(features.cpu().numpy(), labels.cpu().numpy())._fit
        # A known class with no label is passed over, and the new ones follow all the known.
        first = len(found.classes) - discoverer.num_new_
        classes = np.r_[found.classes[:first], self.num_known + np.arange(discoverer.num_new_)]
        classifier, space = found.classifier, found.classifier.space
        # Few images give fewer axes, and a class may end up empty. Zeros stand in for both.
        used, spare = len(space.matrix), len(self.matrix) - len(space.matrix)
        prototypes = np.zeros(self.prototypes.shape)
        prototypes[classes[:, None], [*range(used), -1]] = classifier.prototypes  # the lift stays last
        self.prototypes.copy_(torch.tensor(prototypes))
        self.axes.copy_(torch.tensor(np.pad(classifier.axes, ((0, 0), (0, spare)))))
        self.matrix.copy_(torch.tensor(np.pad(space.matrix, (0, spare))))
        self.centre.copy_(torch.tensor(classifier.centre))
        self.lift.fill_(space.lift)
        self.floor.fill_(space.floor)
        self.usual_similarity[classes] = torch.tensor(classifier.usual_similarity).to(features)
