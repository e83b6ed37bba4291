"""Training on folders of one's own, held in memory or streamed."""

import shutil
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import torch
from helpers import (
    COLOURS,
    STREAMED,
    TINY_FOLDERS,
    cfg_options,
    same_weights,
    train,
    train_folders,
    weights,
    write_folders,
)
from PIL import Image

from mmncd import UserError, cli
from mmncd.data.datasets import BatchedImages, EvaluationImages, TrainingImages
from mmncd.data.samplers import MixedBatchSampler
from mmncd.data.splits import load_task
from mmncd.files.saved import read_saved
from mmncd.files.tables import read_table

DATA = dict(type="ClassFolders", root="photos", known=2, canvas=16)
both_stores = pytest.mark.parametrize("store", [{}, STREAMED], ids=["resident", "streamed"])


@pytest.mark.parametrize("resident_mb", [0, 100])
def test_labels_follow_names_and_colours_stay_rgb(resident_mb):
    root = write_folders()
    shutil.rmtree(root / "test/ant")  # a class missing from test/ must not renumber the others
    (root / "train/.ipynb_checkpoints").mkdir()
    shutil.copy(next(root.glob("train/ant/*")), root / "train/.ipynb_checkpoints")
    (root / "train/README").write_text("notes")
    (root / "train/bee/._a.jpg").write_text("junk")
    dataset = EvaluationImages(DATA | dict(known=["dog", "bee"], resident_mb=resident_mb))
    assert dataset.metainfo == {"known_classes": ["dog", "bee"], "novel_classes": ["ant", "cat"]}
    batch = dataset.__getitems__(range(len(dataset)))
    expected = torch.tensor([COLOURS[name] for name in ("dog", "bee", "ant", "cat")])[batch["truth"].cpu()]
    assert (batch["images"].float().mean((2, 3)).cpu() - expected).abs().max() < 5


def test_training_reads_photos_as_the_rest_of_the_product_does():
    pillow_heif.register_heif_opener()
    root = write_folders(classes=dict(list(COLOURS.items())[1:]))
    (root / "train/ant").mkdir()
    upright = Image.new("RGB", (32, 32))
    upright.paste((255, 255, 255), (0, 0, 32, 16))
    exif = Image.Exif()
    exif[0x0112] = 3
    upright.rotate(180).save(root / "train/ant/a.JPG", "JPEG", exif=exif)
    upright.save(root / "train/ant/b.jpg", "GIF")
    upright.convert("CMYK").save(root / "train/ant/c.tiff")
    Image.fromarray(np.asarray(upright)[..., 0].astype(np.uint16) * 16).save(root / "train/ant/d.png")
    for suffix in ("webp", "bmp", "heic"):
        upright.save(root / f"train/ant/e.{suffix}")
    images, labels = load_task(DATA).training_images("labelled")
    assert (labels == 0).sum() == 7
    assert images[labels == 0][:, :, :6].min() > 240 > 15 > images[labels == 0][:, :, 10:].max()


@both_stores
def test_shuffled_hidden_labels_change_nothing(store):
    root = write_folders()
    first = train_folders("first", store)
    for one, other in zip(sorted(root.glob("train/cat/*"))[:3], sorted(root.glob("train/dog/*")), strict=False):
        one.rename(other.with_name(one.name))
        other.rename(one.with_name(other.name))
    second = train_folders("second", store | {"stages_dir": "other_stages"})
    assert same_weights(weights("first"), weights("second"))  # the heads' losses, and so the choice, among them
    assert first["aware/unlabelled_train/mean_acc"] != second["aware/unlabelled_train/mean_acc"]


def test_training_batches_hold_no_novel_class_and_positions_tell_none():
    root = write_folders(counts=(("train", 40), ("test", 1)))
    for folder in root.glob("train/*"):
        for number, path in enumerate(sorted(folder.iterdir())):
            path.rename(folder / f"{folder.name}{number}.png")
    batch = TrainingImages(DATA).__getitems__(range(160))
    assert batch.keys() == {"images", "labels", "ids"}
    assert batch["labels"].unique().tolist() == [-1, 0, 1]
    truth = load_task(DATA).splits["unlabelled_train"].truth
    assert 25 < (truth[1:] != truth[:-1]).sum() < 55


@both_stores
def test_unreadable_files_are_reported_and_passed_over(store, caplog):
    root = write_folders()
    (root / "train/ant/empty.jpg").touch()
    for folder in ("train/cat", "test/dog"):
        (root / folder / "cut.png").write_bytes(next(root.glob(f"{folder}/*")).read_bytes()[:200])
    train_folders(options=store)
    skipped = dict(read_table(Path("run/skipped.csv"), ["path", "reason"]).values())
    assert sorted(skipped) == ["photos/test/dog/cut.png", "photos/train/ant/empty.jpg", "photos/train/cat/cut.png"]
    assert skipped["photos/train/ant/empty.jpg"] == "the file is empty"
    assert "Skipped photos/train/cat/cut.png" in caplog.text


def test_a_streamed_data_set_holds_paths_and_no_pixels():
    write_folders()
    dataset = TrainingImages(DATA | dict(resident_mb=0))
    assert "images" not in dataset.columns
    assert torch.equal(
        dataset.__getitems__([3, 5])["images"], TrainingImages(DATA).__getitems__([3, 5])["images"].cpu()
    )


def test_the_imagenet_recipe_runs_on_its_own_classes():
    root = write_folders(classes=COLOURS | {"eel": (9, 9, 9)})
    (root / "test").rename(root / "val")
    options = STREAMED | {"data.known": None, "data.held_out": ["bee", "cat", "dog"], "data.novel": ["bee", "dog"]}
    train(options=options, config="iic/imagenet_a", base=TINY_FOLDERS)
    saved = read_saved(Path("run/final.pth"))
    assert (saved["known_classes"], saved["novel_classes"]) == (["ant", "eel"], ["bee", "dog"])


def test_half_and_half_batches_pass_once_over_the_labelled_images():
    labels = np.array([0] * 20 + [-1] * 3)
    sampler = MixedBatchSampler(BatchedImages(np.zeros((23, 1)), labels=labels), batch_size=8, seed=0)
    batches = np.array(list(sampler)).reshape(-1, 8)
    assert ((labels[batches] == -1).sum(1) == 4).all()
    assert sorted(batches[labels[batches] == 0]) == list(range(20))
    sampler.set_epoch(1)
    assert list(sampler) != batches.flatten().tolist()


def test_limit_caps_each_split():
    write_folders()
    assert [len(split.images) for split in load_task(DATA | dict(limit=7)).splits.values()] == [7, 7, 6, 6]


def test_class_names_stay_text_on_the_command_line():
    write_folders(classes=dict(zip(["001", "1.50", "10", "true"], COLOURS.values(), strict=True)))
    options = {key: value for key, value in TINY_FOLDERS.items() if key != "model.backbone"}
    options |= {"model.backbone._delete_": True, "model.backbone.type": "SmallConvNet", "data.known": "[1.50,001]"}
    cli.run(["train", "iic/folders", "--work-dir", "run", *cfg_options(options)])
    assert read_saved(Path("run/final.pth"))["known_classes"] == ["1.50", "001"]


def keep_one_image(root):
    for path in sorted(root.glob("train/bee/*"))[1:]:
        path.unlink()


def empty(root):
    shutil.rmtree(root / "train")
    (root / "train").mkdir()


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (shutil.rmtree, {}, "photos/train does not exist.*data.root"),
        (empty, {}, "no images in photos/train"),
        (keep_one_image, {}, "bee has only one training image"),
        (lambda root: (root / "test/dog").rename(root / "test/fox"), {}, "fox is in photos/test but not in"),
        (lambda root: (root / "train/ant/up").symlink_to(".."), {}, "loop"),
        (None, {"data.known": 1}, "1 would be known"),
        (None, {"data.known": 4}, "0 would be novel"),
        (None, {"data.known": None}, "data.known is not set"),
        (None, {"data.known": ["ant", "bea"]}, "Did you mean bee"),
    ],
)
def test_a_mistake_is_named_before_any_work(spoil, options, message):
    root = write_folders()
    if spoil:
        spoil(root)
    with pytest.raises(UserError, match=message):
        train_folders(options=options)
    assert not Path("work_dirs").exists()
