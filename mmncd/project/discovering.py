"""`discover` and `refit` on a store. Embedding takes long, so it comes first, and holds up no other writer."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mmncd.devices import announce, current_device
from mmncd.embedding.encoder import Encoder
from mmncd.errors import UserError
from mmncd.listings.columns import Choice
from mmncd.listings.items import Listing
from mmncd.listings.reading import read_listing
from mmncd.project.adding import Known, as_batch, in_order, with_added, with_inputs, with_more_known
from mmncd.project.batches import Batch
from mmncd.project.corrections import with_corrections, with_names
from mmncd.project.features import complete, embed_items, keep_encoder, keep_images, load_encoder
from mmncd.project.learning import learn
from mmncd.project.project import Project
from mmncd.project.settings import Settings
from mmncd.project.store import Store

logger = logging.getLogger(__name__)


def discover_into(
    store: Store,
    known: Listing | None,
    source: Mapping[str, str | None],
    pile: Listing,
    settings: Settings,
    num_new: int | None,
    salvaged: Project,
) -> Project:
    """`source` says where `known` was read from. `salvaged` is what to go on from if the store is empty."""
    logger.info("Loading the backbone %s.", settings.backbone)
    encoder = Encoder(settings.backbone, settings.size).to(current_device())
    announce(current_device(), encoder.precision)
    fingerprint = encoder.fingerprint()
    settings = replace(settings, size=encoder.framing.canvas, fingerprint=fingerprint)
    # The known images go first, so that a class of damaged files is found before the pile's turn.
    examples, labels = _read(store, fingerprint, encoder, known, "known images") if known else (Batch(), ())
    batch, _ = _read(store, fingerprint, encoder, pile, "the pile")
    settings.check(num_new, known is not None, len(batch.items))
    keep_images(store, fingerprint, [*examples.keys, *batch.keys])
    keep_encoder(store, fingerprint, encoder)
    complete(store, fingerprint, store.load().batches.piles[1:])
    logger.info("Finding classes.")
    with store.writing() as earlier:
        project = replace(earlier if earlier.step else salvaged, settings=settings)
        project = with_inputs(project, (replace(examples, source=source), labels), batch)
        if gone := len(earlier.batches.row_of.keys() - project.batches.row_of.keys()):
            logger.info("%d image(s) are no longer among the inputs, and leave. `mmncd undo` brings them back.", gone)
        return store.save(learn(store, project, num_new, afresh=True).as_new_run(), f"discovering in {batch.root.name}")


def refit_in(
    store: Store, add: Listing | None, names: Path | None, corrections: Path | None
) -> tuple[Project, Project]:
    """The project with all that was given, before the fit and after it."""
    project = store.load()
    fingerprint = project.settings.fingerprint
    encoder = load_encoder(store, fingerprint)
    known = _known_again(store, project, encoder)
    batch = _read(store, fingerprint, encoder, add, "the new batch")[0] if add else None
    keep_images(store, fingerprint, [*(known[0].keys if known else ()), *(batch.keys if batch else ())])
    complete(store, fingerprint, project.batches.entries)
    with store.writing() as project:
        if project.settings.fingerprint != fingerprint:
            raise UserError("Another command has changed the backbone meanwhile. Run this one again.")
        had_classes, done = _known_classes(project), []
        project = with_more_known(project, *known) if known else project
        # A class that KNOWN has gained may be one that the pile has as new. So the untouched ones are found afresh.
        if afresh := bool(_known_classes(project) - had_classes):
            project = replace(project, settings=project.settings.for_more_photos())
        if batch:
            had, project = len(project.ids), with_added(project, batch)
            done.append(f"adding {len(project.ids) - had:,} from {batch.root.name}")
        if names:
            project = replace(project, classes=with_names(project.classes, names, project.findings.run))
            done.append(f"the names in {names.name}")
        if corrections:
            project, count = with_corrections(project, corrections)
            done.append(f"the {count:,} correction(s) in {corrections.name}")
        logger.info("Finding classes.")
        return project, store.save(
            learn(store, project, afresh=afresh), f"refitting, with {' and '.join(done)}" if done else "refitting"
        )


def _known_classes(project: Project) -> set[int]:
    return set(project.classes.roots[list(project.batches.known.labels)].tolist())


def _read(store: Store, fingerprint: str, encoder: Encoder, listing: Listing, title: str) -> Known:
    items = [item.rooted_at(listing.root) for item in listing.items]
    return as_batch(listing, embed_items(store, fingerprint, encoder, items, title))


def _known_again(store: Store, project: Project, encoder: Encoder) -> Known | None:
    """KNOWN may have gained photos or classes."""
    known = project.batches.known
    if not (path := known.source.get("path")) or not Path(source := known.file(path)).exists():
        return None
    try:
        choice = Choice(known.source.get("path_column"), known.source.get("label_column"))
        listing = in_order(read_listing(source, "KNOWN", choice, True))
        return _read(store, project.settings.fingerprint, encoder, listing, "known images")
    except UserError as error:
        warnings.warn(f"The known photos stay as they were, since {source} cannot be read again. {error}", stacklevel=2)
        return None
