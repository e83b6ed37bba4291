"""`ClassDiscoverer` on the features of a frozen backbone: the baseline that trains nothing."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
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
        from mmncd.discovery.confidence import TEMPERATURE  # scikit-learn is slow to import
        from mmncd.discovery.sampling import WIDTH

        super().__init__(WIDTH, TEMPERATURE, **kwargs)
        self.all_new = all_new

    def conclude(self, features: Tensor, labels: Tensor) -> None:
        from mmncd.discovery.fitting import Job, conclude, search

        points, seed = features.cpu().numpy(), int(np.random.randint(2**30))
        job = Job(self.num_novel, tuple(range(self.num_known)) if self.all_new else (), seed=seed)
        found = conclude(points, search(points, labels.cpu().numpy(), job, first_new=self.num_known))
        arrays = vars(found.classifier.space) | vars(found.classifier)
        fitted = {name: torch.tensor(arrays[name]).to(features) for name in arrays.keys() - {"space"}}
        # Few images give fewer axes, and a class may end up empty. Zeros stand in for both.
        spare, prototypes = len(self.matrix) - len(fitted["matrix"]), fitted["prototypes"]
        self.axes.copy_(F.pad(fitted["axes"], (0, spare)))
        self.matrix.copy_(F.pad(fitted["matrix"], (0, spare, 0, spare)))
        self.prototypes.zero_()[found.classes] = torch.cat(
            [F.pad(prototypes[:, :-1], (0, spare)), prototypes[:, -1:]], 1
        )
        self.usual_similarity[found.classes] = fitted["usual_similarity"]
        for name in ("centre", "lift", "floor"):
            self.get_buffer(name).copy_(fitted[name])
