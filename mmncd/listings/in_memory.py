"""A table that is given in Python."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mmncd.errors import UserError
from mmncd.files.kinds import has_image_suffix
from mmncd.files.limits import MAX_CELLS, MAX_COLUMNS, require_within
from mmncd.listings.table import PATH_NAMES, Table, column_key

Opener = Callable[[Any], list[str]]  # gives the paths of a folder's images


def table_in_memory(given: Any, name: str, images_in: Opener = lambda folder: [folder]) -> Table:
    """A DataFrame or a Series; a mapping of columns, of labels to paths or of paths to labels; or a list of rows."""
    is_keyed = hasattr(given, "iloc") and (given.index.name or given.index.dtype.kind not in "iu")
    index = {str(given.index.name or "index"): list(given.index)} if is_keyed else {}  # it may hold the paths
    if hasattr(given, "columns"):
        columns = index | {str(column): list(given[column]) for column in given.columns}
    elif isinstance(given, Mapping) or (is_keyed and any(map(_is_many, given))):
        columns = _mapping_as_columns(dict(given.items()), images_in)
    elif is_keyed:
        columns = index | {str(given.name or "values"): list(given)}
    elif _is_many(given):
        columns = _rows_as_columns(list(given), name, images_in)
    else:
        raise UserError(f"{name} must be a path, a list, a mapping or a DataFrame, not a {type(given).__name__}.")
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise UserError(f"The columns of {name} differ in length. Give each a value for every image.")
    texts: list[Sequence[str]] = [[_as_text(value, name) for value in values] for values in columns.values()]
    return Table(name, list(columns), texts, [f"Row {number}" for number in range(max(lengths, default=0))])


def _mapping_as_columns(given: Mapping[Any, Any], images_in: Opener) -> dict[str, list[Any]]:
    if not (any(map(_is_many, given.values())) or all(map(_is_folder, given.values()))):
        return dict(keys=list(given), values=list(given.values()))
    lists = {key: list(values) if _is_many(values) else [values] for key, values in given.items()}
    # A class may be called "photo", but then all the others hold paths too.
    are_paths = all(
        _is_folder(value) or has_image_suffix(str(value)) for values in lists.values() for value in values[:1]
    )
    if any(column_key(str(key)) in PATH_NAMES for key in lists) and not (are_paths and len(lists) > 1):
        return {str(key): values for key, values in lists.items()}
    pairs = [(path, key) for key, paths in lists.items() for path in _with_folders_opened(paths, images_in)]
    return dict(path=[path for path, _ in pairs], label=[label for _, label in pairs])


def _rows_as_columns(rows: list[Any], name: str, images_in: Opener) -> dict[str, list[Any]]:
    if not any(map(_is_many, rows)):
        return dict(path=_with_folders_opened(rows, images_in))
    records = list(map(_as_record, rows))
    keys = dict.fromkeys(key for record in records for key in record)
    require_within(MAX_COLUMNS, len(keys), "columns", name)
    require_within(MAX_CELLS, len(keys) * len(records), "cells", name)
    return {str(key): [record.get(key) for record in records] for key in keys}


def _as_record(row: Any) -> Mapping[Any, Any]:
    if hasattr(row, "_asdict"):
        return row._asdict()
    return row if isinstance(row, Mapping) else dict(enumerate(row if _is_many(row) else [row], 1))


def _with_folders_opened(paths: list[Any], images_in: Opener) -> list[Any]:
    return [image for path in paths for image in (images_in(path) if _is_folder(path) else [path])]


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) != 0


def _is_folder(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isdir(value)  # noqa: PTH112


def _as_text(value: Any, name: str) -> str:
    if hasattr(value, "getpixel") or getattr(value, "ndim", 0) > 1:
        raise UserError(f"{name} holds images in memory. Give their files, or use mmncd.embed and ClassDiscoverer.")
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if _is_many(value) and not isinstance(value, Mapping):
        parts = (json.dumps(part) if isinstance(part, str) else _as_text(part, name) for part in value)
        return f"[{', '.join(parts)}]"
    text = str(value.item() if hasattr(value, "item") else value)
    # One missing value turns a column of pandas's whole numbers into floats.
    return "" if text in ("None", "nan", "<NA>", "NaT") else text.removesuffix(".0")
