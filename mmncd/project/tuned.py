"""A project's backbone, tuned on its photos, and kept only if that helps on labels that were held back."""

import logging
import shutil
from dataclasses import replace
from hashlib import sha256

import numpy as np

from mmncd.discovery.arrays import TINY, UNLABELLED, sample_by_class
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.looks import SAMPLE
from mmncd.discovery.options import JUNK
from mmncd.discovery.rows import some_rows
from mmncd.discovery.sampling import as_things
from mmncd.files.safe import locked
from mmncd.project.features import complete, embedded, keep_encoder, load_encoder
from mmncd.project.model import looks_of
from mmncd.project.project import Project
from mmncd.project.settings import Settings
from mmncd.project.splitting import split_rows
from mmncd.project.store import Store
from mmncd.project.validating import shares_without, vouched_rows
from mmncd.tuning.training import Lesson, tune

logger = logging.getLogger(__name__)

FOLDER = ".tuning"  # within the result's, until the tuned result is saved
HELD_BACK = 0.2  # of the labels, up to
MOST_HELD_BACK = 1000


def tuned_settings(store: Store, frozen: Project, method: str) -> Settings:
    """Those of the tuned backbone, whose features are in the store then, or else the `frozen` result's."""
    data, settings = embedded(store, frozen), replace(frozen.settings, method=method)
    rows = vouched_rows(frozen, data)
    share = min(HELD_BACK, MOST_HELD_BACK / max(len(rows), 1))
    held = rows[split_rows(frozen, data, rows, [1 - share, share]) == 1] if len(rows) else rows
    if not len(held := held[np.isin(frozen.ids[held], frozen.ids[np.setdiff1d(rows, held)])]):
        logger.warning("There are too few labels to hold any back as a check, so the network stays frozen.")
        return settings
    labels = np.where(frozen.labelled, frozen.ids, UNLABELLED)
    name = f"{settings.fingerprint} {frozen.batches.edition} {sha256(labels.tobytes()).hexdigest()}"
    with locked(store.folder / FOLDER):
        encoder = load_encoder(store, settings.fingerprint)
        encoder = tune(encoder, _lesson(store, frozen, held), method, store.folder / FOLDER, name)
    tuned = replace(settings, fingerprint=encoder.fingerprint(), frozen=settings.fingerprint)
    keep_encoder(store, tuned.fingerprint, encoder, base=tuned.frozen)
    complete(store, tuned.fingerprint, frozen.batches.entries, "with the tuned network")
    before, after = (_score(store, replace(frozen, settings=each), held) for each in (settings, tuned))
    scores = f"the frozen network gets {before[0]:.1%} right, and the tuned one {after[0]:.1%}"
    verdict = "The tuned one is used" if after > before else "Tuning has not helped, so the frozen result is kept"
    logger.info(f"Of {len(held):,} labels that were held back, {scores}. {verdict}.")
    return tuned if after > before else settings


def clear_tuning(store: Store) -> None:
    shutil.rmtree(store.folder / FOLDER, ignore_errors=True)


def _lesson(store: Store, project: Project, held: np.ndarray) -> Lesson:
    """The rows `held` back count as unlabelled, in the class that the other rows give them."""
    data, ids, batches = embedded(store, project), project.ids.copy(), project.batches
    guessed, shares = shares_without(project, data, held, *looks_of(project, data))
    ids[guessed] = shares.argmax(1)
    rows = np.flatnonzero(data.usable & (ids != JUNK) & (batches.originals == np.arange(len(ids))))
    is_labelled = project.labelled[rows] & ~np.isin(rows, held)
    known = np.unique(ids[rows[is_labelled]])
    classes = np.unique(np.where(np.isin(ids[rows], known), 0, len(project.classes)) + ids[rows], return_inverse=True)[
        1
    ]
    some = sample_by_class(classes, SAMPLE, seed=0)
    things = as_things(data.features, rows[some], classes[some], 0)
    items, features = [batches.located(row) for row in rows.tolist()], some_rows(data.features, rows)
    return Lesson(items, features, classes, is_labelled, len(known), Classifier.fit(things, things.labels))


def _score(store: Store, project: Project, held: np.ndarray) -> tuple[float, float]:
    """The share of `held` that is right. A few labels often tie on that, so next comes the lead over the runner-up."""
    data = embedded(store, project)
    rows, shares = shares_without(project, data, held[data.usable[held]], *looks_of(project, data))
    logits, own = np.log(shares + TINY**5), (np.arange(len(rows)), project.ids[rows])
    leads = logits[own] - np.where(np.arange(shares.shape[1]) == project.ids[rows, None], -np.inf, logits).max(1)
    return float(np.mean(leads > 0)), float(leads.mean() / (leads.std() + TINY))
