"""Any saved model as `predict` and `deploy` use it: from pixels to scores, with its names and its threshold."""

import warnings
from itertools import count, islice
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from mmncd.embedding.encoder import StoredEncoder
from mmncd.embedding.network import Network
from mmncd.errors import UserError
from mmncd.files.names import plain, same_name
from mmncd.files.saved import read_saved
from mmncd.ops import prototypes
from mmncd.results.corrections import names_for
from mmncd.results.folder import MODEL, read_summary

FITTED = ("centre", "axes", "matrix", "lift", "floor", "prototypes", "usual_similarity")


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
        saved = read_saved(self.path)
        if wants_threshold and saved["model"]["backbone"]["type"] == "Projected" and source.is_dir():
            saved = _with_threshold(source) or saved
        known = saved["known_classes"]
        self.network: Network
        if saved["model"]["type"] == "PrototypeClassifier":
            self.network, self.temperature = StoredEncoder(saved, self.path), saved["model"]["temperature"]
            self.fitted = nn.ParameterDict({name: saved["state_dict"][name] for name in FITTED}).requires_grad_(False)
            num_novel, assigns_known = saved["model"]["num_novel"], True
        else:
            from mmncd.embedding.trained import TrainedNetwork  # MMEngine takes seconds to import

            self.network = trained = TrainedNetwork(saved, self.path)
            num_novel, assigns_known = trained.num_novel, trained.assigns_known
            if not (num_novel and assigns_known):
                limit = "has only been pretrained, so it assigns known classes"
                limit = "cannot tell known from novel, so it assigns clusters" if num_novel else limit
                warnings.warn(f"{self.path} {limit} only.", stacklevel=3)
        self.framing, self.threshold = self.network.framing, saved.get("threshold")
        free = (label for number in count() if (label := f"new_{number:02}") not in known)
        titles = _renamed(saved.get("labels") or [*known, *islice(free, num_novel)], names, saved, self.path)
        self.known, self.classes = set(titles[: len(known)]), titles[0 if assigns_known else len(known) :]

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        return self.conclude(self.network(squares))

    def conclude(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """From what `network` gives: the features of a result's model, or the whole answer of a trained one."""
        if not isinstance(self.network, StoredEncoder):
            return outputs[:, :-1], outputs[:, -1]
        cosines = prototypes.cosines(outputs, dict(self.fitted))
        return (cosines / self.temperature).softmax(-1), prototypes.novelty(cosines, self.fitted["usual_similarity"])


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
    from mmncd.discovery.rows import some_rows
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
    found = fit(some_rows(work.features, ids != JUNK), ids[ids != JUNK], Job())
    warnings.warn(
        f"{folder} is of format 1, so its classifier is fitted anew. `mmncd refit` would store that.", stacklevel=4
    )
    return describe_fit(work.encoder, work.result, work.features, found) | {"run": None}
