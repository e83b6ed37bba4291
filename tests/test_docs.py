"""The manual: its links lead somewhere, and its reference is whole."""

import inspect
import re
from pkgutil import resolve_name
from runpy import run_path

import modelindex
import pytest
from helpers import ROOT

import mmncd
from mmncd.evaluation.published import all_results

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("configs/*/README.md"))]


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


def in_the_reference():
    """The names that mkdocstrings is asked for, with their members."""
    for page in PAGES:
        for name, members in re.findall(r"(?m)^::: (\S+)(?:\n +options: {members: \[(.*)\]})?", prose(page)):
            yield from [name, *(f"{name}.{member}" for member in re.findall(r"\w+", members))]


def test_the_reference_has_every_public_name_with_an_example():
    assert {f"mmncd.{name}" for name in mmncd.__all__} <= set(in_the_reference())
    assert [name for name in mmncd.__all__ if "Examples:" not in getattr(mmncd, name).__doc__] == []


def test_the_reference_explains_every_argument_of_what_users_call_or_subclass():
    for name in in_the_reference():
        found = resolve_name(name)
        assert found.__doc__, name
        if callable(found) and found is not mmncd.UserError and not name.startswith(("mmncd.engine", "mmncd.data")):
            arguments = inspect.signature(found).parameters.keys() - {"self"}
            assert [each for each in arguments if not re.search(rf"`{each}`|  {each}: ", found.__doc__)] == [], name
