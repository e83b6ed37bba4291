"""CSV files, read as spreadsheets save them and written so that spreadsheets keep text as text."""

import codecs
import csv
import io
import os
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from mmncd.errors import UserError
from mmncd.files.names import same_name
from mmncd.files.safe import write_whole

DELIMITERS = ",;\t|"


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a CSV file whose cells `read_table` returns unchanged."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(columns)
    writer.writerows([f"'{cell}" if _needs_guard(cell) else cell for cell in row] for row in rows)
    text = buffer.getvalue()
    with write_whole(path) as file:
        # Without a byte-order mark Excel garbles accents. With one, plain `csv.DictReader` trips.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "surrogateescape"))


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> dict[int, list[str]]:
    """Return the cells of `columns` and `optional` by line number. The header is the first row that names `columns`."""
    lines = io.StringIO(_read_text(path).replace("\0", ""), newline="").readlines()
    header_line, delimiter, header = _find_header(path, lines, columns)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = {}, header_line + 1
    try:
        for raw in reader:
            cells = [_unguard(cell) for cell in raw] + [""] * (len(header) - len(raw))
            if any(cells[len(header) :]):
                raise UserError(
                    f"Line {line} of {path} has more cells than the header. "
                    f"Put double quotes around text that holds {delimiter!r}."
                )
            wanted = [cells[header.index(column)] if column in header else "" for column in (*columns, *optional)]
            if any(wanted) and [cell.lower() for cell in cells] != header:
                rows[line] = wanted
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"Line {line} of {path} has a stray double quote. Remove or double it.") from error
    return rows


def read_labels(path: Path, root: Path | None = None) -> dict[str, list[Path]]:
    """Read a table of `path` and `label` into each class's files. Paths start from `root`, or its folder."""
    labels: dict[Path, str] = {}
    blank = []
    for line, (cell, label) in read_table(path, ["path", "label"]).items():
        if not label:
            blank.append(line)
            continue
        file = _find_file(root or path.parent, cell)
        if file is None:
            raise UserError(
                f"Line {line} of {path} names {cell!r}, which is not a file. "
                "Give paths in full, or relative to the table's folder."
            )
        if labels.setdefault(file, label) != label and same_name(labels[file]) != same_name(label):
            raise UserError(
                f"Line {line} of {path} labels {cell!r} as {label!r}, but it is {labels[file]!r} above. "
                "Keep one of the two."
            )
    if blank:
        message = f"{len(blank)} row(s) of {path}, from line {blank[0]}, have no label and are left out."
        warnings.warn(message, stacklevel=2)
    classes: dict[str, list[Path]] = {}
    for file, label in sorted(labels.items()):
        classes.setdefault(label, []).append(file)
    return dict(sorted(classes.items()))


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


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path} is a workbook or an archive. Save the table as CSV.")
    if data.startswith(codecs.BOM_UTF8):  # our own tables may hold file names that are not valid UTF-8
        return data.decode("utf-8-sig", "surrogateescape")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if 0 in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        message = f"{path} is not UTF-8, so it is read as Windows-1252. If names look wrong, save it as UTF-8."
        warnings.warn(message, stacklevel=2)
        return data.decode("cp1252", "replace")


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    # Line by line, so that a stray quote in a title cannot swallow the header.
    for number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            if all(column in header for column in columns):
                if any(header.count(column) > 1 for column in columns):
                    raise UserError(f"The header of {path} names a column twice. Rename or remove one.")
                return number, delimiter, header
    raise UserError(f"No row of {path} has the column names {' and '.join(columns)}. Add such a header.")


def _find_file(folder: Path, cell: str) -> Path | None:
    windows = PureWindowsPath(cell)
    candidates = [cell, windows.as_posix()]
    if windows.drive:  # C:\photos\cat\1.jpg, after the photos and the table were copied to another system
        candidates += ["/".join(windows.parts[start:]) for start in range(1, len(windows.parts))]
    # macOS writes é as two characters and Windows as one; Linux takes them for different names.
    candidates += [unicodedata.normalize(form, name) for name in candidates for form in ("NFC", "NFD")]
    # os.path.isfile answers False for a name that is too long, where Path.is_file raises.
    return next((folder / name for name in candidates if os.path.isfile(folder / name)), None)  # noqa: PTH113
