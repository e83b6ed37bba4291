"""report.html: the page as one offline file, with as many photos as fit."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np

from mmncd.embedding.keys import frame_key
from mmncd.results.result import Result
from mmncd.review.layout import MAX_DOTS, lay_out
from mmncd.review.view import describe, describe_photos, render_page

PHOTO_BYTES = 13_500_000  # of the page's 15 MB


def render_report(
    result: Result, points: Callable[[list[int]], np.ndarray], thumbnail: Callable[[bytes], bytes]
) -> str:
    """`points` places rows in the space of the labels, and `thumbnail` gives the WebP of a key."""
    view, state = describe(result), result.state
    nearest = {card["nearest"] for card in view["classes"]}
    examples = [card["example"] for card in view["classes"] if card["id"] in nearest]
    # First the cards' photos, in turns so that none stays empty, and then others at random.
    queues = [list(_in_turns(card["typical"], card["doubtful"])) for card in view["classes"]]
    others = (state.num_known + np.random.default_rng(0).permutation(len(result.inputs.unlabelled))[:MAX_DOTS]).tolist()
    rows = list(dict.fromkeys(chain(_in_turns(*queues, *([row] for row in examples)), others)))[:MAX_DOTS]

    photos, frames, budget = {}, dict[str, str](), PHOTO_BYTES - len(json.dumps(view))
    for row, photo in describe_photos(result, rows).items():
        photo["webp"], frame = base64.b64encode(thumbnail(state.keys[row])).decode(), {}
        if "box" in photo:
            photo["frame"] = (key := frame_key(state.keys[row])).hex()
            frame = {} if key.hex() in frames else {key.hex(): base64.b64encode(thumbnail(key)).decode()}
        if (budget := budget - len(json.dumps([photo, frame]))) < 0:
            break
        photos[row] = photo
        frames |= frame
    dots = [row for row in photos if row >= state.num_known]
    places = dict(zip(dots, lay_out(points(dots)).round(3).tolist(), strict=True))
    return render_page(view | dict(photos=photos, frames=frames, places=places), live=False)


def _in_turns(*queues: Sequence[int]) -> Iterator[int]:
    return (row for turn in zip_longest(*queues) for row in turn if row is not None)
