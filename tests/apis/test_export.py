import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from piles import NOVEL, edit, rows, write_dinov2, write_frames
from pycocotools.coco import COCO

import mmncd
from mmncd import cli
from mmncd.apis.export import export
from mmncd.embedding.keys import content_key
from mmncd.errors import UserError
from mmncd.files.safe import locked
from mmncd.files.tables import read_table, write_table
from mmncd.listings.items import Item
from mmncd.listings.reading import scan_classes
from mmncd.project import splitting
from mmncd.project.batches import Batch
from mmncd.project.classes import Class, Classes
from mmncd.project.project import Project
from mmncd.project.settings import Settings
from mmncd.project.store import Store
from mmncd.views import renewing

PILE = {"a/1.jpg": "new_00", "b/1.jpg": "new_00", "=é, 猫.jpg": "new_01", "2.jpg": "new_01", "1.jpg": "cat"}
KNOWN = ["known/cat/1.jpg", "known/cat/2.jpg"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A result beside its images. Each image holds its own path, to show where a copy came from. It has no model."""
    monkeypatch.delitem(renewing.VIEWS, renewing.MODEL)
    root = tmp_path / "project"
    for path in KNOWN + [f"pile/{path}" for path in PILE]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path, encoding="utf-8")

    def batch(folder, paths, **more):
        keys = [content_key(str(root / folder / path)) for path in paths]
        return Batch(root / folder, list(map(Item, paths)), keys, is_folder=True, **more)

    classes = Classes((Class("cat", is_new=False), Class("new_00"), Class("new_01")))
    made = Project(classes=classes, settings=Settings(fingerprint="00"))
    made = made.with_batches(batch("known", ["cat/1.jpg", "cat/2.jpg"], labels=[0, 0]), batch("pile", PILE))
    made = made.guess(np.arange(2, 7), id=list(map(classes.find, PILE.values())), confidence=[0.9, 0.8, 0.7, 0.6, 0.5])
    (root / "result").mkdir()
    (store := Store(root / "result")).save(made, "making it up")
    renewing.renew(store)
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
    assert not list(project.rglob(".out*"))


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
        ("result/summary.json", "does not exist yet"),
        ("result/report.html", "not a folder"),
    ],
)
def test_a_wrong_output_folder_is_refused(project, out, message):
    with pytest.raises(UserError, match=message):
        export(project / "result", project / out)


def test_a_wrong_result_is_refused(project):
    with pytest.raises(UserError, match="no finished result"):
        export(project / "pile", project / "out")
    (project / "pile").rename(project / "moved")
    with pytest.raises(UserError, match=r"images are gone.*relocate"):
        export(project / "result", project / "out")
    with closing(sqlite3.connect(project / "result/project.sqlite")) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(UserError, match="newer mmncd"):
        export(project / "result", project / "out")
    assert not (project / "out").exists()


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
    assert not list(project.rglob(".out*"))


def test_two_exports_cannot_share_a_folder(project):
    with locked(project / ".out.partial"), pytest.raises(UserError, match="Another run"):
        export(project / "result", project / "out")


@pytest.mark.parametrize(("on_full", "code"), [("SIG_IGN", 1), ("SIG_DFL", -25)], ids=["full disk", "killed"])
def test_a_broken_export_leaves_no_folder_and_the_next_finishes(project, on_full, code):
    """Past its file size limit a process gets an error or, by default, dies on the spot."""
    script = f"""
import resource, signal
from mmncd.apis.export import export
from mmncd.views import renewing
del renewing.VIEWS[renewing.MODEL]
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


def test_only_what_is_confirmed_or_sure_enough(project):
    edit({"2.jpg": "dog"}, file=project / "result/assignments.csv")
    assert export(project / "result", project / "a", confirmed=True) == {"cat": 2, "dog": 1}
    cli.run(["export", str(project / "result"), "--out", "b.csv", "--min-confidence", "0.8"])
    assert [(row["label"], row["source"], row["batch"]) for row in rows("b.csv")] == [
        *[("cat", "known", "")] * 2,
        *[("new_00", "guess", "1")] * 2,
        ("dog", "answer", "1"),
    ]
    for options, message in [(dict(min_confidence=80), "from 0 to 1"), (dict(split="80,10"), "add up to 100")]:
        with pytest.raises(UserError, match=message):
            export(project / "result", "c", **options)


def test_a_table_needs_no_photo_at_hand(project):
    (project / "pile").rename(project / "away")
    with pytest.warns(UserWarning, match="pile are not there"):
        assert export(project / "result", "all.csv") == {"cat": 3, "new_00": 2, "new_01": 2}


def test_a_split_keeps_copies_and_bursts_on_one_side():
    random = np.random.default_rng(0)
    Path("pile").mkdir()
    for name, colour in NOVEL.items():
        for thing in range(20):
            pixels = np.array(colour) + random.integers(-25, 26, (7, 7, 3)).repeat(2, 0).repeat(2, 1)
            for shot in range(1 + 2 * (thing % 2)):
                photo = Image.fromarray((pixels + random.integers(-1, 2, pixels.shape)).astype(np.uint8))
                photo.save(f"pile/{name}{thing}_{shot}.png")
        shutil.copy(f"pile/{name}0_0.png", f"pile/{name}0_copy.png")
    mmncd.discover(None, "pile", "out", backbone=write_dinov2("tiny"), num_new=3)
    cli.run(["export", "out", "--out", "sorted", "--split", "60,20,20"])
    files = list(Path("sorted").glob("*/*/*.png"))
    sides = {(file.name.partition("_")[0], file.parts[1]) for file in files}
    assert (len(files), len(sides)) == (123, 60)
    for side, share in dict(train=0.6, val=0.2, test=0.2).items():
        sizes = [len(paths) for paths in scan_classes(Path("sorted", side)).values()]
        assert sizes == pytest.approx([41 * share] * 3, abs=4)
    export("out", "all.csv", split=[60, 20, 20])
    assert {(Path(row["path"]).name.partition("_")[0], row["split"]) for row in rows("all.csv")} == sides


def test_a_split_keeps_the_boxes_of_a_frame_together_and_coco_follows_the_suffix(monkeypatch):
    monkeypatch.setattr(splitting, "TIGHTNESS", 0)  # plain colours have near twins in every frame
    write_frames(".")
    mmncd.discover("known.csv", "pile.csv", "out", backbone=write_dinov2("tiny"), num_new=3)
    cli.run(["export", "out", "--out", "x.json", "--split", "70,30"])
    train, test = COCO("x_train.json"), COCO("x_test.json")
    assert train.cats == test.cats
    assert len(train.imgs) + len(test.imgs) == len(list(Path("frames").iterdir()))
    assert len(train.anns) > len(test.anns) > 12
    assert all(test.annToMask(each).sum() == each["area"] for each in test.anns.values())
