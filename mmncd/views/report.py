"""report.html: the page as one offline file, with as many photos as fit."""

import base64
import json
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np

from mmncd.embedding.keys import frame_key
from mmncd.project.project import Project
from mmncd.project.store import Store
from mmncd.views.describing import PAGE, describe, describe_photo, render_page, scores
from mmncd.views.layout import MAX_DOTS, map_of

PHOTO_BYTES = 13_500_000  # of the page's 15 MB
TYPICAL, DOUBTFUL = 10, 4  # photos on a class's card


def render_report(store: Store, project: Project) -> str:
    view, keys, places = describe(project), project.batches.keys, map_of(store, project)
    photos, frames, budget = {}, dict[str, str](), PHOTO_BYTES - len(json.dumps(view))
    with store.images(project.settings.fingerprint) as images:
        for row in dict.fromkeys(chain(_featured(project), places)):
            photo, frame = describe_photo(project, row), {}
            photo["webp"] = base64.b64encode(images.thumbnail(keys[row])).decode()
            if photo["box"]:
                photo["frame"] = (key := frame_key(keys[row])).hex()
                frame = {} if key.hex() in frames else {key.hex(): base64.b64encode(images.thumbnail(key)).decode()}
            if (budget := budget - len(json.dumps([photo, frame]))) < 0:
                break
            photos[row] = photo
            frames |= frame
    dots = [[row, *place] for row, place in places.items() if row in photos]
    return render_page(view | dict(photos=photos, frames=frames, places=dots), [PAGE / "offline.js"], is_served=False)


def _featured(project: Project) -> list[int]:
    """The rows for the cards, in turns so that none stays empty, and one of each known class that a card refers to."""
    start = project.batches.num_known
    rows = start + np.lexsort([column[start:] for column in (-scores(project), project.labelled, project.ids)])
    queues = [
        list(_in_turns(own[:TYPICAL].tolist(), own[~project.labelled[own]][::-1][:DOUBTFUL].tolist()))
        for own in np.split(rows, np.unique(project.ids[rows], return_index=True)[1][1:])
    ]
    numbers, firsts = np.unique(project.ids[:start], return_index=True)
    examples = firsts[np.isin(numbers, project.classes.roots[[known for _, known in project.findings.nearest_known]])]
    return list(_in_turns(*queues, *examples[:, None].tolist()))[:MAX_DOTS]


def _in_turns(*queues: Sequence[int]) -> Iterator[int]:
    return (row for turn in zip_longest(*queues) for row in turn if row is not None)
