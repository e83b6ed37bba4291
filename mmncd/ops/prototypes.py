"""`mmncd.discovery.classifier.Classifier` in PyTorch, for saved models."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor


def cosines(features: Tensor, fitted: Mapping[str, Tensor]) -> Tensor:
    """[image, width] -> [image, class]. `fitted` has the arrays of the classifier and of its space, by name."""
    centred = features - fitted["centre"]
    reduced = centred @ fitted["axes"]
    points = torch.cat([reduced @ fitted["matrix"], fitted["lift"].expand(reduced.shape[0], 1)], dim=1)
    unseen = F.relu(centred.square().sum(1) - reduced.square().sum(1)) / (3 * fitted["floor"])
    return points @ fitted["prototypes"].T / (points.square().sum(1) + unseen).sqrt()[:, None]


def novelty(cosines: Tensor, usual_similarity: Tensor) -> Tensor:
    return (1 + usual_similarity[cosines.argmax(-1)]) / 2 - cosines.amax(-1)
