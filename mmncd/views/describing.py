"""What the page is told about a project. It knows a photo by its row. A report may be shared, so no path is whole."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from mmncd.discovery.options import JUNK
from mmncd.project.project import Project

TYPICAL, DOUBTFUL = 10, 4  # photos on a class's card
MAX_SKIPPED = 500


def ranked(project: Project) -> dict[int, np.ndarray]:
    """The pile's rows in each class and in JUNK: the surest first, and those with an answer last."""
    start = project.batches.num_known
    rows = start + np.lexsort([column[start:] for column in (-project.confidence, project.answered, project.ids)])
    numbers, starts = np.unique(project.ids[rows], return_index=True)
    return dict(zip(numbers.tolist(), np.split(rows, starts[1:]), strict=True))


def describe(project: Project) -> dict[str, Any]:
    """Every class has a card. Its `example` is a known photo, if it has one."""
    members, cards, findings, settings = ranked(project), [], project.findings, project.settings
    numbers, firsts = np.unique(project.ids[: project.batches.num_known], return_index=True)
    examples = dict(zip(numbers.tolist(), firsts.tolist(), strict=True))
    nearest = {new: int(project.classes.roots[known]) for new, known in findings.nearest_known}
    for number in project.present:
        item, rows = project.classes[number], members.get(number, np.empty(0, int))
        open_to_doubt = rows[~project.answered[rows]]
        doubtful = open_to_doubt[::-1][: min(DOUBTFUL, len(rows) // 3)].tolist()
        typical = [row for row in rows[: TYPICAL + DOUBTFUL].tolist() if row not in doubtful][:TYPICAL]
        card = dict(id=number, label=item.label, name=item.name, isNew=item.is_new, size=len(rows))
        example = examples[number] if number in examples else typical[0]
        cards.append(card | dict(typical=typical, doubtful=doubtful, example=example, nearest=nearest.get(number)))
    if JUNK in members:
        junk = members[JUNK].tolist()
        card = dict(id=JUNK, label="Junk", name="", isNew=False, size=len(junk))
        cards.append(card | dict(typical=junk[:TYPICAL], doubtful=[], example=junk[0], nearest=None))
    summary = vars(findings) | vars(settings) | dict(backbone=_shortened(settings.backbone)) | project.counts()
    skipped = list(project.batches.skipped.items())[:MAX_SKIPPED]
    return dict(
        title=project.batches.piles[0].root.name,
        summary={key: value for key, value in summary.items() if key not in ("nearest_known", "usual_similarity")},
        classes=cards,
        skipped=[(_shortened(path)[-300:], re.sub(r"\S*[/\\]\S+[/\\]", "", reason)[:200]) for path, reason in skipped],
    )


def describe_photos(project: Project, rows: Iterable[int]) -> dict[int, dict[str, Any]]:
    """A `box` is x, y, width and height, in shares of its frame."""
    batches, photos = project.batches, {}
    for row in map(int, rows):
        box = batches.items[row].box
        photos[row] = dict(
            row=row,
            path=_shortened(batches.paths[row]),
            id=int(project.ids[row]),
            confidence=round(float(project.confidence[row]), 2),
            answered=bool(project.answered[row]),
            known=row < batches.num_known,
        ) | (dict(box=[round(share, 4) for share in box.shares()]) if box else {})
    return photos


def _shortened(path: str) -> str:
    """A path that leads out of the pile keeps only its last folder."""
    leads_out = path.startswith(("/", "\\", "../", "~")) or PureWindowsPath(path).drive
    return "/".join(PurePosixPath(path.replace("\\", "/").lstrip("/")).parts[-2:]) if leads_out else path


def render_page(view: dict[str, Any], live: bool) -> str:
    """One file, with the scripts of the `live` page or of the offline report."""
    return _template().render(view=view, live=live).encode(errors="replace").decode()  # a name need not be Unicode


@cache
def _template() -> Template:
    pages = Environment(loader=PackageLoader("mmncd.views", "page"), autoescape=True, undefined=StrictUndefined)
    return pages.get_template("page.html")
