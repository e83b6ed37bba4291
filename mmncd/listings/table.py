"""Other people's tables, from a file or from Python, as columns of text."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmncd.errors import UserError
from mmncd.files.folders import SUFFIXES, has_image_suffix, scan_images
from mmncd.files.tables import DELIMITERS, read_lines, split_line, split_rows

TOP_LINES = 1000  # in which the header is looked for
NO_DELIMITER = "\x1f"
# MMPreTrain's annotation files. A path may hold spaces if it has a suffix.
PATH_AND_LABEL = re.compile(rf"(.+?\.(?:{'|'.join(SUFFIXES)})(?=\s|$)|\S+)\s*(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]  # 1, 2, 3 and so on, if it has none
    columns: list[Sequence[str]]
    places: Sequence[str]  # of the rows, as in "Line 3"


def column_key(name: str) -> str:
    """Equal for `File name`, `file_name` and `fileName`."""
    return re.sub(r"[\s_-]|^#", "", name.lower())


def table_in_file(path: Path, usual: Collection[str], is_file: Callable[[str], bool]) -> Table:
    """The header is the line with the most `usual` column names, or else the first row, unless that names a file."""
    lines = read_lines(path)
    top = {number: line for number, line in enumerate(lines[:TOP_LINES], 1) if line.strip(f"{DELIMITERS} \r\n")}
    if not top:
        raise UserError(f"{path} is empty. Give it a row for each image.")
    delimiter, start, header = _usual_header(top, usual) or _other_header(top, is_file)
    if delimiter == " ":
        matches = ((number, PATH_AND_LABEL.match(line.strip())) for number, line in enumerate(lines, 1))
        rows = [(number, list(match.groups())) for number, match in matches if match and number > start]
    else:
        rows = list(split_rows(path, lines, start, delimiter, header))
    columns: list[Sequence[str]] = [[cells[place] for _, cells in rows] for place in range(len(header))]
    return Table(str(path), header, columns, [f"Line {number}" for number, _ in rows])


def _usual_header(top: Mapping[int, str], usual: Collection[str]) -> tuple[str, int, list[str]] | None:
    best, most = None, (0, 0)
    for number, line in top.items():
        splits = {delimiter: split_line(line, delimiter) for delimiter in (NO_DELIMITER, *DELIMITERS)}
        if any(has_image_suffix(cell) for cells in splits.values() for cell in cells) and best:
            break  # the rows have begun
        for delimiter, cells in splits.items():
            count = sum(column_key(cell) in usual for cell in cells)
            if count and (count, len(cells) > 1) > most and not any(map(has_image_suffix, cells)):
                best, most = (delimiter, number, cells), (count, len(cells) > 1)
    # A single usual word is a title if the lines below it have more cells, and a label if it stands among the rows.
    if best and most[0] == 1:
        below = [line for number, line in top.items() if number > best[1]]
        is_title = len(best[2]) == 1 and _usual_shape(below)[1] > 1
        is_late = sum(len(split_line(top[n], best[0])) == len(best[2]) > 1 for n in top if n < best[1]) > 1
        return None if is_title or is_late else best
    return best


def _other_header(top: Mapping[int, str], is_file: Callable[[str], bool]) -> tuple[str, int, list[str]]:
    top = {number: line for number, line in top.items() if not line.startswith("#")} or top
    delimiter, width = _usual_shape(top.values())
    if any(is_file(line.strip()) for line in list(top.values())[:5]):
        delimiter, width = NO_DELIMITER, 1

    def cells_of(line: str) -> list[str]:
        match = PATH_AND_LABEL.match(line.strip())
        return list(filter(None, match.groups())) if match and delimiter == " " else split_line(line, delimiter)

    if delimiter != " " and width > 1 and any(is_file(_before_label(line)) for line in list(top.values())[:5]):
        delimiter, width = (" ", 2) if not any(map(is_file, cells_of(top[max(top)]))) else (delimiter, width)
    number, cells = next((number, cells_of(line)) for number, line in top.items() if len(cells_of(line)) >= width)
    if any(has_image_suffix(cell) or is_file(cell) for cell in cells):
        return delimiter, number - 1, [str(place) for place in range(1, len(cells) + 1)]
    return delimiter, number, cells


def _before_label(line: str) -> str:
    match = PATH_AND_LABEL.match(line.strip())
    return match[1] if match and match[2] else ""


def _usual_shape(lines: Iterable[str]) -> tuple[str, int]:
    """The delimiter that parts most lines alike, and their number of cells."""
    lines, shapes = list(lines), Counter[tuple[str, int]]()
    for line in lines:
        shapes.update((mark, width) for mark in DELIMITERS if (width := len(split_line(line, mark))) > 1)
    for shape, count in shapes.most_common(1):
        if 2 * count > len(lines):
            return shape
    return (" ", 2) if 2 * sum(bool(_before_label(line)) for line in lines) > len(lines) else (NO_DELIMITER, 1)


def table_in_memory(given: Any, name: str, usual: Collection[str]) -> Table:
    """A DataFrame or a Series; a mapping of columns, of labels to paths or of paths to labels; or a list of rows."""
    if hasattr(given, "reset_index") and (given.index.name or given.index.dtype.kind not in "iu"):
        given = given.reset_index()  # its paths may be its index
    if hasattr(given, "columns"):
        columns = {str(column): list(given[column]) for column in given.columns}
    elif isinstance(given, Mapping):
        columns = _mapping_as_columns(given, usual)
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        columns = _rows_as_columns(list(given))
    else:
        raise UserError(f"{name} must be a path, a list, a mapping or a DataFrame, not a {type(given).__name__}.")
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise UserError(f"The columns of {name} differ in length. Give each a value for every image.")
    texts: list[Sequence[str]] = [[_as_text(value, name) for value in values] for values in columns.values()]
    return Table(name, list(columns), texts, [f"Row {number}" for number in range(max(lengths, default=0))])


def _mapping_as_columns(given: Mapping[Any, Any], usual: Collection[str]) -> dict[str, list[Any]]:
    if any(map(_is_many, given.values())) and any(column_key(str(key)) in usual for key in given):
        return {str(key): list(values) if _is_many(values) else [values] for key, values in given.items()}
    if any(map(_is_many, given.values())) or all(map(_is_folder, given.values())):
        pairs = [(path, key) for key, paths in given.items() for path in _with_folders_opened(paths)]
        return dict(path=[path for path, _ in pairs], label=[label for _, label in pairs])
    return dict(keys=list(given), values=list(given.values()))


def _rows_as_columns(rows: list[Any]) -> dict[str, list[Any]]:
    if not any(map(_is_many, rows)):
        return dict(path=_with_folders_opened(rows))
    records = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    records = [
        row if isinstance(row, Mapping) else dict(enumerate(row if _is_many(row) else [row], 1)) for row in records
    ]
    keys = dict.fromkeys(key for record in records for key in record)
    return {str(key): [record.get(key) for record in records] for key in keys}


def _with_folders_opened(paths: Any) -> list[Any]:
    opened = []
    for path in paths if _is_many(paths) else [paths]:
        opened += [Path(path, image) for image in scan_images(path)] if _is_folder(path) else [path]
    return opened


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _is_folder(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isdir(value)  # noqa: PTH112


def _as_text(value: Any, name: str) -> str:
    if hasattr(value, "getpixel") or getattr(value, "ndim", 0) > 1:
        raise UserError(f"{name} holds images in memory. Give their files, or use mmncd.embed and ClassDiscoverer.")
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    text = str(value.tolist() if hasattr(value, "tolist") else value)
    # One missing value turns a column of pandas's whole numbers into floats.
    return "" if text in ("None", "nan", "<NA>", "NaT") else text.removesuffix(".0")
