"""The generalised setting from end to end, the frozen baseline, and an estimated count."""

import shutil
from pathlib import Path

import numpy as np
import plugins
import pytest
from helpers import COLOURS, TINY, same_weights, train, weights, write_folders
from methods.walking import tiny
from piles import rows, write_dinov2

import mmncd
from mmncd import UserError
from mmncd.data.datasets import TrainingImages
from mmncd.data.samplers import LabelWeightedSampler
from mmncd.engine.config import load_config
from mmncd.engine.stages import task_of
from mmncd.files.saved import read_saved

ON_FOLDERS = {"data.root": "photos", "data.known": 2, "data.canvas": 14, "data.size": 14, "model.backbone.name": "vit"}


@pytest.fixture
def photos():
    write_folders(counts=(("train", 16), ("test", 3)))
    write_dinov2("vit", depth=3)


@pytest.mark.parametrize("config", ["iic/digits", "kmeans/digits", "rs/digits_plus"])
def test_a_method_that_assumes_disjoint_classes_is_refused(config):
    with pytest.raises(UserError, match=r"assumes disjoint classes.*simgcd"):
        mmncd.train(config, "run", options={"data.labelled_share": 0.5})
    assert not Path("run").exists()


def test_the_frozen_baseline_is_refused_if_told_that_such_a_pile_is_all_new(photos):
    with pytest.raises(UserError, match=r"all_new assumes disjoint classes"):
        mmncd.train("frozen/folders_dinov2", "run", options=ON_FOLDERS | {"model.all_new": True})


@pytest.mark.parametrize("config", ["gcd/digits", "simgcd/digits", "selex/digits"])
def test_a_single_view_is_refused(config):
    with pytest.raises(UserError, match="One view of an image is too few"):
        mmncd.train(config, "run", options=tiny(config) | {"data.views.large.count": 1})


@pytest.mark.parametrize("method", ["frozen", "selex"])
def test_moving_hidden_files_between_class_folders_changes_neither_the_count_nor_the_weights(photos, method):
    for name in COLOURS:  # a file keeps its place within whichever folder it is in, and so does the labelled draw
        for place, path in enumerate(sorted(Path("photos/train", name).iterdir())):
            path.rename(path.with_name(f"{place:02}_{path.name}"))
    config, options = f"{method}/folders_dinov2", ON_FOLDERS | {"model.num_novel": "estimate"}
    if method == "selex":
        options |= {"model.projector": (8, 8, 16), "train_cfg.max_epochs": 1, "train_dataloader.batch_size": 16}
    before = mmncd.train(config, "before", options=options)

    shutil.copytree("photos", "moved")
    for path in task_of(load_config(config, options)).origins["unlabelled_train"]:
        if (hidden := Path("moved", *Path(path.decode()).parts[-3:])).parent.name == "ant":
            [novel] = Path("moved/train/dog").glob(f"{hidden.name[:2]}_*")
            novel.rename(hidden.with_name(novel.name))
            hidden.rename(novel.with_name(hidden.name))
    after = mmncd.train(config, "after", options=options | {"data.root": "moved"})
    assert after["generalised/all/acc"] != before["generalised/all/acc"]
    assert after["estimated_num_novel"] == before["estimated_num_novel"]
    assert same_weights(weights("before"), weights("after"))


def test_a_generalised_method_also_takes_disjoint_data():
    metrics = mmncd.train("simgcd/digits", options=tiny("simgcd/digits") | {"data.labelled_share": None})
    assert "aware/unlabelled_train/acc" in metrics
    assert "generalised/all/acc" not in metrics


@pytest.mark.parametrize(("against", "share"), [("unlabelled", 1 / 2), ("all", 4 / 7)])
def test_the_sampler_draws_the_papers_share_of_labelled_images(against, share):
    dataset = TrainingImages({"type": "Digits", "known": 5, "labelled_share": 0.5})
    sampler, drawn = LabelWeightedSampler(dataset, 0, against), []
    for epoch in range(10):
        sampler.set_epoch(epoch)
        drawn += list(sampler)
    assert len(drawn) == 10 * len(dataset)
    assert (dataset.columns["labels"][drawn] >= 0).float().mean() == pytest.approx(share, abs=0.015)


def test_the_frozen_baseline_sorts_without_training_and_its_model_predicts(photos):
    metrics = mmncd.train("frozen/folders_dinov2", "run", options=ON_FOLDERS)
    assert [metrics[f"generalised/{name}/acc"] for name in ("all", "old", "new")] == [100] * 3
    assert mmncd.train("frozen/folders_dinov2", "run", options=ON_FOLDERS) == metrics
    assert mmncd.test("frozen/folders_dinov2", "run/final.pth", "again", options=ON_FOLDERS) == metrics
    mmncd.predict("run", "photos/test", "answers.csv")
    pairs = {(Path(row["path"]).parent.name, row["label"]) for row in rows("answers.csv")}
    assert len(pairs) == len({label for _, label in pairs}) == len(COLOURS)
    assert {("ant", "ant"), ("bee", "bee")} < pairs


def test_figures_and_the_dump_show_the_whole_pile():
    options = tiny("gcd/digits") | {"data.limit": 60, "train_cfg.max_epochs": 2}
    metrics = mmncd.train("gcd/digits", "run", options=options)
    assert mmncd.test("gcd/digits", "run/final.pth", "run", figures=True, dump=True, options=options) == metrics
    assert {"tsne", "confusion_generalised", "clusters", "curves"} <= {path.stem for path in Path("run").glob("*.png")}
    dump = np.load("run/dump.npz")
    predictions, truth = dump["unlabelled_train/predictions"], dump["unlabelled_train/truth"]
    assert truth.min() < 5 <= truth.max()
    assert np.array_equal(predictions, dump["unlabelled_train/joint_logits"].argmax(-1))


def test_an_epochs_checkpoint_finds_its_centres_when_it_is_tested():
    options = tiny("selex/digits") | {"train_cfg.max_epochs": 2}
    metrics = mmncd.train("selex/digits", "run", options=options)
    assert mmncd.test("selex/digits", "run/epoch_2.pth", "again", options=options) == metrics


def test_benchmark_has_a_table_of_all_old_and_new(photos, capfd):
    configs = ["frozen/folders_dinov2", "simgcd/folders_dinov2"]
    for name in configs:  # the frozen baseline takes no epochs
        epochs = "train_cfg = dict(max_epochs=1)" if "simgcd" in name else ""
        Path(f"{Path(name).parent}.py").write_text(f"_base_ = {str(mmncd.config_path(name))!r}\n{epochs}")
    mmncd.benchmark(["frozen.py", "simgcd.py"], 1, "out", options=ON_FOLDERS)
    table = rows("out/generalised.csv")
    assert {row["method"] for row in table} == {"ClassDiscoverer (frozen DINOv2)", "SimGCD (DINOv2)"}
    assert all(word in Path("out/tables.md").read_text() for word in ("All", "Old", "New", "100.0"))
    assert "requires_grad" not in capfd.readouterr().out  # MMEngine would name each frozen weight


@pytest.mark.parametrize("share", [0.5, None])
def test_the_estimated_count_is_that_of_class_discoverer(photos, share):
    options = ON_FOLDERS | {"model.num_novel": "estimate", "data.labelled_share": share}
    write_folders(classes=dict.fromkeys("efghi", COLOURS["dog"]))  # seven novel folders, but two colours
    estimate = mmncd.train("frozen/folders_dinov2", "run", options=options)["estimated_num_novel"]
    mmncd.test("frozen/folders_dinov2", "run/final.pth", "run", dump=True, options=options)
    dump = np.load("run/dump.npz")
    features = np.r_[dump["labelled_train/features"], dump["unlabelled_train/features"]]
    labels = np.r_[dump["labelled_train/truth"], np.full_like(dump["unlabelled_train/truth"], -1)]
    assert estimate == mmncd.ClassDiscoverer(all_new=share is None).fit(features, labels).num_new_ != 7
    assert read_saved(Path("run/final.pth"))["model"]["num_novel"] == estimate


def test_a_run_with_an_estimated_count_resumes_and_is_tested():
    options = {"model.num_novel": "estimate", "data.limit": 60, "default_hooks.checkpoint.interval": 1}
    options["custom_hooks"] = [dict(type="SinkhornHook"), dict(type="Mishap")]
    metrics = train("whole", options)
    Path("mishap").write_text("interrupt 2")
    with pytest.raises(plugins.Interrupted):
        train("broken", options)
    Path("mishap").unlink()
    shutil.rmtree("work_dirs/stages")
    assert train("broken", options) == metrics
    assert same_weights(weights("whole"), weights("broken"))
    assert mmncd.test("iic/digits", "broken/final.pth", "again", options=TINY | options) == metrics
