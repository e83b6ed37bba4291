"""From files to features: the cache, files that change, little memory, and several processes."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import run
from PIL import Image
from piles import labels_in, report_in, rows, write_dinov2, write_frames, write_inputs

import mmncd
from mmncd.embedding import filling
from mmncd.embedding.encoder import Encoder
from mmncd.models.backbones import build_backbone
from mmncd.project import features

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1", "-m", "mmncd"]


@pytest.fixture(autouse=True)
def inputs(in_a_folder_of_its_own):
    write_inputs(".")
    write_dinov2("tiny")


@pytest.fixture
def seen(monkeypatch):
    """The size of each batch that goes through the backbone."""
    sizes, forward = [], Encoder.forward
    monkeypatch.setattr(Encoder, "forward", lambda self, squares: sizes.append(len(squares)) or forward(self, squares))
    return sizes


def discover(known="known", pile="pile", out="out"):
    return mmncd.discover(known, pile, out, backbone="tiny", num_new=3)


def between_hashing_and_embedding(monkeypatch, change):
    describe_frames, changes = filling.describe_frames, [change]

    def after_the_change(*args, **kwargs):
        while changes:
            changes.pop()()
        return describe_frames(*args, **kwargs)

    monkeypatch.setattr(filling, "describe_frames", after_the_change)


@pytest.mark.parametrize("kind", ["dinov2", "vit"])
@pytest.mark.parametrize("size", [14, 35])
def test_the_plain_vit_gives_the_features_of_mmpretrains(kind, size):
    encoder = Encoder(write_dinov2("other", kind=kind, depth=6), size)
    theirs = build_backbone(encoder.backbone_cfg).eval()
    theirs.load_state_dict(encoder.backbone.state_dict())
    images = torch.randn(3, 3, size, size)
    assert type(encoder.backbone).__name__ == "PooledViT"
    second, fourth, last = encoder.backbone(images).chunk(3, dim=1)
    assert min((second - fourth).abs().max(), (fourth - last).abs().max()) > 0.01  # so a wrong depth would show
    torch.testing.assert_close(encoder.backbone(images), theirs(images)[0], atol=1e-5, rtol=0)


def test_short_jobs_leave_the_slow_imports_out():
    script = """import sys, mmncd
mmncd.discover("known", "pile", "out", backbone="tiny")
mmncd.predict("out", "pile", "out.csv")
print(*{"mmengine", "mmpretrain", "cv2", "torchvision", "pillow_heif", "tifffile"} & set(sys.modules))"""
    ended = run([sys.executable, "-c", script])
    assert (ended.returncode, ended.stdout.strip()) == (0, ""), ended.stderr


def test_predict_embeds_only_what_the_cache_lacks_and_can_do_without_it(seen, monkeypatch):
    discover()
    seen.clear()
    Image.new("RGB", (9, 9), "pink").save("new.png")
    mmncd.predict("out", ["pile", "new.png"], "first.csv")
    assert seen == [1]
    monkeypatch.setenv("MMNCD_CACHE", "new.png")
    mmncd.predict("out", ["pile", "new.png"], "second.csv")
    assert sum(seen) == 1 + 35
    assert labels_in("first.csv") == labels_in("second.csv")


@pytest.mark.parametrize(
    "damage",
    ["features = zeroblob(length(features))", "features = substr(features, 4)", "thumbnail = 'x'", "features = NULL"],
)
def test_a_damaged_value_is_embedded_again(damage, seen):
    discover()
    seen.clear()
    with closing(sqlite3.connect(next(Path("cache").glob("*.sqlite")))) as cache, cache:
        cache.execute(f"UPDATE images SET {damage} WHERE rowid IN (3, 50)")
    discover(out="again")
    assert sum(seen) == 2
    assert labels_in("again/assignments.csv") == labels_in()


def test_only_a_project_keeps_thumbnails_and_it_needs_no_second_embedding_for_them(seen):
    def thumbnails():
        with closing(sqlite3.connect(next(Path("cache").glob("*.sqlite")))) as cache:
            return cache.execute("SELECT count(*) FROM images WHERE length(thumbnail)").fetchone()[0]

    mmncd.embed(["known", "pile"], "tiny")
    assert (sum(seen), thumbnails()) == (66, 0)
    discover()
    assert (sum(seen), thumbnails()) == (66, 66)
    assert all(photo["webp"] for photo in report_in()["photos"].values())
    Image.new("RGB", (9, 9), "pink").save("private.png")
    mmncd.predict("out", "private.png", "a.csv")
    assert (sum(seen), thumbnails()) == (67, 66)


def test_the_key_is_of_the_bytes_that_were_decoded(monkeypatch):
    pink, cyan = mmncd.embed([Image.open(f"pile/{name}/0.png") for name in ("pink", "cyan")], "tiny")
    for name in ("first.png", "copy.png"):
        shutil.copy("pile/pink/0.png", name)
    between_hashing_and_embedding(monkeypatch, lambda: shutil.copy("pile/cyan/0.png", "first.png"))
    np.testing.assert_allclose(mmncd.embed(["first.png", "copy.png"], "tiny"), [cyan, pink], atol=1e-5)
    np.testing.assert_allclose(mmncd.embed(["pile/pink/0.png"], "tiny"), [pink], atol=1e-5)


def test_a_copy_is_read_when_its_twin_is_deleted(monkeypatch):
    shutil.copy("pile/pink/0.png", "pile/a.png")
    between_hashing_and_embedding(monkeypatch, Path("pile/a.png").unlink)
    discover(None)
    assert [row["path"] for row in rows("out/skipped.csv")] == ["a.png"]
    assert "pink/0.png" in labels_in()


@pytest.mark.parametrize("by_copy", [True, False])
def test_one_image_in_two_classes_teaches_neither(by_copy):
    other = shutil.copy("known/NA/0.png", "twin.png") if by_copy else Path("known/NA/0.png").absolute()
    known = [(path, path.parent.name) for path in Path("known").glob("*/*")] + [(other, "grey")]
    with pytest.warns(UserWarning, match="known/NA/0.png and 1 like it: it is in more than one class"):
        discover(known)
    assert {row["path"] for row in rows("out/skipped.csv")} == {
        str(Path(p).absolute()) for p in ("known/NA/0.png", other)
    }
    assert mmncd.export("out", "sorted")["NA"] == 7


def test_a_known_image_stops_teaching_once_it_is_put_into_a_second_class():
    discover()
    shutil.copy("known/NA/0.png", "known/grey/twin.png")
    with pytest.warns(UserWarning, match="more than one class"):
        assert mmncd.refit("out")["num_skipped"] == 2
    assert mmncd.export("out", "sorted")["NA"] == 7


def test_lists_and_frames_give_the_result_of_the_folders():
    discover()
    known = pd.DataFrame([dict(file=path, species=path.parent.name) for path in Path("known").glob("*/*")])
    discover(known, sorted(map(str, Path("pile").rglob("*.png"))), "again")
    assert labels_in("again/assignments.csv") == {f"pile/{path}": label for path, label in labels_in().items()}
    assert sum(mmncd.export("again", "sorted").values()) == 66


def test_a_frame_gets_an_answer_for_every_row():
    paths = ["pile/pink/0.png", "pile/pink/0.png", "pile/cyan/0.png"]
    assert np.array_equal(mmncd.embed(pd.DataFrame(dict(path=paths)), "tiny"), mmncd.embed(paths, "tiny"))
    with pytest.raises(mmncd.UserError, match="row 1"):
        mmncd.embed(pd.DataFrame(dict(path=[paths[0], None])), "tiny")


def test_predict_takes_a_results_own_table_and_passes_over_one_among_images():
    discover()
    mmncd.predict("out", "out/assignments.csv", "again.csv")
    assert list(labels_in("again.csv").values()) == list(labels_in().values())
    with pytest.warns(UserWarning, match="1 file"):
        mmncd.predict("out", ["pile/pink/0.png", "tiny/config.json"], "globbed.csv")


def test_features_that_stay_in_the_store_give_the_same_result(monkeypatch):
    Path("fix.csv").write_text("path,label\npink/0.png,junk\ncyan/0.png,sea\n")
    for out in ("out", "again"):
        discover(out=out)
        mmncd.refit(out, corrections="fix.csv")
        monkeypatch.setattr(features, "IN_MEMORY_BYTES", 0)
    assert rows("again/assignments.csv") == rows("out/assignments.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_huge_image_under_a_memory_cap_is_skipped_and_named():
    Image.new("1", (20_000, 20_000)).save("pile/huge.png")
    script = """import resource, mmncd
mmncd.discover(None, "known", "warm", backbone="tiny")
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 600_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
mmncd.discover("known", "pile", "out", backbone="tiny")"""
    ended = run([sys.executable, "-c", script])
    assert ended.returncode == 0, ended.stderr
    assert rows("out/skipped.csv") == [dict(path="huge.png", reason="it is too large for the memory that is free")]


@pytest.mark.processes
def test_two_processes_give_the_result_of_one():
    write_frames(".")
    Path("pile/empty.png").touch()
    discover("known.csv")
    mmncd.predict("out", ["pile.csv", "pile"], "one.csv")
    for arguments in (
        ["discover", "known.csv", "pile", "--out", "two", "--backbone", "tiny", "--num-new", "3"],
        ["predict", "two", "pile.csv", "pile", "--out", "two.csv"],
    ):
        ended = run(TORCHRUN + arguments, env=os.environ | dict(MMNCD_CACHE=f"cache of {arguments[0]}"))
        assert ended.returncode == 0, ended.stderr
        assert ended.stdout.count("among 2 processes") == ended.stdout.count("Computing on") == 1
    for one, two in [("out/assignments.csv", "two/assignments.csv"), ("out/skipped.csv", "two/skipped.csv")]:
        assert rows(two) == rows(one)
    assert rows("two.csv") == rows("one.csv")


@pytest.mark.processes
def test_the_first_process_stands_in_for_one_that_lacks_the_files():
    Path("elsewhere").mkdir()
    Path("start.py").write_text(
        "import os, mmncd.cli\nif os.environ['RANK'] == '1': os.chdir('elsewhere')\nmmncd.cli.main()"
    )
    ended = run([*TORCHRUN[:-2], "start.py", "discover", "pile", "--out", "two", "--backbone", "tiny"])
    assert "embedded 16 image(s) that others lack" in ended.stderr
    assert len(labels_in("two/assignments.csv")) == 34
    assert not list(Path("elsewhere").iterdir())


@pytest.mark.gpu
def test_half_precision_stays_close_to_full(monkeypatch):
    half = mmncd.embed("pile", "tiny", device="cuda")
    monkeypatch.setenv("MMNCD_CACHE", "another")
    np.testing.assert_allclose(half, mmncd.embed("pile", "tiny", device="cpu"), atol=5e-3)
