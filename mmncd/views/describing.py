"""What the page is told about a project. It knows a photo by its row. A report may be shared, so no path is whole."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined, Template

from mmncd.discovery.options import JUNK
from mmncd.listings.items import has_boxes
from mmncd.project.project import Project

MAX_SKIPPED = 500
PAGE = Path(__file__).with_name("page")
SHARED_FILES = ("dom.js", "state.js", "photos.js", "cards.js", "map.js", "viewer.js", "going.js", "page.js", "page.css")


def describe(project: Project) -> dict[str, Any]:
    """With a few numbers for every row, from which the page makes its lists. So a filter needs no server."""
    findings, settings, batches = project.findings, project.settings, project.batches
    nearest = {new: int(project.classes.roots[known]) for new, known in findings.nearest_known}
    summary = vars(findings) | vars(settings) | dict(backbone=_shortened(settings.backbone)) | project.counts()

    def card(number: int) -> dict[str, Any]:
        item, size = project.classes[number], int(project.sizes[number])
        return dict(
            id=number, label=item.label, name=item.name, isNew=item.is_new, size=size, nearest=nearest.get(number)
        )

    classes = [
        *map(card, project.present),
        dict(id=JUNK, label="Junk", name="", isNew=False, size=summary["num_junk"]),
    ]
    skipped = list(batches.skipped.items())[:MAX_SKIPPED]
    return dict(
        title=batches.piles[0].root.name,
        unit=_unit(project),
        summary={key: value for key, value in summary.items() if key not in ("nearest_known", "usual_similarity")},
        classes=classes,
        batches=[dict(name=batch.root.name, size=len(batch.items)) for batch in batches.entries],
        ids=project.ids.tolist(),
        scores=scores(project).tolist(),
        sources=np.select([project.answered, project.labelled], [1, 2], 0).tolist(),  # guess, answer, known
        skipped=[(_shortened(path)[-300:], re.sub(r"\S*[/\\]\S+[/\\]", "", reason)[:200]) for path, reason in skipped],
    )


def scores(project: Project) -> np.ndarray:
    """[row]: the last fit's confidence, in ten thousandths. An answer leaves it, so that lists keep their order."""
    return (10_000 * np.nan_to_num(project.guesses["confidence"])).round().astype(int)


def describe_photo(project: Project, row: int) -> dict[str, Any]:
    """A `box` is x, y, width and height, and then the width and height of its frame."""
    return dict(path=_shortened(project.batches.paths[row]), box=project.batches.items[row].box)


def counted(project: Project, rows: Sequence[int]) -> str:
    return f"{len(rows):,} {_unit(project)[len(rows) != 1]}"


def _unit(project: Project) -> tuple[str, str]:
    return ("box", "boxes") if any(has_boxes(batch.items) for batch in project.batches.piles) else ("photo", "photos")


def _shortened(path: str) -> str:
    """A path that leads out of the pile keeps only its last folder."""
    leads_out = path.startswith(("/", "\\", "../", "~")) or PureWindowsPath(path).drive
    return "/".join(PurePosixPath(path.replace("\\", "/").lstrip("/")).parts[-2:]) if leads_out else path


def render_page(view: dict[str, Any], own_files: Sequence[Path], is_served: bool) -> str:
    """One file, with the shared scripts and styles, and then those of the report or of the served page."""
    files = [*(PAGE / name for name in SHARED_FILES), *own_files]
    script, style = ("\n".join(f.read_text("utf-8") for f in files if f.suffix == end) for end in (".js", ".css"))
    page = _template().render(view=view, script=script, style=style, is_served=is_served)
    return page.encode(errors="replace").decode()  # a name need not be Unicode


@cache
def _template() -> Template:
    pages = Environment(autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = dict(separators=(",", ":"))
    return pages.from_string((PAGE / "page.html").read_text("utf-8"))
