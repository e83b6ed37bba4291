"""sources.json: where a result's images are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError
from mmncd.files.paths import relative_name
from mmncd.listings.finding import spread
from mmncd.listings.items import Box, Item
from mmncd.results.folder import SOURCES, read_json, write_json


def write_sources(folder: Path, out: Path, inputs: Inputs) -> None:
    """Record the folders in full and as seen from `out`, so that either may be moved later."""

    def places(root: Path) -> list[str]:
        return list(dict.fromkeys([seen_from(out, root), str(root.resolve())]))

    sources = dict(
        pile=places(inputs.pile),
        known=places(inputs.known_root or inputs.pile),
        known_is_table=inputs.known_is_table,
        pile_is_table=inputs.pile_is_table,
        known_images={name: list(map(_as_json, items)) for name, items in inputs.classes.items()},
        pile_images=list(map(_as_json, inputs.unlabelled)),
    )
    write_json(folder / SOURCES, sources)


def seen_from(start: Path, path: Path) -> str:
    """`path` relative to `start`, unless they are on different drives."""
    return relative_name(path.resolve(), start.resolve())


def read_sources(folder: Path, paths: Sequence[str] = (), skipped: Sequence[tuple[str, str]] = ()) -> Inputs:
    """Format 1 does not list the pile's images, so it needs their `paths`."""
    sources = read_json(folder / SOURCES)
    try:
        classes = {name: list(map(_as_item, members)) for name, members in sources["known_images"].items()}
        unlabelled = list(map(_as_item, sources.get("pile_images", paths)))
        known = _find_root(folder, sources["known"], [item for items in classes.values() for item in items])
        pile = _find_root(folder, sources["pile"], unlabelled)
        known_is_table, pile_is_table = sources["known_is_table"], sources.get("pile_is_table", False)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder / SOURCES} is missing or damaged. Run `mmncd discover --overwrite`.") from error
    return Inputs(known if classes else None, known_is_table, classes, pile, unlabelled, tuple(skipped), pile_is_table)


def _as_json(item: Item) -> str | list[Any]:
    return [item.path, *item.box] if item.box else item.path


def _as_item(value: str | list[Any]) -> Item:
    return Item(value) if isinstance(value, str) else Item(value[0], Box(*value[1:]))


def _find_root(folder: Path, places: Any, items: Sequence[Item]) -> Path:
    """The first of `places` that holds the most of `items`, going by a sample of them."""
    roots = [(folder / place).resolve() for place in ([places] if isinstance(places, str) else places)]
    return max(roots, key=lambda root: sum((root / item.path).is_file() for item in spread(items)))
