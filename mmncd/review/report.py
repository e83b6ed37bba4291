"""report.html: one offline page on which a person checks and names what `discover` found."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.spatial import KDTree
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

TYPICAL, DOUBTFUL = 10, 4  # photos on a class's card
MAX_PHOTOS = 2_000
MAX_ROWS = 500  # of known classes, and of skipped files
PHOTO_BYTES = 11_000_000  # leaves 4 MB of the page's 15 for the markup of 1,000 classes


@dataclass(frozen=True)
class Pile:
    """The pile's readable images, one entry each."""

    paths: Sequence[str]
    labels: Sequence[str]
    confidence: np.ndarray  # [N]
    features: np.ndarray  # [N, D], in the space of the labels alone, which the answer did not shape
    thumbnail: Callable[[int], bytes]  # WebP


def render_report(
    title: str,
    summary: dict[str, Any],
    pile: Pile,
    example: Callable[[str], bytes],
    skipped: Sequence[tuple[str, str]],
) -> str:
    """Fill the page. `example` gives a thumbnail of a known class, and `skipped` holds paths with reasons."""
    known = sorted(summary["known_sizes"].items(), key=lambda item: -item[1])
    known = [(label, size) for label, size in known if size]
    sizes = {**summary["cluster_sizes"], **dict(known[:MAX_ROWS])}
    labels = np.array(pile.labels, dtype=object)
    ranked = {label: _surest_first(np.flatnonzero(labels == label), pile) for label in sizes}

    neighbours = list(dict.fromkeys(summary["nearest_known"].values()))[:MAX_ROWS]
    examples = {label: _as_text(example(label)) for label in neighbours}
    photos = _sample(pile, ranked, PHOTO_BYTES - sum(map(len, examples.values())))
    if photos:
        for photo, place in zip(photos.values(), _lay_out(pile.features[list(photos)]), strict=True):
            photo["place"] = place.round(3).tolist()

    cards = []
    for label, members in ranked.items():
        typical, doubtful = ([i for i in part if i in photos] for part in _featured(members))
        shown = sum(i in photos for i in members)
        cards.append(dict(label=label, size=sizes[label], shown=shown, typical=typical, doubtful=doubtful))

    # The browser keeps typed names under this key, so they never pass to a result with other classes.
    key = hashlib.sha256(json.dumps([pile.paths, pile.labels]).encode()).hexdigest()[:16]
    templates = Environment(
        loader=PackageLoader("mmncd.review", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    templates.filters["count"] = lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}"
    page = templates.get_template("report.html").render(
        title=title,
        summary=summary,
        new=cards[: summary["num_new"]],
        known=cards[summary["num_new"] :],
        num_known_found=len(known),
        num_shown=len(photos),
        skipped=[(path[-300:], reason[:200]) for path, reason in skipped[:MAX_ROWS]],
        data=dict(key=key, photos=photos, examples=examples, known=list(summary["known_sizes"])),
    )
    return page.encode(errors="replace").decode()  # a file name need not be valid Unicode


def _surest_first(members: np.ndarray, pile: Pile) -> list[int]:
    """Order a class by confidence, and equally sure photos by their likeness to its mean."""
    features = pile.features[members]
    likeness = features @ features.sum(axis=0)
    return members[np.lexsort((-likeness, -pile.confidence[members].round(2)))].tolist()


def _featured(members: list[int]) -> tuple[list[int], list[int]]:
    """The typical and the doubtful photos of a class. None is both."""
    cut = len(members) - min(DOUBTFUL, len(members) // 3)
    return members[:cut][:TYPICAL], members[cut:][::-1]


def _in_turns(*queues: Sequence[int]) -> Iterator[int]:
    return (index for turn in zip_longest(*queues) for index in turn if index is not None)


def _sample(pile: Pile, ranked: dict[str, list[int]], budget: int) -> dict[int, dict[str, Any]]:
    """Take photos while they fit: first for the cards, in turns so that none stays empty, then at random."""
    featured = _in_turns(*(list(_in_turns(*_featured(members))) for members in ranked.values()))
    others = np.random.default_rng(0).permutation(list(chain(*ranked.values()))).tolist()
    photos: dict[int, dict[str, Any]] = {}
    for index in list(dict.fromkeys(chain(featured, others)))[:MAX_PHOTOS]:
        photo = dict(
            path=pile.paths[index],
            label=pile.labels[index],
            confidence=round(float(pile.confidence[index]), 2),
            webp=_as_text(pile.thumbnail(index)),
        )
        budget -= len(json.dumps(photo))
        if budget < 0:
            break
        photos[index] = photo
    return photos


def _lay_out(features: np.ndarray) -> np.ndarray:
    """Place similar photos near each other: [N, D] -> [N, 2], from 0 to 1."""
    count, width = features.shape
    # A little noise parts exact copies, which t-SNE would divide by zero on.
    features = features + np.random.default_rng(0).normal(0, 1e-4, features.shape)
    if count < 5:
        places = np.array([[0, 0], [1, 1], [0, 1], [1, 0]], float)[:count]
    else:
        reduced = PCA(min(32, count, width), random_state=0).fit_transform(features)
        places = TSNE(perplexity=min(25, count / 3), max_iter=350, angle=0.8, random_state=0).fit_transform(reduced)
    return _to_unit_square(_part(_to_unit_square(places), gap=min(0.02, 0.5 / count**0.5)))


def _part(places: np.ndarray, gap: float) -> np.ndarray:
    """Push dots about `gap` apart. t-SNE heaps a clean class on one spot, where no photo could be pointed at."""
    places = places + np.random.default_rng(0).normal(0, gap / 20, places.shape)
    for _ in range(60):
        first, second = KDTree(places).query_pairs(gap, output_type="ndarray").T
        apart = places[first] - places[second]
        push = apart * (gap / np.linalg.norm(apart, axis=1, keepdims=True) - 1) / 3
        moves = np.zeros_like(places)
        np.add.at(moves, first, push)
        np.add.at(moves, second, -push)
        places += moves.clip(-gap / 2, gap / 2)
    return places


def _to_unit_square(places: np.ndarray) -> np.ndarray:
    places = places.astype(float) - places.min(axis=0)
    return places / np.maximum(places.max(axis=0), 1e-9)


def _as_text(data: bytes) -> str:
    return base64.b64encode(data).decode()
