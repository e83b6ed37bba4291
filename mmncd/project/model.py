"""A project as a classifier of further photos. It follows from the classes as they are, with or without a fit."""

import io
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
from scipy.special import softmax

from mmncd.discovery.arrays import in_chunks, renumber, sample_by_class
from mmncd.discovery.classifier import TEMPERATURE, Classifier
from mmncd.discovery.looks import SAMPLE, find_looks
from mmncd.discovery.options import JUNK, UNLABELLED
from mmncd.discovery.rejecting import novelty_threshold
from mmncd.discovery.sampling import as_things
from mmncd.errors import UserError
from mmncd.project.features import Embedded, complete, embedded, encoder_entries
from mmncd.project.project import Project
from mmncd.project.store import Store


@dataclass(frozen=True)
class Model:
    classifier: Classifier  # with one prototype for each look
    owners: np.ndarray  # [look]: its class, or JUNK
    threshold: float | None = None  # the novelty above which a photo fits no class

    def junk_shares(self, features: np.ndarray) -> np.ndarray:
        """The confidence that each image is junk, or 0 if it is not likely to be."""
        cosines, is_junk = self.classifier.cosines(features), self.owners == JUNK
        nearest_class = cosines[:, ~is_junk].max(1, keepdims=True)
        # What is unlike everything may be nearest to junk. So its cosine must be halfway to that of junk itself.
        halfway = (nearest_class + self.classifier.usual_similarity[is_junk]) / 2
        is_likely = (cosines[:, is_junk] > np.maximum(nearest_class, halfway)).any(1)
        return is_likely * softmax(cosines / TEMPERATURE, axis=1)[:, is_junk].sum(1)


def looks_of(project: Project, data: Embedded) -> tuple[np.ndarray, np.ndarray]:
    """Each row's look or UNLABELLED, and each look's class. Junk that is only a guess teaches nothing."""
    ids, first = project.ids, len(project.classes)
    labels = np.where(data.usable & (project.answered | (ids != JUNK)), ids, UNLABELLED)
    looks, owners = find_looks(data.features, labels, project.guesses["id"], first)
    return looks, np.r_[:first, owners].astype(int)


def fit_model(project: Project, data: Embedded, looks: np.ndarray, owners: np.ndarray) -> tuple[Model, np.ndarray]:
    """Without a threshold, and with one row of each burst that it has seen."""
    rows = np.flatnonzero((looks >= 0) & (project.batches.originals == np.arange(len(looks))))
    if not len(rows):
        raise UserError("Every image is junk, so there is nothing to learn from. Move some back to a class.")
    rows = rows[sample_by_class(looks[rows], SAMPLE, seed=0)]
    things = as_things(data.features, rows, renumber(looks[rows]), 0)
    return Model(Classifier.fit(things, things.labels), owners[np.unique(looks[rows])]), things.first_rows()


def with_scores(project: Project, data: Embedded, model: Model) -> Project:
    """With every row's novelty, and the classes that it is nearest to."""
    rows, depth = np.flatnonzero(data.usable), project.guesses["nearest"].shape[1]
    owners = np.r_[model.owners, [UNLABELLED] * depth]

    def scores(chunk: np.ndarray) -> np.ndarray:
        cosines = model.classifier.cosines(data.features[chunk])
        order = np.argsort(-np.pad(cosines, ((0, 0), (0, depth)), constant_values=-2))[:, :depth]
        return np.c_[model.classifier.novelty_of(cosines), owners[order]]

    found = in_chunks(scores, rows)
    return project.guess(rows, novelty=found[:, 0], nearest=found[:, 1:])


def model_of(store: Store, project: Project) -> Model:
    """The store keeps the last one. That also stands in while a class has no features, as its photos are away."""
    last, basis = _kept_model(store)
    if last and basis == basis_of(project):
        return last
    complete(store, project.settings.fingerprint, project.batches.entries)
    data = embedded(store, project)
    if last and basis.startswith(project.settings.fingerprint) and set(project.present) - set(project.ids[data.usable]):
        return last
    return finished(store, project, data, *fit_model(project, data, *looks_of(project, data)))


def finished(store: Store, project: Project, data: Embedded, model: Model, rows: np.ndarray) -> Model:
    """With the threshold that `rows` give, and kept in the store."""
    features = data.features[rows]
    model = Model(model.classifier, model.owners, novelty_threshold(features, model.classifier.classify(features)))
    keep_model(store, model, basis_of(project))
    return model


def basis_of(project: Project) -> str:
    """Names play no part in it."""
    content = project.batches.edition.encode() + project.ids.tobytes()
    return f"{project.settings.fingerprint} {sha256(content).hexdigest()}"


def keep_model(store: Store, model: Model, basis: str) -> None:
    about: dict[str, Any] = dict(owners=model.owners, threshold=[model.threshold] * (model.threshold is not None))
    np.savez(file := io.BytesIO(), **model.classifier.arrays(), **about, basis=basis)
    store.keep("model", file.getvalue())


def _kept_model(store: Store) -> tuple[Model | None, str]:
    if not (value := store.kept("model")):
        return None, ""
    with np.load(io.BytesIO(value)) as kept:
        return Model(Classifier.of(kept), kept["owners"], *kept["threshold"].tolist()), kept["basis"].item()


def model_entries(store: Store, project: Project, model: Model) -> dict[str, Any]:
    """What model.pth holds: the backbone and the classifier as one ordinary model, with one output for each look."""
    import torch

    classes = project.classes
    owners = classes.roots[np.where(model.owners < len(classes), model.owners, UNLABELLED)]
    is_known = (owners >= 0) & ~classes.are_new[owners]
    order = np.lexsort((owners, ~is_known, owners == JUNK))
    order = order[np.isin(owners[order], [*project.present, JUNK])]
    classifier, numbers = model.classifier.select(order), owners[order].tolist()
    saved, num_known = encoder_entries(store, project.settings.fingerprint), int(is_known[order].sum())
    fitted = {name: torch.tensor(array, dtype=torch.float32) for name, array in classifier.arrays().items()}
    cfg = dict(type="PrototypeClassifier", **saved["model"], num_known=num_known, num_novel=len(order) - num_known)
    return saved | {
        "model": cfg | dict(num_axes=classifier.axes.shape[1], temperature=TEMPERATURE),
        "state_dict": fitted | saved["state_dict"],
        "known_classes": [classes.titles[number] for number in numbers[:num_known]],
        "novel_classes": [],
        "labels": [classes[number].label if number >= 0 else "" for number in numbers],  # junk has none
        "names": [classes.titles[number] for number in numbers],
        "former_labels": [item.label for number, item in enumerate(classes) if number not in numbers],
        "run": project.findings.run,
        "threshold": model.threshold,
    }
