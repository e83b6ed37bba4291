"""CSV files, read as spreadsheets save them and written so that spreadsheets keep text as text."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.limits import MAX_CELLS, MAX_COLUMNS, MAX_LINE, require_within
from mmncd.files.safe import write_whole
from mmncd.files.text import glimpse, text_lines
from mmncd.files.workbooks import WORKBOOKS, workbook_lines

DELIMITERS = ",;\t|"
NOT_TEXT = (".xls", ".parquet", ".feather", ".pkl", ".mat", ".npy", ".h5", ".db", ".ddb", ".sqlite", ".pdf")
TOP_LINES = 100  # in which the header is looked for
NEGATIVE = re.compile(r"-\d+([.,]\d+)?")

Rows = Iterable[Iterable[str | float | None]]


def write_table(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with write_whole(path) as file:
        file.write(table_bytes(columns, rows))


def write_columns(path: Path, columns: Mapping[str, Iterable[str]]) -> None:
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def table_bytes(columns: Sequence[str], rows: Rows) -> bytes:
    """A CSV file whose text `read_table` returns unchanged. A number stays one, even if it is negative."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_guarded, row) for row in chain([columns], rows))
    text = buffer.getvalue()
    # Without a byte-order mark Excel garbles accents. With one, plain `csv.DictReader` trips.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "surrogateescape")


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> dict[int, list[str]]:
    """Return the cells of `columns` and `optional` by line number."""
    header, rows = read_whole_table(path, columns)
    header = [name.lower() for name in header]
    places = [header.index(column) if column in header else None for column in (*columns, *optional)]
    wanted = ((line, ["" if place is None else cells[place] for place in places]) for line, cells in rows.items())
    return {line: cells for line, cells in wanted if any(cells)}


def read_whole_table(path: Path, columns: Sequence[str]) -> tuple[list[str], dict[int, list[str]]]:
    """The header, which is the first row that names `columns`, and the rows by line number.

    A column with no name of its own is named by its place.
    """
    lines = read_lines(path)
    start, delimiter, header = _find_header(path, lines, columns)
    rows, names = dict(split_rows(path, lines, start, delimiter, header)), [_unguard(name) for name in header]
    while not names[-1] and not any(cells[len(names) - 1] for cells in rows.values()):
        names.pop()
    return [
        name if name and name not in names[:n] else f"{name} column {n + 1}".strip() for n, name in enumerate(names)
    ], rows


def read_lines(path: Path) -> list[str]:
    if path.suffix.lower() in WORKBOOKS:
        return workbook_lines(path)
    if path.suffix.lower() in NOT_TEXT or glimpse(path).startswith("PK\x03\x04"):
        raise UserError(f"{path} is not a kind of table that is read. Save it as .xlsx or as CSV.")
    return text_lines(path)


def split_line(line: str, delimiter: str) -> list[str]:
    """One line on its own, so that a stray quote in a title cannot swallow the header."""
    cells = next(csv.reader([line[:MAX_LINE]], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells[: MAX_COLUMNS + 1]]


def split_rows(
    path: Path, lines: list[str], start: int, delimiter: str, header: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """The rows that follow `start` lines, each with its line number and a cell for each column of `header`."""
    require_within(MAX_COLUMNS, len(header), "columns", path)
    require_within(MAX_CELLS, len(header) * len(lines), "cells", path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line, repeated = start + 1, [name.lower() for name in header]
    try:
        for raw in reader:
            cells = [_unguard(cell) for cell in raw] + [""] * (len(header) - len(raw))
            if any(cells[len(header) :]):
                raise UserError(
                    f"Line {line} of {path} has more cells than the header. "
                    f"Put double quotes around text that holds {delimiter!r}."
                )
            if any(cells) and [cell.lower() for cell in cells] != repeated:
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            require_within(MAX_LINE, csv.field_size_limit(), "characters", f"The quoted cell in line {line} of {path}")
        raise UserError(f"Line {line} of {path} has a stray double quote. Remove or double it.") from error


def read_names(path: Path, labels: Iterable[str]) -> dict[str, str]:
    """Read a table of `label` and `name` that renames some of `labels`. A blank name changes nothing."""
    valid = set(labels)
    names: dict[str, str] = {}
    for line, (label, name) in read_table(path, ["label", "name"]).items():
        if not name:
            continue
        if label not in valid and label.lower() in valid:  # spreadsheets capitalise new_00 as it is typed
            label = label.lower()
        if label not in valid:
            raise UserError(
                f"Line {line} of {path} has the label {label!r}, which this result lacks. "
                "Save the names from this result's report.html."
            )
        if names.setdefault(label, name) != name:
            raise UserError(f"Line {line} of {path} gives {label!r} a second name. Keep one of the two.")
    if not names:
        warnings.warn(f"{path} gives no names, so the classes keep their labels.", stacklevel=2)
    return names


def _guarded(cell: str | float | None) -> str | float | None:
    return f"'{cell}" if isinstance(cell, str) and _needs_guard(cell) and not NEGATIVE.fullmatch(cell) else cell


def _needs_guard(cell: str) -> bool:
    """A leading apostrophe shields formulas from a spreadsheet, and outer spaces from our own trimming."""
    text = cell.lstrip("'")
    return text.startswith(("=", "+", "-", "@")) or text != text.strip()


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:TOP_LINES], start=1):
        for delimiter in DELIMITERS:
            names = split_line(line, delimiter)
            header = [name.lower() for name in names]
            if all(column in header for column in columns):
                if any(header.count(column) > 1 for column in columns):
                    raise UserError(f"The header of {path} names a column twice. Rename or remove one.")
                return number, delimiter, names
    raise UserError(f"No row of {path} has the column names {' and '.join(columns)}. Add such a header.")
