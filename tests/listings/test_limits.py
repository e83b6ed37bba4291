"""Past a limit, an input is refused by that limit's name."""

import os
import zipfile
from pathlib import Path

import pytest

from mmncd import UserError
from mmncd.listings.columns import Choice
from mmncd.listings.reading import understand

ANCHORS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)) + "names: *a60"
ENTITIES = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))
TEXTS = {
    "long cell": ("t.csv", lambda: "path,label\na.jpg," + "x" * 160_000, "Line 2 .* 100,000 characters"),
    "long quote": ("t.csv", lambda: 'path,label\na.jpg,"' + "xxx\n" * 40_000 + '"', "line 2 .* 100,000 characters"),
    "wide": ("t.csv", lambda: "path,label" + ",x" * 3000 + "\na.jpg,cat", "2,000 columns"),
    "sparse": ("t.csv", lambda: "path,label" + ",x" * 1500 + "\na.jpg" * 70_000, "100,000,000 cells"),
    "wide json": ("t.json", lambda: str([{f"k{n}": 1} for n in range(3000)]).replace("'", '"'), "2,000 columns"),
    "deep json": ("t.json", lambda: "[" * 101 + "]" * 101, "100 levels"),
    "very deep json": ("t.jsonl", lambda: '{"a":' * 100_000, "100 levels"),
    "very deep yaml": ("t.yaml", lambda: "names:\n" + "- " * 5000, "100 levels"),
    "large yaml": ("t.yaml", lambda: "#" * 1_000_001, "1,000,000 bytes"),
    "anchors": ("t.yaml", lambda: ANCHORS, "1,000,000 values"),
}


def read(source):
    return understand(source, "", Choice(), labelled=True)


@pytest.mark.parametrize("case", TEXTS)
def test_a_file_past_a_limit(case):
    name, text, limit = TEXTS[case]
    Path(name).write_text(text())
    with pytest.raises(UserError, match=limit):
        read(name)


@pytest.mark.parametrize(("name", "limit"), [("t.csv", 500_000_000), ("t.json", 2_000_000_000)])
def test_a_huge_file(name, limit):
    Path(name).touch()
    os.truncate(name, limit + 1)  # it takes no room on the disk
    with pytest.raises(UserError, match=f"{limit:,} bytes"):
        read(name)


def test_too_many_rows(monkeypatch):
    monkeypatch.setattr("mmncd.files.text.MAX_ROWS", 10)
    Path("t.csv").write_text("a.jpg,cat\n" * 11)
    with pytest.raises(UserError, match="10 rows"):
        read("t.csv")


def test_a_workbook_that_swells(monkeypatch):
    monkeypatch.setattr("mmncd.files.workbooks.MAX_BYTES", 10_000)
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10_001)
    with pytest.raises(UserError, match="10,000 unpacked bytes"):
        read("t.xlsx")


def test_xml_entities_that_swell():
    Path("a.jpg").touch()
    Path("a.xml").write_text(f'<!DOCTYPE annotation [<!ENTITY a0 "ha">{ENTITIES}]><annotation>&a10;</annotation>')
    with pytest.raises(UserError, match="amplification"):
        read(".")


def test_links_that_double_at_each_level_and_folders_too_deep():
    for level in range(30):
        Path(f"d{level}").mkdir()
        for name in "ab":
            Path(f"d{level}", name).symlink_to(f"../d{level + 1}")
    with pytest.raises(UserError, match="100 routes"):
        read("d0")
    Path("deep", *"x" * 101).mkdir(parents=True)
    with pytest.raises(UserError, match="100 levels"):
        read("deep")
