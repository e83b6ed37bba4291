"""Earlier stages' accuracy, dumps, sweeps and LaTeX."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from helpers import STREAMED, TINY, TINY_FOLDERS, cfg_options, train, train_folders, write_folders
from methods.walking import tiny
from piles import rows

import mmncd
from mmncd import UserError, cli
from mmncd.models import NCDModel
from mmncd.ops.matching import matched_hits
from mmncd.registry import MODELS

KNOWN = "aware/known_test/acc"


def test_an_earlier_stage_reports_its_accuracy_and_can_be_tested(caplog):
    caplog.set_level(logging.INFO, "mmncd")
    metrics = train()
    (stage,) = Path("work_dirs/stages").iterdir()
    accuracy = json.loads((stage / "metrics.json").read_text())[KNOWN]
    line = f"The pretrain stage's accuracy on the known test images is {accuracy:.2f}."
    assert line in Path("run/mmncd.log").read_text()
    train("reuses", config="uno/digits")
    assert line in Path("reuses/mmncd.log").read_text()
    assert mmncd.test("iic/digits", stage / "final.pth", "run", options=TINY, dump=True)[KNOWN] == accuracy
    assert json.loads(Path("run/metrics.json").read_text()) == metrics
    dump = np.load("run/pretrain/dump.npz")
    assert 100 * np.mean(dump["known_test/predictions"] == dump["known_test/truth"]) == pytest.approx(accuracy)
    with pytest.raises(UserError, match="no clusters to draw"):
        mmncd.test("iic/digits", stage / "final.pth", options=TINY, figures=True)


def test_a_stage_without_a_classifier_has_no_accuracy():
    options = tiny("rs/digits") | {"train_cfg.max_epochs": 1}
    train(config="rs/digits", base=options)
    rotation, supervised = sorted(Path("work_dirs/stages").iterdir())
    assert [(stage / "metrics.json").exists() for stage in (rotation, supervised)] == [False, True]
    assert KNOWN in mmncd.test("rs/digits", supervised / "final.pth", options=options)
    with pytest.raises(UserError, match="rotation stage, which classifies nothing"):
        mmncd.test("rs/digits", rotation / "final.pth", options=options)


@MODELS.register_module()
class LossAlone(NCDModel):
    def loss(self, batch):
        return {"loss_norm": self.encode(batch.views).square().mean()}


def test_an_earlier_stage_needs_no_predict():
    assert KNOWN in train(options={"pretrain.model.type": "LossAlone"})


@pytest.mark.parametrize("streamed", [{}, STREAMED], ids=["resident", "streamed"])
def test_a_dump_holds_what_the_metrics_were_computed_from(streamed):
    next(write_folders().glob("test/cat/*.png")).write_bytes(b"damaged")
    metrics = train_folders(options=streamed)
    mmncd.test("iic/folders", "run/final.pth", "run", options=TINY_FOLDERS | streamed, dump="out/mine.npz")
    dump = np.load("out/mine.npz")
    classes = [*dump["known_classes"], *dump["novel_classes"]]
    for split, count in dict(labelled_train=12, unlabelled_train=12, known_test=6, novel_test=5).items():
        assert dump[f"{split}/features"].shape == (count, 8)
        assert [Path(path).parent.name for path in dump[f"{split}/paths"]] == [
            classes[n] for n in dump[f"{split}/truth"]
        ]
    for split in ("unlabelled_train", "novel_test"):
        hits = matched_hits(dump[f"{split}/predictions"], dump[f"{split}/truth"])
        assert 100 * hits.mean() == pytest.approx(metrics[f"aware/{split}/acc"])


def test_a_dump_replaces_only_a_dump():
    train()
    arguments = ["test", "iic/digits", "run/final.pth", "--work-dir", "run", "--dump", *cfg_options(TINY)]
    cli.run(arguments)
    cli.run(arguments)
    assert np.load("run/dump.npz")["novel_test/paths"][0].startswith("test/")
    np.savez("run/dump.npz", mine=np.ones(1))
    with pytest.raises(UserError, match="left alone"):
        cli.run([*arguments, "--debug"])


def test_a_sweep_gives_each_value_a_row():
    sweeps = ["--sweep", "model.losses.inter.weight=0,0.05,0", "--sweep", "model.head.projector=[16,8]"]
    options = {key: value for key, value in TINY.items() if key != "model.head.projector"}
    cli.run(["benchmark", "iic/digits", "--seeds", "1", "--work-dir", "b", *sweeps, *cfg_options(options)])
    for weight in (0, 0.05):
        folder = Path(f"b/iic/digits/model.losses.inter.weight={weight}/model.head.projector=[16,8]/seed0")
        assert json.loads((folder / "settings.json").read_text())["settings"]["model.losses.inter.weight"] == weight
        metrics = json.loads((folder / "metrics.json").read_text())
        figures = [row for name in ("aware", "agnostic") for row in rows(f"b/task_{name}.csv")]
        mine = {row["metric"]: float(row["mean"]) for row in figures if f"weight={weight}," in row["method"]}
        assert {"aware/unlabelled_train/mean_acc", "agnostic/novel_test/strict_acc"} < mine.keys()
        assert mine == pytest.approx({key: metrics[key] for key in mine}, abs=1e-4)
    assert len(list(Path("work_dirs/stages").iterdir())) == 1


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("model.temperature", "takes KEY=V1,V2"),
        ("randomness.seed=1,2", "--seeds"),
        ("data.limit=8,9", "both swept and set"),
        ("train_cfg.max_epoch=1,2", "Did you mean train_cfg.max_epochs"),
    ],
)
def test_a_wrong_sweep_is_refused_before_any_run(sweep, message):
    with pytest.raises(UserError, match=message):
        cli.run(["benchmark", "iic/digits", "--debug", "--sweep", sweep, *cfg_options(TINY)])
    assert not Path("work_dirs").exists()
