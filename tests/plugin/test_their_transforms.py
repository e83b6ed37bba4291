"""Views that are pipelines of MMPreTrain's and torchvision's transforms."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import STREAMED, same_weights, train, train_folders, weights, write_folders
from mmengine.hooks import Hook
from PIL import Image
from torchvision import transforms

from mmncd import UserError
from mmncd.data.datasets import TrainingImages
from mmncd.data.pipelines import Pipeline
from mmncd.engine.config import load_config
from mmncd.engine.processes import bare_model
from mmncd.registry import HOOKS

RAND_AUGMENT = dict(type="mmpretrain.RandAugment", policies="timm_increasing", num_policies=2, magnitude_level=9)
MIXED = [
    dict(type="LoadImageFromFile"),
    dict(type="RandomResizedCrop", scale=14),
    RAND_AUGMENT,
    dict(type="ColorJitter", brightness=0.2, hue=0.1),
    dict(type="torchvision.transforms.v2.RandAugment"),
    dict(type="RandomApply", transforms=[dict(type="torchvision/RandomRotation", degrees=20)], prob=0.5),
    dict(type="PackInputs"),
]
RED = Image.new("RGB", (30, 20), (250, 10, 0))


def large(pipeline, **more):
    return {"data.views.large": dict(_delete_=True, pipeline=pipeline, **more)}


def workers(count, **more):
    loaders = ("train_dataloader", "pretrain.train_dataloader")
    return {f"{loader}.{key}": value for loader in loaders for key, value in dict(num_workers=count, **more).items()}


@HOOKS.register_module()
class KeepViews(Hook):
    seen = None

    def before_train_iter(self, runner, batch_idx, data_batch):
        preprocessor = bare_model(runner).data_preprocessor
        batch = preprocessor(data_batch, True)["inputs"]
        KeepViews.seen = [255 * (views * preprocessor.std + preprocessor.mean) for views in batch.views], batch.labels


@pytest.mark.parametrize(
    "pipeline",
    [
        [],
        [dict(type="Lighting", eigval=[0] * 3, eigvec=[[0] * 3] * 3, to_rgb=True)],
        [
            dict(type="torchvision.transforms.v2.ToImage"),
            dict(type="torchvision.transforms.v2.ToDtype", dtype="float32"),
        ],
        [dict(type="RandomFlip", prob=1.0)],
        [dict(type="torchvision/RandomHorizontalFlip"), dict(type="mmpretrain.CenterCrop", crop_size=8)],
        [dict(type="NumpyToPIL", to_rgb=True), dict(type="torchvision/Resize", size=8, interpolation="bicubic")],
        [
            dict(type="torchvision/ToTensor"),
            dict(type="torchvision/RandomErasing", p=0),
            dict(type="RandomFlip", prob=1.0),
        ],
        [dict(type="torchvision/RandomApply", transforms=[dict(type="RandomFlip", prob=1.0)], p=1)],
        [
            dict(
                type="RandomChoice",
                transforms=[[dict(type="torchvision/Pad", padding=0)], dict(type="RandomFlip", prob=1.0)],
            )
        ],
    ],
)
def test_red_stays_red(pipeline):
    views = Pipeline(pipeline, size=8, count=6)(RED)
    assert views.shape == (6, 3, 8, 8)
    assert (views.transpose(0, 2, 3, 1) == (250, 10, 0)).all()


@pytest.mark.parametrize(
    "step",
    [
        dict(type="RandomGrayscale", prob=1, color_format="bgr", channel_weights=(0.114, 0.587, 0.299)),
        dict(type="ColorTransform", magnitude=-1, prob=1, random_negative_prob=0),
        dict(type="torchvision/Grayscale"),
    ],
)
def test_each_library_gets_its_own_channel_order(step):
    assert Pipeline([step], size=4)(RED).mean() == pytest.approx(0.299 * 250 + 0.587 * 10, abs=1)


@pytest.mark.parametrize("streamed", [{}, STREAMED], ids=["resident", "streamed"])
def test_a_pipeline_sees_the_whole_file_beside_a_batched_view(streamed):
    for file in write_folders().glob("*/*/*.png"):
        wide = Image.new("RGB", (80, 20), (255, 128, 0))  # the margins lie outside the central square
        wide.paste(Image.open(file), (28, 0))
        wide.save(file)
    corner = dict(type="torchvision.transforms.v2.Pad", padding=(0, 0, -68, -8))
    hooks = {"custom_hooks": [dict(type="SinkhornHook"), dict(type="KeepViews")]}
    train_folders(options=large([corner, dict(type="Resize", scale=(10, 10))], count=3) | streamed | workers(0) | hooks)
    (by_pipeline, batched), _ = KeepViews.seen
    assert (by_pipeline.shape, batched.shape) == ((3, 8, 3, 10, 10), (2, 8, 3, 8, 8))
    assert torch.allclose(by_pipeline[..., 0, 0], torch.tensor([255.0, 128, 0]), atol=0.01)


def test_a_resumed_run_equals_an_unbroken_one_with_any_workers():
    write_folders()
    options = large(MIXED) | {"default_hooks.checkpoint.interval": 1}
    train_folders("unbroken", options | workers(1, persistent_workers=True))
    for name, count in (("alone", 0), ("two", 2)):
        shutil.copytree("unbroken", name, ignore=shutil.ignore_patterns("final.pth", "epoch_3.pth"))
        train_folders(name, options | workers(count))
        assert same_weights(weights(name), weights("unbroken"))
    with pytest.raises(UserError, match="magnitude_level was 9"):
        train_folders("unbroken", options | large([*MIXED[:2], RAND_AUGMENT | dict(magnitude_level=3), *MIXED[3:]]))


def test_draws_differ_between_views_images_and_epochs():
    dataset = TrainingImages(dict(type="Digits", known=5), pipelines=dict(a=dict(pipeline=MIXED, size=14)))
    first = dataset.__getitems__([0, 0])["view/a"]
    dataset.reseed(1)
    views = torch.cat([first, dataset.__getitems__([0, 0])["view/a"]]).flatten(0, 1)
    assert len(views.unique(dim=0)) == 8


def test_on_arrays_with_an_inherited_crop_and_on_a_method_that_refreshes(caplog):
    train(options={"data.views.large.pipeline": [RAND_AUGMENT]} | workers(0))
    assert "data.views.large.crop has no effect. The pipeline takes its place" in caplog.text
    assert "num_workers has no effect" not in caplog.text
    options = {"data.limit": 12, "stages": [], "train_dataloader.num_workers": 0}
    assert train("kmeans", {"data.views.single.pipeline": [RAND_AUGMENT]}, "kmeans/digits", options)


def test_the_shipped_imagenet_crops_are_torchvisions():
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 500, 3), dtype=np.uint8))
    for name, size, area in (("large", 224, (0.5, 1)), ("small", 96, (0.08, 0.5))):
        steps = load_config("iic/imagenet_a_whole").data.views[name].pipeline
        assert Pipeline(steps, size=1).size == size
        pipeline = Pipeline(steps[:1], size=1, count=1)
        torch.manual_seed(0)
        expected = transforms.RandomResizedCrop(size, area)(image)
        torch.manual_seed(0)
        assert np.array_equal(pipeline(image)[0].transpose(1, 2, 0), expected)


def test_an_unreadable_file_is_skipped():
    broken = next(write_folders().glob("train/cat/*.png"))
    broken.write_bytes(b"nothing")
    train_folders(options=large([RAND_AUGMENT]) | STREAMED)
    assert broken.name in Path("run/skipped.csv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data.views.large.colour": [RAND_AUGMENT]}, r"RandAugment takes one image at a time.*pipeline=\["),
        (large([dict(type="torchvision/FiveCrop", size=4)]), "one image, not several"),
        (large([dict(type="RandAugmnet")]), "Did you mean RandAugment"),
        (large([dict(type="torchvision/Normalize", mean=0, std=1)]), "must not normalise"),
        (large([dict(type="mmncd.Solarize", prob=1)]), "works on whole batches"),
        (large([dict(type="RandomCrop", area=(0.5, 1))]), "RandomCrop rejects its settings"),
        (
            large([dict(type="torchvision/RandomCrop", size=64)]),
            "^RandomCrop fails on an image of 24 x 20 pixels.*views.$",
        ),
    ],
)
def test_mistakes_get_a_sentence(options, message):
    write_folders()
    with pytest.raises(UserError, match=message):
        train_folders(options=options | workers(1))
