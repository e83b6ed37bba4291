"""Results of every released format. Never write these fixtures again: later releases must open them as they are."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES
from piles import edit, labels_in, report_in, rows, snapshot, table, write_dinov2, write_images

import mmncd
from mmncd import UserError
from mmncd.project.store import Store
from mmncd.review.session import Session

# The page has named a class, moved a photo and corrected a known one, and has not learnt. The table, which shows none
# of that, has an edit, a deleted row and two columns of the person's own. A batch has been added.
IN_USE = "v2_in_use"
IN_USE_LABELS = {"cyan/0.png": "odd", "cyan/1.png": "new_01", "cyan/2.png": "new_01", "red/0.png": "red"}
IN_USE_LABELS |= {"red/1.png": "green"} | {f"yellow/{n}.png": "yellow" for n in range(4)}
IN_USE_LABELS |= {f"../week2/{n}.png": "new_02" for n in range(3)}


def copy(version):
    for name in ("known", "pile"):
        shutil.copytree(FIXTURES / "discovery_v1" / name, name)
    shutil.copytree(FIXTURES / f"discovery_{version}", ".", dirs_exist_ok=True)
    Path("result").rename("out")


@pytest.mark.parametrize(("version", "answers"), [("v1", 0), ("v2", 1), ("v3", 1)])
def test_a_stored_result_opens_and_learns_with_its_edits(version, answers):
    copy(version)
    before = labels_in()
    found = mmncd.NCDInferencer("out")([f"pile/{path}" for path in ("cyan/0.png", "red/0.png")])
    assert [answer["pred_class"] for answer in found] == [before["cyan/0.png"], "red"]
    edit({"yellow/0.png": "green"})
    summary = mmncd.refit("out", names=table("label name", {"new_00": "yellow"}))
    assert (summary["format_version"], summary["num_answers"]) == (3, answers + 1)
    expected = before | {f"yellow/{n}.png": "yellow" for n in (1, 2, 3) if before[f"yellow/{n}.png"]}
    assert labels_in() == expected | {"yellow/0.png": "green"}
    assert not {"index.npz", "sources.json"} & {path.name for path in Path("out").iterdir()}


@pytest.mark.parametrize("state", ["as it is", "killed while it moved its files in", "with its images away"])
def test_a_result_in_use_opens_whole(state):
    copy(IN_USE)
    stale = rows("out/assignments.csv")
    if "killed" in state:
        Path("out/.unfinished").mkdir()
        for name in ("index.npz", "summary.json"):
            Path("out", name).rename(Path("out/.unfinished", name))
    if "away" in state:
        Path("week2").rename("away")
    before = snapshot("out")
    assert mmncd.export("out", "all.csv") == dict(blue=2, green=5, red=4, odd=1, new_01=2, yellow=4, new_02=3)
    assert {"yellow", "new_02"} <= set(mmncd.NCDInferencer("out").classes)
    assert snapshot("out") == before, "a command that only reads leaves it as it is"

    summary = mmncd.refit("out")
    assert labels_in() == IN_USE_LABELS
    assert [batch["num_images"] for batch in summary["batches"]] == [9, 3]
    assert [(row["your source"], row["Notes"]) for row in rows("out/assignments.csv")][2:4] == [
        ("", ""),
        ("camera 7", "torn"),
    ]
    edit({"cyan/2.png": "blue"}, stale)  # it was open all along
    mmncd.refit("out")
    # Two of the three cyan photos have been answered with other classes, so the third follows one of them.
    assert labels_in() == IN_USE_LABELS | {"cyan/2.png": "blue", "cyan/1.png": "odd"}


def test_format_2_opens_with_no_images_and_no_cache_and_embeds_them_once_they_are_back():
    copy(IN_USE)
    Path("away").mkdir()
    for name in ("known", "pile", "week2"):
        Path(name).rename(Path("away", name))
    with pytest.raises(UserError, match=r"Nothing can be learnt.*are not there"):
        mmncd.refit("out")
    assert labels_in() == IN_USE_LABELS
    assert Session(Store(Path("out"))).view()["summary"]["num_answers"] == 3
    assert mmncd.NCDInferencer("out")("away/week2/0.png")[0]["pred_class"] == "new_02"
    mmncd.relocate("out", "/photos", "away")
    mmncd.refit("out")
    assert labels_in() == IN_USE_LABELS
    assert all(photo["webp"] for photo in report_in()["photos"].values())


def test_format_1_needs_its_images_once_and_predicts_without_them():
    copy("v1")
    edit({"cyan/0.png": "new_00"})
    Path("pile").rename("moved")
    Path("moved/yellow/3.png").unlink()
    assert mmncd.NCDInferencer("out")("moved/cyan/1.png")[0]["pred_class"] == "new_01"
    with pytest.raises(UserError, match="needs its images once"):
        mmncd.refit("out")
    assert mmncd.relocate("out", "/photos/pile", "moved") == 9
    assert [row["path"] for row in rows("out/assignments.csv") if row["source"] == "answer"] == ["cyan/0.png"]
    assert labels_in()["yellow/3.png"] == "new_00"


def test_format_1_rejects_without_being_changed():
    copy("v1")
    write_images("unseen", (20, 20, 20), 1)
    before = snapshot("out")
    answers = mmncd.NCDInferencer("out", reject=True)(["unseen", "pile/cyan/0.png"])
    assert [answer["pred_class"] for answer in answers] == ["unknown", "new_01"]
    assert snapshot("out") == before


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_model_alone_predicts_as_it_did(version):
    shutil.copy(FIXTURES / f"discovery_{version}/result/model.pth", ".")
    answers = mmncd.NCDInferencer("model.pth")(FIXTURES / "discovery_v1/pile")
    stored = rows(FIXTURES / f"discovery_{version}/result/assignments.csv")
    assert [answer["pred_class"] for answer in answers] == [row["label"] or "new_00" for row in stored]


@pytest.mark.parametrize(
    ("version", "damage"), [("v1", ""), (IN_USE, ""), (IN_USE, "summary.json"), (IN_USE, "sources.json")]
)
def test_overwriting_keeps_a_persons_work(version, damage):
    copy(version)
    edit({"yellow/0.png": "new_01"})
    if damage:
        Path("out", damage).write_text("{")
    mmncd.discover("known", "pile", "out", backbone=write_dinov2("tiny"), overwrite=True)
    if damage == "sources.json":  # without it the table's rows cannot be told
        assert labels_in("out/earlier assignments.csv")["yellow/0.png"] == "new_01"
    else:
        assert labels_in()["yellow/0.png"] == "new_01"
    assert version == "v1" or labels_in()["cyan/0.png"] == "odd"


def test_a_folder_that_was_typed_into_the_sources_is_followed_and_a_lost_index_is_named():
    copy("v2")
    Path("pile").rename("moved")
    sources = Path("out/sources.json")
    sources.write_text(json.dumps(json.loads(sources.read_bytes()) | {"pile": str(Path("moved").absolute())}))
    assert mmncd.export("out", "sorted")["cyan"] == 3
    Path("out/index.npz").unlink()
    with pytest.raises(UserError, match=r"index\.npz is missing"):
        mmncd.refit("out")


def test_overwriting_keeps_what_was_added_to_a_pile_that_was_a_table():
    copy(IN_USE)
    sources = Path("out/sources.json")
    sources.write_text(json.dumps(json.loads(sources.read_bytes()) | {"pile_is_table": True}))
    summary = mmncd.discover(
        "known", sorted(Path("pile").glob("*/*")), "out", backbone=write_dinov2("tiny"), overwrite=True
    )
    assert [batch["num_images"] for batch in summary["batches"]] == [9, 3]
