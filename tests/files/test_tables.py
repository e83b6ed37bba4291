import csv
import os

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mmncd.errors import UserError
from mmncd.files.tables import read_labels, read_names, read_table, write_table

cells = st.text(st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from("'\"=+-@ ,;\t\r\n\\"), max_size=6)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.tuples(cells.filter(bool), cells), max_size=4))
@example([("'=1", "''"), ("001", "NA"), (" a ", "'t"), (os.fsdecode(b"caf\xe9.jpg"), "猫")])
def test_round_trip_is_exact_and_starts_no_formula(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, ["path", "label"], rows)
    assert [tuple(row) for row in read_table(path, ["path", "label"]).values()] == rows
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)


def test_only_tables_that_need_a_byte_order_mark_get_one(tmp_path):
    for name, start in [("cafe", b"name"), ("café", b"\xef\xbb\xbfname")]:
        write_table(tmp_path / "a.csv", ["name"], [[name]])
        assert (tmp_path / "a.csv").read_bytes().startswith(start)


PLAIN = "path,label\nx/a.jpg,001\nx/b.jpg,NA\nx/c.jpg,café\n"
SAVED_AS = {
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-be"),
    "windows-1252": PLAIN.encode("cp1252"),
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "semicolons": ("sep=;\n" + PLAIN.replace(",", ";")).encode(),
    "title": ('"My 5 inch labels, by path\n\n' + PLAIN).encode(),
    "letter case": PLAIN.replace("path,label", "Path, LABEL ").encode(),
    "blank rows": PLAIN.replace("\n", "\n\n,\n").encode(),
    "padded with NUL": PLAIN.replace("NA", "NA\0\0").encode(),
    "spaces": PLAIN.replace(",", " , ").encode(),
    "backslashes": PLAIN.replace("/", "\\").encode(),
    "drive letter": PLAIN.replace("x/", "C:\\Users\\me\\x\\").encode(),
    "two tables joined": (PLAIN * 2).encode(),
    "other columns": "n,label,path,\n1,NA,x/b.jpg\n2,001,x/a.jpg,\n3,café,x/c.jpg,note".encode(),
}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "x").mkdir()
    for name in "abc":
        (tmp_path / f"x/{name}.jpg").touch()
    return tmp_path / "table.csv"


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("form", SAVED_AS)
def test_labels_as_spreadsheets_save_them(table, form):
    table.write_bytes(SAVED_AS[form])
    x = table.parent / "x"
    assert read_labels(table) == {"001": [x / "a.jpg"], "NA": [x / "b.jpg"], "café": [x / "c.jpg"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Add such a header"),
        ("x/a.jpg,cat\n", "column names path and label"),
        ("path,label,Label\n", "twice"),
        ("path,label\nx/a.jpg,cat, big\n", "Line 2 .* more cells"),
        ('path,label\n\nx/a.jpg,"cat\nx/b.jpg,dog\n', "Line 3 .* quote"),
        ("path,label\nx/z.jpg,cat\n", "Line 2 .* not a file"),
        ("path,label\nx/a.jpg,cat\nx/a.jpg,dog\n", "Line 3 .* 'cat' above"),
        ("PK\x03\x04", "Save the table as CSV"),
    ],
)
def test_a_doubtful_table_is_refused(table, text, message):
    table.write_text(text)
    with pytest.raises(UserError, match=message):
        read_labels(table)


def test_rows_without_a_label_are_mentioned(table):
    table.write_text("path,label\nx/a.jpg,cat\nx/b.jpg\n")
    with pytest.warns(UserWarning, match="line 3"):
        assert list(read_labels(table)) == ["cat"]


def test_names(table):
    table.write_text("Label;Name\nNew_00;a, b\nnew_01;\nnew_02;'=1\n")
    assert read_names(table, ["new_00", "new_01", "new_02"]) == {"new_00": "a, b", "new_02": "=1"}
    with pytest.raises(UserError, match=r"Line 4 .* 'new_02'"):
        read_names(table, ["new_00", "new_01"])
    table.write_text("label,name\nnew_00,a\nnew_00,b\n")
    with pytest.raises(UserError, match="second name"):
        read_names(table, ["new_00"])


def test_a_path_is_found_however_its_accents_are_composed(table):
    (table.parent / "caf\u00e9.jpg").touch()
    table.write_text("path,label\ncafe\u0301.jpg,cup\n", encoding="utf-8")
    assert read_labels(table)["cup"][0].is_file()
