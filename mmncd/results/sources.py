"""sources.json: where a result's images are."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError
from mmncd.results.folder import SOURCES, read_json, write_json


def write_sources(folder: Path, out: Path, inputs: Inputs) -> None:
    """Record the folders in full and as seen from `out`, so that either may be moved later."""
    root = inputs.known_root or inputs.pile

    def within(file: Path) -> str:
        return (file.relative_to(root) if file.is_relative_to(root) else file.absolute()).as_posix()

    def places(root: Path) -> list[str]:
        return list(dict.fromkeys([seen_from(out, root), str(root.resolve())]))

    files = {name: [within(file) for file in members] for name, members in inputs.classes.items()}
    sources = dict(pile=places(inputs.pile), known=places(root), known_is_table=inputs.known_is_table)
    write_json(folder / SOURCES, sources | dict(known_images=files, pile_images=inputs.paths))


def seen_from(start: Path, path: Path) -> str:
    """`path` relative to `start`, unless they are on different drives."""
    start, path = start.resolve(), path.resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def read_sources(folder: Path, paths: Sequence[str] = (), skipped: Sequence[tuple[str, str]] = ()) -> Inputs:
    """Format 1 does not list the pile's images, so it needs their `paths`."""
    sources = read_json(folder / SOURCES)
    try:
        paths, known_images = sources.get("pile_images", paths), sources["known_images"]
        known = _find_root(folder, sources["known"], [path for members in known_images.values() for path in members])
        classes = {name: [known / path for path in members] for name, members in known_images.items()}
        pile, is_table = _find_root(folder, sources["pile"], paths), sources["known_is_table"]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder / SOURCES} is missing or damaged. Run `mmncd discover --overwrite`.") from error
    return Inputs(known if classes else None, is_table, classes, pile, list(paths), tuple(skipped))


def _find_root(folder: Path, places: Any, paths: Sequence[str]) -> Path:
    """The first of `places` that holds the most of `paths`, going by a sample of them."""
    roots = [(folder / place).resolve() for place in ([places] if isinstance(places, str) else places)]
    return max(roots, key=lambda root: sum((root / path).is_file() for path in paths[:: len(paths) // 200 + 1]))
