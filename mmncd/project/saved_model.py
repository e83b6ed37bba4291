"""Any saved model as `predict` and `deploy` use it: from pixels to scores, with its names and its threshold."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmncd.discovery.classifier import TEMPERATURE
from mmncd.discovery.options import JUNK
from mmncd.embedding.encoder import StoredEncoder
from mmncd.embedding.network import Network
from mmncd.ops import prototypes
from mmncd.project.classes import Class, Classes
from mmncd.project.corrections import with_names
from mmncd.project.project import Project

FITTED = ("centre", "axes", "matrix", "lift", "floor", "prototypes", "usual_similarity")


class SavedModel(nn.Module):
    """uint8 [image, 3, side, side], as `framing` gives -> scores [image, class] and novelty [image].

    Args:
        saved: What the model's file holds, and `path` is that file.
        names: A CSV file of `label` and `name`.
        project: The project that the model follows from. It knows the classes of its own photos.
    """

    members: Tensor  # [output, class]: 1 where an output of the network is a look of the class

    def __init__(
        self, saved: Mapping[str, Any], path: Path, names: Path | None = None, project: Project | None = None
    ) -> None:
        super().__init__()
        self.path, self.project, self.threshold = path, project, saved.get("threshold")
        self.network: Network
        if saved["model"]["type"] == "PrototypeClassifier":
            self.network, self.temperature = StoredEncoder(saved, path), saved["model"]["temperature"]
            self.fitted = nn.ParameterDict({name: saved["state_dict"][name] for name in FITTED}).requires_grad_(False)
            num_novel, assigns_known = saved["model"]["num_novel"], True
        else:
            from mmncd.embedding.trained import TrainedNetwork  # MMEngine takes seconds to import

            self.network = trained = TrainedNetwork(saved, path)
            num_novel, assigns_known = trained.num_novel, trained.assigns_known
            if not (num_novel and assigns_known):
                limit = "has only been pretrained, so it assigns known classes"
                limit = "cannot tell known from novel, so it assigns clusters" if num_novel else limit
                warnings.warn(f"{path} {limit} only.", stacklevel=3)
        self.framing = self.network.framing

        classes, outputs = _classes_of(saved, num_novel)
        classes = with_names(classes, names, saved.get("run")) if names else classes
        outputs = classes.roots[outputs[0 if assigns_known else len(saved["known_classes"]) :]].tolist()
        numbers = list(dict.fromkeys(outputs))
        self.junk, self.unknown = classes.reserved("junk"), classes.reserved("unknown")
        self.classes = [classes.titles[number] or self.junk for number in numbers]
        self.are_new = classes.are_new[numbers].tolist()
        self.register_buffer("members", (torch.tensor(outputs)[:, None] == torch.tensor(numbers)).float())

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        return self.conclude(self.network(squares))

    def conclude(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """From what `network` gives: the features of a result's model, or the whole answer of a trained one."""
        if isinstance(self.network, StoredEncoder):
            cosines = prototypes.cosines(outputs, dict(self.fitted))
            shares = (cosines / self.temperature).softmax(-1)
            novelty = prototypes.novelty(cosines, self.fitted["usual_similarity"])
        else:
            shares, novelty = outputs[:, :-1], outputs[:, -1]
        if self.threshold is not None:  # a softmax is sure of the nearest class, however far away that is
            shares = shares * (-(novelty[:, None] - self.threshold).clamp(0, 1) / TEMPERATURE).exp()
        return shares @ self.members, novelty


def _classes_of(saved: Mapping[str, Any], num_novel: int) -> tuple[Classes, list[int]]:
    """The model's classes, and the class of each of its outputs."""
    known = saved["known_classes"]
    if "labels" not in saved:
        classes = Classes(tuple(Class(name, is_new=False) for name in known)).with_more(num_novel)
        return classes, list(range(len(classes)))
    outputs = [Class(label, name) for label, name in zip(saved["labels"], saved["names"], strict=True)]
    outputs[: len(known)] = [replace(item, is_new=False) for item in outputs[: len(known)]]
    entries = [*dict.fromkeys(item for item in outputs if item.label), *map(Class, saved["former_labels"])]
    return Classes(tuple(entries)), [entries.index(item) if item.label else JUNK for item in outputs]
