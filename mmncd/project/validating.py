"""Cross-validating a project's classifier on the photos that a person vouches for."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mmncd.discovery.arrays import UNLABELLED, class_sums, in_chunks
from mmncd.discovery.classifier import TEMPERATURE
from mmncd.discovery.options import JUNK
from mmncd.errors import UserError
from mmncd.project.features import Embedded
from mmncd.project.model import fit_model, looks_of
from mmncd.project.project import Project
from mmncd.project.splitting import split_rows

FOLDS = 5
SUSPECT_ODDS = 3  # for another class against a photo's own


class HeldOut(NamedTuple):
    rows: np.ndarray
    shares: np.ndarray  # [row, class]: by a classifier that has not seen the row, nor a near twin of it


def vouched_rows(project: Project, data: Embedded) -> np.ndarray:
    """The known photos and the answers, without junk and copies."""
    is_first = project.batches.originals == np.arange(len(project.ids))
    return np.flatnonzero(project.labelled & data.usable & is_first & (project.ids != JUNK))


def shares_without(
    project: Project, data: Embedded, held: np.ndarray, looks: np.ndarray, owners: np.ndarray
) -> HeldOut:
    """Of the rows `held`, those whose class the other rows still teach."""
    looks = np.where((owners[looks] == JUNK) | np.isin(np.arange(len(looks)), held), UNLABELLED, looks)
    model, _ = fit_model(project, data, looks, owners)
    rows = held[np.isin(project.ids[held], model.owners)]
    cosines = in_chunks(lambda chunk: model.classifier.cosines(data.features[chunk]), rows)
    return HeldOut(rows, class_sums(softmax(cosines / TEMPERATURE, axis=1).T, model.owners, len(project.classes)).T)


def cross_validated(project: Project, data: Embedded) -> HeldOut:
    """The pile's guesses teach in every fold, as they do the result's own model."""
    rows = vouched_rows(project, data)
    if np.sum(np.bincount(project.ids[rows]) >= FOLDS) < 2:
        raise UserError(f"Cross-validation needs two classes with {FOLDS} known photos or answers each. Give LABELLED.")
    folds, looks = split_rows(project, data, rows, [1] * FOLDS), looks_of(project, data)
    parts = [shares_without(project, data, rows[folds == fold], *looks) for fold in np.unique(folds)]
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def suspects(shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The places whose label is probably wrong, the likeliest first."""
    own = shares[np.arange(len(labels)), labels]
    order = np.argsort(own - shares.max(1), kind="stable")
    return order[(shares.max(1) > SUSPECT_ODDS * own)[order]]
