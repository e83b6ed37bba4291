"""A trained model as a network that gives its whole answer."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmncd.embedding.network import Network
from mmncd.errors import UserError
from mmncd.models.stored import build_stored
from mmncd.pretrained.layouts import framing_of
from mmncd.structures import Prediction


class TrainedNetwork(Network):
    """Its outputs are each class's probability, and last the novelty."""

    def __init__(self, saved: Mapping[str, Any], path: Path) -> None:
        super().__init__()
        self.model = build_stored(saved, path)
        self.framing = framing_of(saved)
        if not self.model.is_ready:
            raise UserError(f"{path} is from before its classes were placed. Give the run's final.pth.")
        self._recipe = partial(TrainedNetwork, saved, path)
        with torch.no_grad():
            trial = self._predict(torch.from_numpy(self.framing(np.zeros((1, 1, 3), np.uint8))[None]))
        if trial.best() is None:
            raise UserError(f"{path} is from a stage that classifies nothing. Give the last stage's final.pth.")
        self.num_novel = 0 if trial.novel is None else trial.novel.shape[-1]
        self.assigns_known = trial.novel is None or trial.joint is not None

    @property
    def precision(self) -> str:
        """As when it was scored."""
        return "fp32"

    def recipe(self) -> Callable[[], Network]:
        return self._recipe

    def forward(self, squares: Tensor) -> Tensor:
        logits = self._predict(squares).best()
        assert logits is not None
        return torch.cat([logits.float().softmax(-1), self.model.novelty(logits.float())[:, None]], dim=1)

    def _predict(self, squares: Tensor) -> Prediction:
        return self.model.test_step(dict(images=squares))[0]
