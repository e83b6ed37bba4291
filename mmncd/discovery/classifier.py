"""The outcome of discovery as a classifier: on features here, and on images as an ordinary model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from mmncd.discovery.space import project, unit
from mmncd.models import NCDModel
from mmncd.registry import MODELS

TEMPERATURE = 0.1


@dataclass(frozen=True)
class Classifier:
    """Cosines between (features − centre)·matrix and one prototype for each class, the known classes first."""

    centre: np.ndarray
    matrix: np.ndarray
    prototypes: np.ndarray
    num_known: int

    def embed(self, features: np.ndarray) -> np.ndarray:
        return unit(project(features, self.centre, self.matrix))

    def classify(self, embedding: np.ndarray, only_novel: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each image's class, and that class's share of the softmax over all classes."""
        logits = embedding @ self.prototypes.T / TEMPERATURE
        first = self.num_known if only_novel else 0
        classes = first + logits[:, first:].argmax(1)
        return classes, torch.from_numpy(logits).softmax(1).numpy()[np.arange(len(classes)), classes]

    def ordered_by_size(self, classes: np.ndarray) -> "Classifier":
        """With the novel classes from the commonest in `classes` to the rarest, and without the absent ones."""
        sizes = np.bincount(classes, minlength=len(self.prototypes))[self.num_known :]
        novel = self.num_known + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        return replace(self, prototypes=self.prototypes[np.r_[: self.num_known, novel]])

    def to_model(
        self, backbone_cfg: Mapping[str, Any], preprocessor_cfg: Mapping[str, Any], backbone: nn.Module
    ) -> tuple[NCDModel, dict[str, Any]]:
        """The same classifier on top of the `backbone` that gave the features, and its config."""
        width, out = self.matrix.shape
        cfg = dict(
            type="UNO",
            backbone=dict(type="Projected", backbone=dict(backbone_cfg), width=width, out=out),
            data_preprocessor=dict(preprocessor_cfg),
            num_known=self.num_known,
            num_novel=len(self.prototypes) - self.num_known,
            head=dict(type="DualHead", num_heads=1, overcluster=0, projector=None),
            temperature=TEMPERATURE,
        )
        model = MODELS.build(cfg)
        model.backbone.backbone.load_state_dict(backbone.state_dict())
        arrays = {
            "backbone.centre": self.centre,
            "backbone.matrix": self.matrix,
            "head.known.weight": self.prototypes[: self.num_known],
            "head.novel.prototypes.weight": self.prototypes[None, self.num_known :],
        }
        model.load_state_dict(model.state_dict() | {name: torch.from_numpy(array) for name, array in arrays.items()})
        return model.eval(), cfg
