"""Which images are labelled, and the published splits on miniature copies of their data sets."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, write_folders
from PIL import Image
from piles import write_dinov2
from scipy.io import savemat

import mmncd
from mmncd import UserError
from mmncd.data.protocols import training_rows
from mmncd.data.sources import Images, Source
from mmncd.data.splits import load_task
from mmncd.engine.config import load_config
from mmncd.engine.stages import task_of

PUBLISHED = json.loads((FIXTURES / "gcd_splits.json").read_text())


@pytest.mark.parametrize("count", PUBLISHED["labelled_draw"])
def test_the_labelled_half_is_drawn_as_in_gcds_code(count):
    truth = np.arange(2 * int(count)) % 2  # the known class has the even rows
    part = Images(np.arange(len(truth)), truth)
    labelled, unlabelled = training_rows(Source(["known", "novel"], part, part), truth, 1, 0.5, None)
    draw = PUBLISHED["labelled_draw"][count]
    assert (len(labelled), labelled.sum() // 2) == (draw["count"], draw["sum"])
    assert set(draw["first"]) <= set(labelled // 2)
    assert sorted([*labelled, *unlabelled]) == list(range(len(truth)))


def digits(**settings):
    return load_task({"type": "Digits", "known": 5} | settings)


def sizes(task):
    return np.bincount(np.concatenate([task.splits[f"{kind}_train"].truth for kind in ("labelled", "unlabelled")]))


def test_training_sees_no_label_of_a_hidden_known_image():
    task = digits(labelled_share=0.25)
    labels, known = task.training_images("all")[1], sizes(digits())[:5].sum()
    assert (labels >= 0).sum() == known // 4
    assert (task.splits["unlabelled_train"].truth < 5).sum() == known - known // 4


def test_a_share_of_one_is_the_disjoint_setting():
    assert digits(labelled_share=1).fingerprint("all") == digits().fingerprint("all")
    assert not digits(labelled_share=1).generalised


@pytest.mark.parametrize("share", [None, 0.5])
def test_imbalance_gives_known_and_novel_classes_a_long_tail_and_leaves_the_test_images(share):
    even, tailed = digits(labelled_share=share), digits(labelled_share=share, imbalance=16)
    for before, after in zip(sizes(even).reshape(2, 5), sizes(tailed).reshape(2, 5), strict=True):
        assert after[0] == before[0]
        np.testing.assert_allclose(after[1:], before.max() / np.array([2, 4, 8, 16]), atol=0.5)
    assert np.array_equal(tailed.splits["novel_test"].images, even.splits["novel_test"].images)


@pytest.mark.parametrize(
    ("key", "value"),
    [*[("labelled_share", share) for share in (0, 50, "half")], *[("imbalance", ratio) for ratio in (0.1, "long")]],
)
def test_a_wrong_value_is_named(key, value):
    with pytest.raises(UserError, match=f"data.{key} is {value!r}"):
        digits(**{key: value})


def test_the_unlabelled_files_are_not_in_the_order_of_names_that_tell_their_class():
    for path in list(write_folders(counts=(("train", 20), ("test", 1))).rglob("*.png")):
        path.rename(path.with_name(f"{path.parent.name}_{path.name}"))
    task = load_task({"type": "ClassFolders", "root": "photos", "known": 2, "labelled_share": 0.5, "canvas": 8})
    truth = task.splits["unlabelled_train"].truth
    assert np.mean(truth[1:] == truth[:-1]) < 0.5  # class by class, it would be 0.95


def write_lines(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


# Each writes a data set's lists for its rows of (file stem, class number, is for training), and gives their files.
def cub(root, rows):
    paths = [f"{number + 1:03}.Bird/{stem}.jpg" for stem, number, _ in rows]
    columns = dict(
        images=paths, image_class_labels=[row[1] + 1 for row in rows], train_test_split=[int(row[2]) for row in rows]
    )
    for name, values in columns.items():
        write_lines(root / f"{name}.txt", (f"{row} {value}" for row, value in enumerate(values, 1)))
    return [root / "images" / path for path in paths]


def cars(root, rows):
    (root / "devkit").mkdir(parents=True)
    for name, training in ("cars_train_annos", True), ("cars_test_annos_withlabels", False):
        entries = [(number + 1, f"{stem}.jpg") for stem, number, kind in rows if kind == training]
        savemat(root / f"devkit/{name}.mat", {"annotations": np.array(entries, [("class", "O"), ("fname", "O")])})
    return [root / ("cars_train" if training else "cars_test") / f"{stem}.jpg" for stem, _, training in rows]


def aircraft(root, rows):
    from mmpretrain.datasets import FGVCAircraft

    names = sorted(FGVCAircraft.METAINFO["classes"])
    for split, training in ("trainval", True), ("test", False):
        lines = (f"{stem} {names[number]}" for stem, number, kind in rows if kind == training)
        write_lines(root / f"data/images_variant_{split}.txt", lines)
    return [root / f"data/images/{stem}.jpg" for stem, *_ in rows]


def pets(root, rows):
    for split, training in ("trainval", True), ("test", False):
        lines = (f"{stem} {number + 1} 1 1" for stem, number, kind in rows if kind == training)
        write_lines(root / f"annotations/{split}.txt", lines)
    return [root / f"images/{stem}.jpg" for stem, *_ in rows]


def write_miniature(write):
    """Two training images and a test image of each class, under the config's own root."""
    name = write.__name__
    numbers = np.arange(len(PUBLISHED[name]["old"] + PUBLISHED[name]["new"])).repeat(3)
    stems = np.random.default_rng(0).permutation(len(numbers))  # the lists' order is not that of the names
    rows = [(f"{stems[row]:04}", int(number), row % 3 > 0) for row, number in enumerate(numbers)]
    for path in write(Path(load_config(f"gcd/{name}").data.root), rows):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.effect_noise((12, 8), 50).convert("RGB").save(path)
    return rows


@pytest.mark.parametrize("write", [cub, cars, aircraft, pets])
def test_a_fine_grained_set_has_its_published_split(write):
    name, rows = write.__name__, write_miniature(write)
    old, new = PUBLISHED[name]["old"], PUBLISHED[name]["new"]
    number_of = {stem: number for stem, number, _ in rows}
    pool = [stem for stem, number, training in rows if training and number in old]
    half = {pool[position] for position in np.random.RandomState(0).permutation(len(pool))[: len(pool) // 2]}

    for method, labelled in ("simgcd", half), ("iic", set(pool)):
        task = task_of(load_config(f"{method}/{name}", {"data.canvas": 8}))
        found = {split: [Path(path.decode()).stem for path in paths] for split, paths in task.origins.items()}
        assert set(found["labelled_train"]) == labelled
        assert sum(map(len, found.values())) == len(rows)
        for split, (_, truth) in task.splits.items():
            assert [(old + new)[number] for number in truth] == [number_of[stem] for stem in found[split]]


@pytest.mark.parametrize("method", ["simgcd", "selex"])  # SelEx stands for GCD, which it extends
def test_a_published_recipe_trains_on_a_miniature(method):
    write_miniature(pets)
    options = {
        "model.backbone.name": str(write_dinov2("vit", depth=3, patch=56)),
        "model.projector": (8, 8, 32),
        "train_cfg.max_epochs": 1,
        "train_dataloader.batch_size": 16,
        "train_dataloader.num_workers": 0,
    }
    metrics = mmncd.train(f"{method}/pets", "run", options=options)
    old, new = (metrics[f"generalised/{name}/acc"] for name in ("old", "new"))
    assert metrics["generalised/all/acc"] == pytest.approx((19 * old + 36 * new) / 55)  # images without a label
