"""Finding the files that a table names, which it may do from another folder or machine, or by a bare id."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TypeVar
from urllib.parse import unquote

from mmncd.errors import UserError
from mmncd.files.folders import split_of, walk
from mmncd.files.kinds import NOTES, has_image_suffix, suffix_of

# A table in a folder of such a name describes the images beside that folder.
BESIDE_THE_IMAGES = {"meta", "metadata", "annotations", "annotation", "anno", "labels", "lists", "splits", "csv"}
# How Label Studio names a file of its host's, and one that was uploaded, to whose name it adds eight characters.
LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:local-files/?\?d=(.+)|upload/\d+/((?:[0-9a-f]{8}-)?(.+)))")

Value = TypeVar("Value")
Route = tuple[str, str]  # what to take off the front of a cell, and what to put in its place


def spread(values: Sequence[Value], count: int = 200) -> Sequence[Value]:
    """Up to `count` of `values`, from all along them."""
    return values if len(values) <= count else [values[place * len(values) // count] for place in range(count)]


class Finder:
    """Looks from the table's `folder`. The table's `name` helps to choose between folders such as train and test."""

    def __init__(self, folder: Path, name: str = "", search: bool = True) -> None:
        self.folder, self.name, self.search = folder, name.lower(), search
        self.top = _above(folder) if folder.absolute().name.lower() in BESIDE_THE_IMAGES else folder
        self.roots = [folder, _above(folder), Path(), _above(_above(folder))] if search else [folder]

    def find(self, cells: Iterable[str]) -> tuple[Path, dict[str, str]]:
        """A root, and the path from it for each cell that names a file."""
        cells = list(dict.fromkeys(filter(None, cells)))
        root = max(self.roots, key=lambda root: sum(bool(_as_typed(str(root), cell)) for cell in spread(cells)))
        paths = {cell: path for cell in cells if (path := _as_typed(str(root), cell))}
        # If most are where they should be, then the rest are missing, and a namesake elsewhere is another image.
        if 2 * len(paths) >= len(cells) or not self.search:
            return root, paths
        found = self._search([cell for cell in cells if cell not in paths])
        if not found or root == self.top:
            return root, paths | found
        return self.top, {cell: os.path.abspath(root / path) for cell, path in paths.items()} | found  # noqa: PTH100

    def is_file_as_typed(self, cell: str) -> bool:
        return any(_as_typed(str(root), cell) for root in self.roots)

    def is_file(self, cell: str) -> bool:
        return self.is_file_as_typed(cell) or bool(self._routes(cell))

    def namesakes(self, cell: str) -> list[Path]:
        """Every image that `cell` could mean."""
        routes = self._routes(cell) if self.search else []
        return [self.top / path for route in routes for path in self._along(route, cell)]

    def _search(self, cells: Sequence[str]) -> dict[str, str]:
        """Either one route leads to all the images that are there, or each cell fits one image alone."""
        usual, found = self._usual_route(cells), dict[str, str]()
        strays = (cell for cell in cells if usual and not self._along(usual, cell))
        if any(not front for cell in strays for front, _ in self._routes(cell)):
            usual = None
        for cell in cells:
            paths = [path for route in ([usual] if usual else self._routes(cell)) for path in self._along(route, cell)]
            if len(paths) > 1:
                raise could_be(cell, self.top / paths[0], self.top / paths[1])
            found |= {cell: paths[0]} if paths else {}
        return found

    def _usual_route(self, cells: Sequence[str]) -> Route | None:
        """Each test in turn keeps the routes that it likes best. There is none if several pass all."""
        votes = Counter(route for cell in spread(cells) for route in self._routes(cell))
        sizes = Counter(path.rpartition("/")[0] + "/" for path in self._by_path if has_image_suffix(path))
        split = "test" if "submission" in self.name else split_of(self.name)
        tests: list[Callable[[Route], int]] = [
            votes.__getitem__,
            lambda route: -len(route[0]),
            lambda route: bool(split) and split_of(route[1]) == split,
            lambda route: sizes[route[1]] == len(cells),  # the table lists that whole folder
            lambda route: route[1].endswith("images/"),
            lambda route: not split and split_of(route[1]) == "train",
        ]
        routes = list(votes)
        for test in tests:
            best = max(map(test, routes), default=0)
            routes = [route for route in routes if test(route) == best]
        return routes[0] if len(routes) == 1 else None

    def _along(self, route: Route, cell: str) -> list[str]:
        plain = _plain(cell)
        return self._by_path.get(route[1] + plain.removeprefix(route[0]), []) if plain.startswith(route[0]) else []

    def _routes(self, cell: str) -> list[Route]:
        """To each image whose path ends as the cell does. Only a path from another machine may lose its front."""
        plain, routes = _plain(cell), []
        parts, is_foreign = plain.split("/"), bool(re.match(r"/|\.\./|\w+:/", plain))
        paths = self._by_tail.get("/".join(parts[-2:]), [])
        # Cameras reuse their file names, so a bare name is not enough to lead into some other folder.
        flat = [path for path in (parts[-1], f"images/{parts[-1]}") if is_foreign and path in self._by_path]
        for path in dict.fromkeys([*paths, *flat]):
            shared = len(os.path.commonprefix([parts[::-1], path.split("/")[::-1]]))  # noqa: RUF071
            tail = "/".join(parts[-shared:])
            if shared == len(parts) or is_foreign:
                routes.append((plain.removesuffix(tail), path.removesuffix(tail)))
        return routes

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        """Each image under its plain path, both with and without its suffix."""
        images = defaultdict(list)
        with suppress(UserError):  # the table may lie in a folder that was never meant to be scanned
            for path in (path for path in walk(self.top) if suffix_of(path) not in NOTES):
                images[plain := _plain(path)].append(path)
                if has_image_suffix(path):
                    images[plain.rpartition(".")[0]].append(path)
        return dict(images)

    @cached_property
    def _by_tail(self) -> dict[str, list[str]]:
        """Each plain path under its file's name, and under that with its folder's."""
        tails = defaultdict(list)
        for plain in self._by_path:
            for tail in {"/".join(plain.split("/")[-count:]) for count in (1, 2)}:
                tails[tail].append(plain)
        return tails


def could_be(cell: str, one: Path, other: Path) -> UserError:
    return UserError(
        f"{cell!r} could be {one} or {other}. Give the table whole paths, or move it into the folder that it describes."
    )


def _as_typed(root: str, cell: str) -> str | None:
    def exists(name: str) -> bool:
        # os.path.isfile answers False for a name that is too long, where Path.is_file raises.
        return os.path.isfile(os.path.join(root, name))  # noqa: PTH113, PTH118

    if exists(cell):
        return cell
    windows = PureWindowsPath(cell)
    names = [cell, windows.as_posix()]
    if served := LABEL_STUDIO.fullmatch(cell):
        names += [unquote(served[1])] if served[1] else [f"{folder}{served[2]}" for folder in ("", "images/")]
    if windows.drive:  # C:\photos\cat\1.jpg, after the photos and the table were copied to another system
        names += ["/".join(windows.parts[start:]) for start in range(1, len(windows.parts))]
    # macOS writes é as two characters and Windows as one; Linux takes them for different names.
    names += [unicodedata.normalize(form, name) for name in names for form in ("NFC", "NFD")]
    return next(filter(exists, dict.fromkeys(names)), None)


def _plain(path: str) -> str:
    if served := LABEL_STUDIO.fullmatch(path):
        path = f"/{unquote(served[1]).lstrip('/')}" if served[1] else unquote(served[3])
    elif re.match(r"(https?|file)://", path):
        path = unquote(re.sub(r"^\w+://[^/]*|[?#].*", "", path))
    return unicodedata.normalize("NFC", path.replace("\\", "/")).lower().removeprefix("./")


def _above(folder: Path) -> Path:
    return folder.parent if folder.name not in ("", "..") else folder / ".."
