"""What the page is told about a result. A photo is known to it by its row."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mmncd.results.result import Result
from mmncd.results.state import JUNK, State

TYPICAL, DOUBTFUL = 10, 4  # photos on a class's card
MAX_SKIPPED = 500


def ranked(state: State) -> dict[int, np.ndarray]:
    """The pile's rows in each class and in JUNK: the surest first, and those with an answer last."""
    rows = state.num_known + np.lexsort(
        [column[state.num_known :] for column in (-state.confidence, state.answered, state.ids)]
    )
    numbers, starts = np.unique(state.ids[rows], return_index=True)
    return dict(zip(numbers.tolist(), np.split(rows, starts[1:]), strict=True))


def describe(result: Result) -> dict[str, Any]:
    """Every class has a card. Its `example` is a known photo, if it has one."""
    state, members, cards = result.state, ranked(result.state), []
    numbers, firsts = np.unique(state.ids[: state.num_known], return_index=True)
    examples = dict(zip(numbers.tolist(), firsts.tolist(), strict=True))
    nearest = {state.find(new): state.find(known) for new, known in result.summary.get("nearest_known", {}).items()}
    for number in state.present:
        item, rows = state.classes[number], members.get(number, np.empty(0, int))
        open_to_doubt = rows[~state.answered[rows]]
        doubtful = open_to_doubt[::-1][: min(DOUBTFUL, len(rows) // 3)].tolist()
        typical = [row for row in rows[: TYPICAL + DOUBTFUL].tolist() if row not in doubtful][:TYPICAL]
        card = dict(id=number, label=item.label, name=item.name, isNew=item.is_new, size=len(rows))
        example = examples[number] if number in examples else typical[0]
        cards.append(card | dict(typical=typical, doubtful=doubtful, example=example, nearest=nearest.get(number)))
    if JUNK in members:
        junk = members[JUNK].tolist()
        card = dict(id=JUNK, label="Junk", name="", isNew=False, size=len(junk))
        cards.append(card | dict(typical=junk[:TYPICAL], doubtful=[], example=junk[0], nearest=None))
    shown = ("num_new_range", "num_new_estimated", "self_check", "warnings", "all_new", "method", "backbone", "run")
    return dict(
        title=result.inputs.pile.resolve().name,
        summary={key: result.summary.get(key) for key in shown} | result.counts(),
        classes=cards,
        skipped=[(path[-300:], reason[:200]) for path, reason in result.inputs.skipped[:MAX_SKIPPED]],
    )


def describe_photos(result: Result, rows: Iterable[int]) -> dict[int, dict[str, Any]]:
    """A `box` is x, y, width and height, in shares of its frame."""
    state, photos = result.state, {}
    known = [item for items in result.inputs.classes.values() for item in items]
    for row in map(int, rows):
        is_known = row < state.num_known
        path, box = known[row] if is_known else result.inputs.unlabelled[row - state.num_known]
        photos[row] = dict(
            row=row,
            # The folders above a photo's own are left out, since a report may be shared.
            path="/".join(Path(path).parts[-2:]) if is_known or Path(path).is_absolute() else path,
            id=int(state.ids[row]),
            confidence=round(float(state.confidence[row]), 2),
            answered=bool(state.answered[row]),
            known=is_known,
        ) | (dict(box=[round(share, 4) for share in box.shares()]) if box else {})
    return photos


def render_page(view: dict[str, Any], live: bool) -> str:
    """One file, with the scripts of the `live` page or of the offline report."""
    templates = Environment(loader=PackageLoader("mmncd.review", "."), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("page.html").render(view=view, live=live)
    return page.encode(errors="replace").decode()  # a file name need not be valid Unicode
