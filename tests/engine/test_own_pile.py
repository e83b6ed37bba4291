"""Training on labelled images and a pile without truth, and what such a run is good for."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import STREAMED, TINY_FOLDERS
from piles import COLOURS, KNOWN, edit, labels_in, rows, table, write_dinov2, write_frames, write_images, write_inputs
from sklearn.metrics import adjusted_rand_score

import mmncd
from mmncd import UserError
from mmncd.apis.review import _result_in
from mmncd.methods import GeneralisedUNO
from mmncd.models import InterClassSKLD
from mmncd.project.store import Store
from mmncd.structures import Scores

OWN = {key: value for key, value in TINY_FOLDERS.items() if key not in ("data.root", "data.known")}
OWN |= {"data.labelled": "known", "data.unlabelled": "pile", "data.limit": None}


def train(config="iic/folders_generalised", options=None, **arguments):
    return mmncd.train(config, "run", options=OWN | {"model.num_novel": 3} | (options or {}), **arguments)


def test_a_run_writes_its_classes_is_a_backbone_and_can_be_reviewed_and_scored():
    write_inputs(".")
    Path("pile/broken.png").write_text("no image")
    metrics, found = train(), labels_in("run/assignments.csv")
    assert metrics == {
        "pile/new_classes": len(set(found.values()) - set(KNOWN)),
        "pile/new_images": sum(label not in KNOWN for label in found.values()),
    }
    assert set(found) == {str(path.resolve()) for path in Path("pile").rglob("?*/*.png")}
    assert [answer["pred_class"] for answer in mmncd.NCDInferencer("run")(list(found))] == list(found.values())
    assert train() == metrics

    mmncd.test("iic/folders_generalised", "run/final.pth", "tested", dump=True, options=OWN | {"model.num_novel": 3})
    with np.load("tested/dump.npz") as dump:
        paths, features = dump["unlabelled_train/paths"].tolist(), dump["unlabelled_train/features"]
    shutil.copy("run/final.pth", "copy.pth")
    for backbone in ("run", "copy.pth"):
        assert np.allclose(mmncd.embed(paths, backbone), features, atol=1e-5)

    result = _result_in(Path("run"))
    in_result = {row["path"]: row for row in rows(result / "assignments.csv")}
    for row in rows("run/assignments.csv"):
        assert [row[name] for name in ("label", "confidence")] == [
            in_result[row["path"]][name] for name in ("label", "confidence")
        ]
    edit({(corrected := next(iter(found))): "mine"}, file=result / "assignments.csv")
    mmncd.refit(result)
    train(options={"randomness.seed": 1}, overwrite=True)
    assert labels_in(_result_in(Path("run")) / "assignments.csv")[corrected] == "mine"

    write_images("checked/NA", COLOURS["NA"], 3, seed=7)
    Path("known/NA/0.png").rename("checked/NA/moved.png")
    mmncd.discover(None, "pile", "found", backbone="run")
    for model in ("run", "found"):
        figures = mmncd.evaluate(model, "checked")
        assert (figures["num_scored"], figures["num_learnt_from"]) == (3, 1)
    assert _result_in(Path("run")) == result
    with pytest.raises(UserError, match="is a training run"):
        mmncd.refit("run")


def test_a_merge_stays_with_its_photos_when_a_run_gives_their_label_to_others():
    write_inputs(".")
    options = {"data.labelled": "known", "data.unlabelled": "pile", "model.backbone.name": write_dinov2("tiny")}
    mmncd.train("frozen/folders_dinov2", "run", options=options | {"data.canvas": 14, "data.size": 14})
    result, first = _result_in(Path("run")), labels_in("run/assignments.csv")
    mmncd.refit(result, names=table("label name", {"new_00": "grey"}))
    edit(
        {path: {"new_00": "new_01", "new_01": "new_00"}.get(label, label) for path, label in first.items()},
        file="run/assignments.csv",
    )
    Store(result).note("run", "an earlier one")
    Path(next(iter(first))).unlink()
    with pytest.warns(UserWarning, match="no longer there"):
        now = labels_in(_result_in(Path("run")) / "assignments.csv")
    assert {path for path in now if now[path] == "grey"} == {path for path in now if first[path] == "new_00"}


def test_a_disjoint_method_estimates_its_count_on_streamed_files_and_says_what_it_assumes(caplog):
    write_inputs(".")
    metrics = train("iic/folders", STREAMED | {"model.num_novel": None})
    assert metrics["estimated_num_novel"] >= 3
    assert {row["is_new"] for row in rows("run/assignments.csv")} == {"true"}
    assert "takes every image of the pile to be of a new class" in caplog.text


def test_boxes_are_trained_on_and_reviewed_from_a_pretrained_backbone():
    boxes = write_frames(".")
    options = {"data.labelled": "known.csv", "data.unlabelled": "pile.csv", "model.backbone.name": write_dinov2("tiny")}
    mmncd.train("frozen/folders_dinov2", "run", options=options | {"data.canvas": 14, "data.size": 14})
    for folder in ("run", _result_in(Path("run"))):
        found = rows(Path(folder, "assignments.csv"))
        truth = [
            boxes[f"frames/{Path(r['path']).name}", *(int(r[k]) for k in ("x", "y", "width", "height"))] for r in found
        ]
        assert len(found) == len(boxes)
        assert adjusted_rand_score(truth, [row["label"] for row in found]) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data.unlabelled": None}, "go together"),
        ({"data.known": 2}, "data.known would have no effect"),
        ({"data.labelled": "known/NA"}, "class"),
    ],
)
def test_inputs_that_cannot_serve_are_refused(options, message):
    write_inputs(".")
    with pytest.raises(UserError, match=message):
        train(options=options)


def test_in_the_generalised_setting_known_outputs_take_part_and_are_not_pushed_from_the_labelled():
    model = GeneralisedUNO(
        head=dict(type="DualHead", num_heads=1, overcluster=0, projector=None),
        backbone=dict(type="SmallConvNet"),
        data_preprocessor=dict(type="MultiView", canvas=8, size=8, mean=[0] * 3, std=[1] * 3),
        losses=dict(inter=dict(type="InterClassSKLD", ramp=0)),
        num_known=2,
        num_novel=2,
    )
    cosines = torch.eye(4)[[0, 1, 1, 3]].expand(2, -1, -1)
    scores, labels = Scores(cosines[..., :2], cosines[None, ..., 2:]), torch.tensor([0, 0, -1, -1])
    model.labeller = lambda cosines, unlabelled: cosines
    assert model.targets(scores, labels, 2)[0, 0].argmax(-1).tolist() == [0, 0, 1, 3]
    expected = InterClassSKLD(ramp=0)(scores, torch.tensor([0, 0, 1, -1]))
    assert model.plug_in_losses(scores, labels)["loss_inter"] == expected != InterClassSKLD(ramp=0)(scores, labels)
