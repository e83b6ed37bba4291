"""A table in a text file: how its cells are parted, and which line is its header, if any is."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.kinds import SUFFIXES, has_image_suffix
from mmncd.files.tables import DELIMITERS, TOP_LINES, read_lines, split_line, split_rows
from mmncd.listings.finding import Finder
from mmncd.listings.table import LABEL_NAMES, PATH_NAMES, Table, column_key

TRIAL_LINES = 40
NO_DELIMITER = "\x1f"
TYPES = re.compile(rf'("?\[[^\[\].]*\]"?+[{DELIMITERS}\s]*)+')  # a row of types or units, as EcoTaxa's [t] and [f]
# Cells that spaces part, as in MMPreTrain's annotation files: after the image's suffix, or after the first word.
SPACED = (re.compile(rf"(.+?\.(?:{'|'.join(SUFFIXES)}))(?:\s+(.*))?$", re.IGNORECASE), re.compile(r"(\S+)\s*(.*)"))

Parting = str | re.Pattern[str]
Form = tuple[Parting, int, list[str]]  # with the number of lines before the first row, and the header


def table_in_text(path: Path, finder: Finder) -> Table:
    lines = read_lines(path)
    lines[:TOP_LINES] = ["\n" if TYPES.fullmatch(line.lstrip(DELIMITERS)) else line for line in lines[:TOP_LINES]]
    top = {number: line for number, line in enumerate(lines[:TOP_LINES], 1) if line.strip(f"{DELIMITERS} \r\n")}
    if not top:
        raise UserError(f"{path} is empty. Give it a row for each image.")
    parting, start, header = (
        _by_usual_names(top)
        or _by_first_image(top, finder.is_file_as_typed)
        or _by_first_image(top, finder.is_file)
        or _by_first_image(top, has_image_suffix, partings=(*DELIMITERS, *SPACED, NO_DELIMITER))
        or _by_first_line(top)
    )
    if isinstance(parting, str):
        rows = list(split_rows(path, lines, start, parting, header))
    else:
        rows = [
            (number, _cells(line, parting)) for number, line in enumerate(lines, 1) if number > start and line.strip()
        ]
    columns = [[cells[place] for _, cells in rows] for place in range(len(header))]
    return Table(str(path), header, [*columns], [f"Line {number}" for number, _ in rows])


def _cells(line: str, parting: Parting) -> list[str]:
    if isinstance(parting, str):
        return split_line(line, parting)
    match = parting.match(line.strip())
    return list(match.groups("")) if match else [line.strip(), ""]


def _by_usual_names(top: Mapping[int, str]) -> Form | None:
    """The first line that names both the images and the labels is the header."""
    for number, line in top.items():
        for delimiter in DELIMITERS:
            keys = set(map(column_key, cells := split_line(line, delimiter)))
            if keys & PATH_NAMES and keys & LABEL_NAMES:
                return delimiter, number, cells
    return None


def _by_first_image(
    top: Mapping[int, str],
    is_image: Callable[[str], bool],
    partings: tuple[Parting, ...] = (NO_DELIMITER, *DELIMITERS, *SPACED),
) -> Form | None:
    """Cells are parted in the way that finds the most images. The header is the line above the first, if it fits."""
    trial = dict(list(top.items())[:TRIAL_LINES])

    def rows_under(parting: Parting) -> list[int]:
        return [number for number, line in trial.items() if any(map(is_image, filter(None, _cells(line, parting))))]

    parting, rows = max(((parting, rows_under(parting)) for parting in partings), key=lambda pair: len(pair[1]))
    if not rows:
        return None
    # Rows whose files are missing may come first.
    named = [number for number, line in trial.items() if any(map(has_image_suffix, _cells(line, parting)))]
    first = min(rows + named)
    width = len(_cells(top[first], parting))
    above = [line for number, line in top.items() if number < first and not line.startswith(("sep=", "# "))]
    header = _cells(above[-1], parting) if above else []
    if len(header) < width or not isinstance(parting, str):
        header = [str(place) for place in range(1, width + 1)]
    return parting, first - 1, header


def _by_first_line(top: Mapping[int, str]) -> Form:
    """For a table in which no image can be found, so that the error can list its columns."""
    number = min(top)
    delimiter = max(DELIMITERS, key=top[number].count)
    return delimiter, number, split_line(top[number], delimiter)
