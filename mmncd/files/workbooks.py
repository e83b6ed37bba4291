"""An Excel workbook as the lines of a CSV file, so that one reader of tables serves both."""

import csv
import io
import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from mmncd.errors import UserError, first_line
from mmncd.files.kinds import has_image_suffix
from mmncd.files.limits import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, require_within

WORKBOOKS = (".xlsx", ".xlsm")


def workbook_lines(path: Path) -> list[str]:
    """Of its one sheet that has cells, or of the one that names images."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_within(MAX_BYTES, sum(part.file_size for part in archive.infolist()), "unpacked bytes", path)
        sheets = _sheets(path)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # a damaged workbook fails in any number of ways
        raise UserError(f"Cannot read the workbook {path}: {first_line(error)}. Save it again as .xlsx.") from error
    filled = [name for name, rows in sheets.items() if any(rows)]
    names = [name for name in filled if any(has_image_suffix(cell) for row in sheets[name] for cell in row)] or filled
    if len(names) > 1:
        raise UserError(f"{path} has the sheets {names[0]} and {names[1]}. Save the right one as a file of its own.")
    rows, text = sheets[names[0]] if names else [], io.StringIO(newline="")
    width = max(map(len, rows), default=0)
    require_within(MAX_CELLS, width * len(rows), "cells", path)
    csv.writer(text, delimiter="\t").writerows(row and row + [""] * (width - len(row)) for row in rows)
    text.seek(0)
    return text.readlines()


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook  # it is slow to import

    sheets: dict[str, list[list[str]]] = {}
    count = 0
    # It warns of styles and extensions that it would drop if it saved the file.
    with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs declare a wrong size, and rows would be lost
            rows = sheets[sheet.title] = []
            for cells in sheet.iter_rows():
                rows.append(row := list(map(_as_text, cells)))
                while row and not row[-1]:
                    row.pop()
                require_within(MAX_COLUMNS, len(row), "columns", path)
                require_within(MAX_ROWS, len(rows), "rows", path)
                require_within(MAX_CELLS, count := count + len(cells), "cells", path)
    return sheets


def _as_text(cell: Any) -> str:
    """As the sheet shows it: the number 1 in the format 000 is the class 001."""
    value = cell.value
    if value is None or cell.data_type == "e":  # such as #N/A
        return ""
    if cell.data_type == "n" and (form := re.fullmatch(r"(0+)(?:\.(0+))?", cell.number_format)):
        decimals = len(form[2] or "")
        if value == round(value, decimals):
            return f"{value:.{decimals}f}".zfill(len(form[0]))
    return f"{value:.15g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00" * cell.is_date)
