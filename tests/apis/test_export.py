import json
import os
import shutil
import subprocess
import sys

import pytest

from mmncd.apis.export import export
from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError
from mmncd.files.folders import scan_classes
from mmncd.files.safe import locked
from mmncd.files.tables import read_table, write_table
from mmncd.listings.items import Item
from mmncd.results.folder import write_summary
from mmncd.results.sources import write_sources

PILE = {"a/1.jpg": "new_00", "b/1.jpg": "new_00", "=é, 猫.jpg": "new_01", "2.jpg": "new_01", "1.jpg": "cat"}
KNOWN = ["known/cat/1.jpg", "known/cat/2.jpg"]


@pytest.fixture
def project(tmp_path):
    """A result beside its images. Each image holds its own path, to show where a copy came from."""
    root = tmp_path / "project"
    for path in KNOWN + [f"pile/{path}" for path in PILE]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path, encoding="utf-8")
    out = root / "result"
    write_table(out / "assignments.csv", ["path", "label"], PILE.items())
    known = {"cat": [Item(path.removeprefix("known/")) for path in KNOWN]}
    write_sources(out, out, Inputs(root / "known", False, known, root / "pile", list(map(Item, PILE))))
    write_summary(out, {})
    return root


def contents(folder):
    classes = scan_classes(folder).items()
    return {name: sorted((folder / path).read_text("utf-8") for path in paths) for name, paths in classes}


def names(project, **given):
    write_table(project / "names.csv", ["label", "name"], given.items())
    return project / "names.csv"


EXPORTED = {
    "cat": [*KNOWN, "pile/1.jpg"],
    "new_00": ["pile/a/1.jpg", "pile/b/1.jpg"],
    "new_01": ["pile/2.jpg", "pile/=é, 猫.jpg"],
}


@pytest.mark.parametrize("exists", [False, True])
def test_every_image_survives_even_with_the_same_file_name(project, exists):
    if exists:
        (project / "out").mkdir()
    assert export(project / "result", project / "out") == {"cat": 3, "new_00": 2, "new_01": 2}
    assert contents(project / "out") == EXPORTED
    assert not list(project.rglob(".*"))


def test_the_same_name_merges(project):
    assert export(project / "result", project / "a", names=names(project, new_00="=<b>", new_01="=<b>")) == {
        "cat": 3,
        "=<b>": 4,
    }
    assert export(project / "result", project / "b", names=names(project, new_00="cat"))["cat"] == 5


@pytest.mark.parametrize("name", ["../x", "..", "{root}/x", "a\\..\\x", ".hidden", "__MACOSX", "猫" * 200])
def test_no_name_leaves_the_folder_or_hides_its_class(project, name):
    table = names(project, new_00=name.format(root=project))
    before = set(project.parent.rglob("*"))
    with pytest.warns(UserWarning, match="cannot be called"):
        export(project / "result", project / "out", names=table)
    assert all(path.is_relative_to(project / "out") for path in set(project.parent.rglob("*")) - before)
    assert sorted(contents(project / "out").values()) == sorted(EXPORTED.values())


def test_names_that_need_the_same_folder_stay_apart(project):
    with pytest.warns(UserWarning, match=r"a_b \(2\)"):
        export(project / "result", project / "out", names=names(project, new_00="a/b", new_01="a_b"))
    assert contents(project / "out")["a_b"] == EXPORTED["new_01"]


def test_corrections_in_the_assignments_are_followed(project):
    edited = PILE | {"a/1.jpg": "dog", "b/1.jpg": "dog", "1.jpg": ""}
    write_table(project / "result/assignments.csv", ["Path", "Label"], edited.items())
    assert export(project / "result", project / "out") == {"cat": 2, "dog": 2, "new_01": 2}


def test_names_from_before_the_result_draw_a_warning(project):
    os.utime(names(project, new_00="dog"), (0, 0))
    with pytest.warns(UserWarning, match="older than the result"):
        export(project / "result", project / "out", names=project / "names.csv")


@pytest.mark.parametrize("moved", ["", "result"])
def test_the_result_may_move_with_its_images_or_alone(project, moved):
    new = shutil.move(project / moved, project.parent / "elsewhere")
    export(new if moved else new / "result", project.parent / "out")
    assert contents(project.parent / "out") == EXPORTED


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("pile/out", "inside"),
        ("known/out", "inside"),
        ("result", "not empty"),
        ("result/summary.json", "not a"),
    ],
)
def test_a_wrong_output_folder_is_refused(project, out, message):
    with pytest.raises(UserError, match=message):
        export(project / "result", project / out)


def test_a_wrong_result_is_refused(project):
    with pytest.raises(UserError, match="no finished result"):
        export(project / "pile", project / "out")
    (project / "pile").rename(project / "moved")
    with pytest.raises(UserError, match=r"images are gone.*sources\.json"):
        export(project / "result", project / "out")
    summary = project / "result/summary.json"
    summary.write_text(summary.read_text().replace('"format_version": ', '"format_version": 9'))
    with pytest.raises(UserError, match="newer mmncd"):
        export(project / "result", project / "out")
    assert not (project / "out").exists()


def test_a_moved_pile_may_be_typed_into_the_sources(project):
    (project / "pile").rename(project / "moved")
    sources = project / "result/sources.json"
    sources.write_text(json.dumps(json.loads(sources.read_bytes()) | {"pile": str(project / "moved")}))
    export(project / "result", project / "out")
    assert contents(project / "out") == EXPORTED


def test_links_of_the_pile_alone_with_a_manifest(project):
    assert export(project / "result", project / "out", link=True, pile_only=True)["cat"] == 1
    manifest = read_table(project / "out/manifest.csv", ["path", "original", "label"]).values()
    assert {original: label for _, original, label in manifest} == {
        str(project / "pile" / k): v for k, v in PILE.items()
    }
    assert all(str((project / "out" / path).readlink()) == original for path, original, _ in manifest)


def test_one_table_with_the_names(project):
    export(project / "result", project / "all.csv", format="csv", names=names(project, new_00="Dog", new_01="dog"))
    labels = dict(read_table(project / "all.csv", ["path", "label"]).values())
    assert labels[str(project / KNOWN[0])] == "cat"
    assert sorted(labels.values()) == ["Dog"] * 4 + ["cat"] * 3
    with pytest.raises(UserError, match="does not exist yet"):
        export(project / "result", project / "all.csv", format="csv")


def test_the_list_of_missing_images_replaces_no_file(project):
    (project / "pile/2.jpg").unlink()
    (project / "all.skipped.csv").write_text("mine")
    with pytest.raises(UserError, match="replaces nothing"):
        export(project / "result", project / "all.csv", format="csv")
    assert (project / "all.skipped.csv").read_text() == "mine"
    assert not (project / "all.csv").exists()


def test_an_export_killed_while_it_fills_a_folder_goes_on(project):
    export(project / "result", project / "whole")
    (project / "out/.out.partial").mkdir(parents=True)
    staging = (project / "whole").rename(project / "out/.out.partial/classes")
    (staging / "cat").rename(project / "out/cat")
    export(project / "result", project / "out")
    assert contents(project / "out") == EXPORTED
    assert not list(project.rglob(".*"))


def test_two_exports_cannot_share_a_folder(project):
    with locked(project / ".out.partial"), pytest.raises(UserError, match="Another run"):
        export(project / "result", project / "out")


@pytest.mark.parametrize(("on_full", "code"), [("SIG_IGN", 1), ("SIG_DFL", -25)], ids=["full disk", "killed"])
def test_a_broken_export_leaves_no_folder_and_the_next_finishes(project, on_full, code):
    """Past its file size limit a process gets an error or, by default, dies on the spot."""
    script = f"""
import resource, signal
from mmncd.apis.export import export
signal.signal(signal.SIGXFSZ, signal.{on_full})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))
export("result", "out")
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=project, capture_output=True, text=True)
    assert run.returncode == code
    assert code < 0 or "UserError: Cannot export" in run.stderr
    assert not (project / "out").exists()
    export(project / "result", project / "out")
    assert contents(project / "out") == EXPORTED
