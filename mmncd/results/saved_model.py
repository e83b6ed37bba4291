"""Any saved model as `predict` and `deploy` use it: from pixels to scores, with its names and its threshold."""

import warnings
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmncd.embedding.encoder import framing_of
from mmncd.errors import UserError
from mmncd.files.names import plain, same_name
from mmncd.models.stored import build_stored, load_model
from mmncd.results.corrections import names_for
from mmncd.results.folder import MODEL, read_summary
from mmncd.structures import Prediction


class SavedModel(nn.Module):
    """uint8 [image, 3, side, side], as `framing` gives -> probabilities [image, class] and novelty [image].

    Args:
        source: A folder that `discover` wrote, a training run's work directory, or a model's file.
        names: A CSV file of `label` and `name`.
        wants_threshold: For a result of format 1, which has none, fit the classifier and a threshold anew.
    """

    def __init__(self, source: Path, names: Path | None, wants_threshold: bool = False) -> None:
        super().__init__()
        self.path = _find_model(source)
        self.model, saved = load_model(self.path)
        if wants_threshold and saved["model"]["backbone"]["type"] == "Projected" and source.is_dir():
            saved = _with_threshold(source) or saved
            self.model = build_stored(saved, self.path)
        self.framing, self.threshold = framing_of(saved), saved.get("threshold")

        with torch.no_grad():
            trial = self._predict(torch.from_numpy(self.framing(np.zeros((1, 1, 3), np.uint8))[None]))
        if trial.best() is None:
            raise UserError(f"{self.path} is from a stage that classifies nothing. Give the last stage's final.pth.")
        known, num_novel = saved["known_classes"], 0 if trial.novel is None else trial.novel.shape[-1]
        free = (label for number in count() if (label := f"new_{number:02}") not in known)
        labels = saved.get("labels") or [*known, *islice(free, num_novel)]
        titles = _renamed(labels, names, saved, self.path)
        self.known = set(titles[: len(known)])
        if trial.novel is None:
            warnings.warn(f"{self.path} has only been pretrained, so it assigns known classes only.", stacklevel=3)
        elif trial.joint is None:
            warnings.warn(f"{self.path} cannot tell known from novel, so it assigns clusters only.", stacklevel=3)
            titles = titles[len(known) :]
        self.classes = titles

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        logits = self._predict(squares).best()
        assert logits is not None
        return logits.float().softmax(-1), self.model.novelty(logits.float())

    def _predict(self, squares: Tensor) -> Prediction:
        return self.model.test_step(dict(images=squares))[0]


def _find_model(path: Path) -> Path:
    if not path.is_dir():
        return path
    if (path / "final.pth").exists():
        return path / "final.pth"
    read_summary(path)
    return path / MODEL


def _renamed(labels: list[str], table: Path | None, saved: dict[str, Any], made: Path) -> list[str]:
    titles = saved.get("names", labels)
    if table is None:
        return titles
    names = names_for(table, {*labels, *titles, *saved.get("former_labels", ())}, saved.get("run"), made)
    spellings: dict[str, str] = {}
    titles = [
        plain(name) if (name := names.get(label) or names.get(old)) else old
        for label, old in zip(labels, titles, strict=True)
    ]
    return [spellings.setdefault(same_name(title), title) for title in titles]


def _with_threshold(folder: Path) -> dict[str, Any] | None:
    from mmncd.discovery.fitting import Job, fit
    from mmncd.results.model import describe_fit
    from mmncd.results.result import Result
    from mmncd.results.state import JUNK
    from mmncd.results.workspace import Workspace

    try:
        work = Workspace.open(folder, Result.load(folder))
    except UserError as error:
        warnings.warn(f"{folder} has no threshold, and none can be fitted. {error}", stacklevel=4)
        return None
    ids = work.result.state.ids
    found = fit(work.features[ids != JUNK], ids[ids != JUNK], Job())
    warnings.warn(
        f"{folder} is of format 1, so its classifier is fitted anew. `mmncd refit` would store that.", stacklevel=4
    )
    return describe_fit(work.encoder, work.result, work.features, found) | {"run": None}
