"""Writing a fitted result out."""

import logging
from pathlib import Path

from mmncd.discovery.fitting import Fit
from mmncd.discovery.rows import Features
from mmncd.embedding.cache import open_cache
from mmncd.files.safe import write_text
from mmncd.files.saved import write_saved
from mmncd.results.folder import MODEL, REPORT, staged
from mmncd.results.model import describe_fit
from mmncd.results.result import Result
from mmncd.results.workspace import Workspace
from mmncd.review.report import render_report

logger = logging.getLogger(__name__)


def publish(work: Workspace, found: Fit, out: Path, with_report: bool = True) -> Result:
    """Replace the files in `out`, all at once. Return the result as it is saved."""
    with staged(out) as staging:
        saved = work.result.save(staging, out)
        write_saved(staging / MODEL, describe_fit(work.encoder, saved, work.features, found))
        if with_report:
            logger.info("Drawing the report.")
            write_report(staging, saved, work.features, found)
    return saved


def write_report(folder: Path, result: Result, features: Features, found: Fit) -> None:
    draft = found.draft
    with open_cache(result.summary["fingerprint"]) as cache:
        page = render_report(result, lambda rows: draft.things.place(features[rows], draft.space), cache.thumbnail)
    write_text(folder / REPORT, page)
