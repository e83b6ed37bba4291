"""report.html: the page as one offline file, with as many photos as fit."""

import base64
import json
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from mmncd.embedding.keys import frame_key
from mmncd.project.project import Project
from mmncd.project.store import Store
from mmncd.views.describing import describe, describe_photos, render_page
from mmncd.views.layout import MAX_DOTS, map_of

PHOTO_BYTES = 13_500_000  # of the page's 15 MB


def render_report(store: Store, project: Project) -> str:
    view, keys, places = describe(project), project.batches.keys, map_of(store, project)
    nearest = {card["nearest"] for card in view["classes"]}
    examples = [card["example"] for card in view["classes"] if card["id"] in nearest]
    # First the cards' photos, in turns so that none stays empty, and then the map's.
    queues = [list(_in_turns(card["typical"], card["doubtful"])) for card in view["classes"]]
    featured = list(_in_turns(*queues, *([row] for row in examples)))[:MAX_DOTS]

    photos, frames, budget = {}, dict[str, str](), PHOTO_BYTES - len(json.dumps(view))
    with store.images(project.settings.fingerprint) as images:
        for row, photo in describe_photos(project, dict.fromkeys(chain(featured, places))).items():
            photo["webp"], frame = base64.b64encode(images.thumbnail(keys[row])).decode(), {}
            if "box" in photo:
                photo["frame"] = (key := frame_key(keys[row])).hex()
                frame = {} if key.hex() in frames else {key.hex(): base64.b64encode(images.thumbnail(key)).decode()}
            if (budget := budget - len(json.dumps([photo, frame]))) < 0:
                break
            photos[row] = photo
            frames |= frame
    places = {row: place for row, place in places.items() if row in photos}
    return render_page(view | dict(photos=photos, frames=frames, places=places), live=False)


def _in_turns(*queues: Sequence[int]) -> Iterator[int]:
    return (row for turn in zip_longest(*queues) for row in turn if row is not None)
