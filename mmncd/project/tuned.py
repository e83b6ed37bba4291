"""A project's backbone, tuned on its photos, and kept only if that helps on labels that were held back."""

import logging
import shutil
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from mmncd.discovery.arrays import TINY, renumber, sample_by_class
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.looks import SAMPLE
from mmncd.discovery.options import JUNK
from mmncd.discovery.rows import some_rows
from mmncd.discovery.sampling import as_things
from mmncd.errors import UserError
from mmncd.files.safe import locked
from mmncd.project.features import Embedded, complete, embedded, keep_encoder, load_encoder
from mmncd.project.model import basis_of, looks_of
from mmncd.project.project import Project
from mmncd.project.settings import Settings
from mmncd.project.splitting import split_rows
from mmncd.project.store import Store
from mmncd.project.validating import shares_without, vouched_rows
from mmncd.tuning.training import Lesson, tune

logger = logging.getLogger(__name__)

FOLDER = ".tuning"  # within the result's, until the tuned result is saved
HELD_BACK = 0.2  # of the labels
FEWEST_HELD_BACK, MOST_HELD_BACK = 5, 1000


def tuned_settings(store: Store, frozen: Project, method: str) -> Settings:
    """Those of the tuned backbone, whose features are in the store then, or else the `frozen` result's."""
    data, settings, batches = embedded(store, frozen), replace(frozen.settings, method=method), frozen.batches.entries
    _require_photos(
        frozen, data, there := np.array([Path(file).is_file() for batch in batches for file in batch.files()])
    )
    if len(held := _held_back(frozen, data, there)) < FEWEST_HELD_BACK:
        logger.warning(
            f"Tuning needs about {FEWEST_HELD_BACK / HELD_BACK:.0f} labels to check itself, so the network is frozen."
        )
        return settings
    name = f"{basis_of(frozen)} {sha256(frozen.labelled.tobytes()).hexdigest()}"
    with locked(store.folder / FOLDER):
        encoder = load_encoder(store, settings.fingerprint)
        encoder = tune(encoder, _lesson(frozen, data, held), method, store.folder / FOLDER, name)
    tuned = replace(settings, fingerprint=encoder.fingerprint(), frozen=settings.fingerprint)
    keep_encoder(store, tuned.fingerprint, encoder, base=tuned.frozen)
    complete(store, tuned.fingerprint, batches, "with the tuned network")
    anew = embedded(store, replace(frozen, settings=tuned))
    _require_photos(frozen, data, anew.usable)  # their files may hold other photos by now
    before, after = (_score(frozen, each, held[anew.usable[held]]) for each in (data, anew))
    scores = f"the frozen network gets {before[0]:.1%} right, and the tuned one {after[0]:.1%}"
    scores += f", by a {'clearer' if after > before else 'less clear'} lead" * (before[0] == after[0])
    verdict = "So the tuned one is used" if after > before else "So the frozen one is used"
    logger.info(f"Of {len(held):,} labels that were held back, {scores}. {verdict}.")
    return tuned if after > before else settings


def _require_photos(project: Project, data: Embedded, there: np.ndarray) -> None:
    """The tuned network would know nothing of a class whose photos it cannot see."""
    if lacking := set(project.ids[data.usable]) - set(project.ids[data.usable & there]) - {JUNK}:
        raise UserError(
            f"Tuning needs the photos themselves, and none of {project.classes.titles[min(lacking)]} is there. "
            "If they have moved, run: mmncd relocate DIR OLD NEW"
        )


def _held_back(project: Project, data: Embedded, there: np.ndarray) -> np.ndarray:
    """Of classes that keep other labels, and with no near twin among those."""
    rows = np.intersect1d(vouched_rows(project, data), np.flatnonzero(there))
    share = min(HELD_BACK, MOST_HELD_BACK / max(len(rows), 1))
    held = rows[split_rows(project, data, rows, [1 - share, share]) == 1] if len(rows) else rows
    return held[np.isin(project.ids[held], project.ids[np.setdiff1d(rows, held)])]


def clear_tuning(store: Store) -> None:
    shutil.rmtree(store.folder / FOLDER, ignore_errors=True)


def _lesson(project: Project, data: Embedded, held: np.ndarray) -> Lesson:
    """The rows `held` back count as unlabelled, in the class that the other rows give them."""
    ids, batches = project.ids.copy(), project.batches
    guessed, shares = shares_without(project, data, held, *looks_of(project, data))
    ids[guessed] = shares.argmax(1)
    rows = np.flatnonzero(data.usable & (ids != JUNK) & (batches.originals == np.arange(len(ids))))
    is_labelled = project.labelled[rows] & ~np.isin(rows, held)
    known = np.unique(ids[rows[is_labelled]])
    classes = renumber(ids[rows] + len(project.classes) * ~np.isin(ids[rows], known))
    some = sample_by_class(classes, SAMPLE, seed=0)
    things = as_things(data.features, rows[some], classes[some], 0)
    items, features = [batches.located(row) for row in rows.tolist()], some_rows(data.features, rows)
    return Lesson(
        items,
        [batches.keys[row] for row in rows],
        features,
        classes,
        is_labelled,
        len(known),
        Classifier.fit(things, things.labels),
    )


def _score(project: Project, data: Embedded, held: np.ndarray) -> tuple[float, float]:
    """The share of `held` that is right. A few labels often tie on that, so next comes the lead over the runner-up."""
    rows, shares = shares_without(project, data, held, *looks_of(project, data))
    logits, own = np.log(shares + TINY**5), (np.arange(len(rows)), project.ids[rows])
    leads = logits[own] - np.where(np.arange(shares.shape[1]) == project.ids[rows, None], -np.inf, logits).max(1)
    return float(np.mean(leads > 0)), float(leads.mean() / (leads.std() + TINY))
