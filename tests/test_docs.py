"""The manual: its links lead somewhere, and its reference is whole and current."""

import re
from runpy import run_path

import modelindex
import pytest
from helpers import ROOT

import mmncd
from mmncd.evaluation.published import all_results

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("configs/*/README.md"))]
REFERENCE = run_path(str(ROOT / "tools/write_reference.py"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_tables_are_those_of_the_metafiles():
    tool = run_path(str(ROOT / "tools/write_tables.py"))
    stale = [page for page in tool["PAGES"] if page.read_text(encoding="utf-8") != tool["filled"](page)]
    assert not stale, "run tools/write_tables.py"


def test_mmpretrains_model_index_reads_the_metafiles():
    models = modelindex.load(str(ROOT / "model-index.yml")).models
    assert sum(len(model.results) for model in models) == len(all_results())
    assert all((ROOT / model.config).is_file() for model in models if model.config)


def test_the_reference_is_current():
    assert REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["reference"](), "run tools/write_reference.py"


def test_the_reference_explains_every_public_name_and_argument():
    found = {entry[0]: entry for section in REFERENCE["SECTIONS"] for entry in REFERENCE["entries"](section)}
    assert all("Example:" in found[f"mmncd.{name}"][1].__doc__ for name in mmncd.__all__)
    for name, thing, is_member in found.values():
        text = REFERENCE["describe"](name, thing, is_member)
        assert [each.name for each in REFERENCE["arguments_of"](thing) if f"`{each.name}`" not in text] == [], name
