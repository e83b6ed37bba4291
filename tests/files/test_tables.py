import csv
import os

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mmncd.errors import UserError
from mmncd.files.tables import read_names, read_table, write_table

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


def test_names(tmp_path):
    table = tmp_path / "names.csv"
    table.write_text("Label;Name\nNew_00;a, b\nnew_01;\nnew_02;'=1\n")
    assert read_names(table, ["new_00", "new_01", "new_02"]) == {"new_00": "a, b", "new_02": "=1"}
    with pytest.raises(UserError, match=r"Line 4 .* 'new_02'"):
        read_names(table, ["new_00", "new_01"])
    table.write_text("label,name\nnew_00,a\nnew_00,b\n")
    with pytest.raises(UserError, match="second name"):
        read_names(table, ["new_00"])
