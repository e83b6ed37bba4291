"""CSV files, read as spreadsheets save them and written so that spreadsheets keep text as text."""

import codecs
import csv
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from mmncd.errors import UserError
from mmncd.files.safe import write_whole

DELIMITERS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]  # among all there are, short tables get misjudged


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    """Write a CSV file whose text `read_table` returns unchanged. A number stays one, even if it is negative."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(columns)
    writer.writerows(
        [f"'{cell}" if isinstance(cell, str) and _needs_guard(cell) else cell for cell in row] for row in rows
    )
    text = buffer.getvalue()
    with write_whole(path) as file:
        # Without a byte-order mark Excel garbles accents. With one, plain `csv.DictReader` trips.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "surrogateescape"))


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> dict[int, list[str]]:
    """Return the cells of `columns` and `optional` by line number. The header is the first row that names `columns`."""
    lines = read_lines(path)
    start, delimiter, header = _find_header(path, lines, columns)
    places = [header.index(column) if column in header else None for column in (*columns, *optional)]
    rows = {}
    for line, cells in split_rows(path, lines, start, delimiter, header):
        if any(wanted := ["" if place is None else cells[place] for place in places]):
            rows[line] = wanted
    return rows


def read_lines(path: Path) -> list[str]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path} is a workbook or an archive. Save the table as CSV.")
    if data.startswith(codecs.BOM_UTF8):  # as `write_table` wrote it, with any file names that are not valid UTF-8
        text = data.decode("utf-8-sig", "surrogateescape")
    elif matches := from_bytes(data, cp_isolation=ENCODINGS, threshold=100):
        # They come best first, but by how like prose they are. Accents do not make valid UTF-8 by chance.
        text = str(max(matches, key=lambda match: match.encoding == "utf_8" and match.multi_byte_usage > 0))
    else:
        raise UserError(f"{path} is not text in a usual encoding. Save it as CSV in UTF-8.")
    return io.StringIO(text.replace("\0", ""), newline="").readlines()


def split_line(line: str, delimiter: str) -> list[str]:
    """One line on its own, so that a stray quote in a title cannot swallow the header."""
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))]


def split_rows(
    path: Path, lines: list[str], start: int, delimiter: str, header: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """The rows that follow `start` lines, each with its line number and a cell for each column of `header`."""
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


def _needs_guard(cell: str) -> bool:
    """A leading apostrophe shields formulas from a spreadsheet, and outer spaces from our own trimming."""
    text = cell.lstrip("'")
    return text.startswith(("=", "+", "-", "@")) or text != text.strip()


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            header = [cell.lower() for cell in split_line(line, delimiter)]
            if all(column in header for column in columns):
                if any(header.count(column) > 1 for column in columns):
                    raise UserError(f"The header of {path} names a column twice. Rename or remove one.")
                return number, delimiter, header
    raise UserError(f"No row of {path} has the column names {' and '.join(columns)}. Add such a header.")
