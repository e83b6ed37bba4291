import pytest
from PIL import Image

from mmncd.errors import UserError
from mmncd.files.folders import scan_classes, scan_images, scan_known


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def test_classes_follow_their_names(tmp_path):
    touch(tmp_path, "dog/b.jpg", "dog/a.jpg", "cat-big/a.jpg", "cat/deep/er/a.png")
    assert list(scan_classes(tmp_path).items()) == [
        ("cat", ["cat/deep/er/a.png"]),
        ("cat-big", ["cat-big/a.jpg"]),
        ("dog", ["dog/a.jpg", "dog/b.jpg"]),
    ]


@pytest.mark.filterwarnings("error")
def test_junk_is_neither_a_class_nor_an_error(tmp_path):
    touch(tmp_path, "cat/a.jpg", ".ipynb_checkpoints/a.jpg", "__MACOSX/cat/a.jpg", ".DS_Store", "README")
    touch(tmp_path, "cat/Thumbs.db", "cat/._a.jpg", "cat/@eaDir/a.jpg", "cat/README.md")
    assert scan_classes(tmp_path) == {"cat": ["cat/a.jpg"]}


def test_images_are_found_by_suffix_or_else_by_content(tmp_path):
    names = ["a.JPG", "b.jpeg", "c.tiff", "d.webp", "e.bmp", "f.heic"]
    touch(tmp_path, *names)
    Image.new("RGB", (4, 4)).save(tmp_path / "no suffix", "JPEG")
    assert scan_images(tmp_path) == [*names, "no suffix"]


def test_links_are_followed_and_a_broken_one_is_listed(tmp_path):
    touch(tmp_path, "store/a.jpg", "pile/b.jpg")
    for name, target in [("one", "../store"), ("two", "../store"), ("broken.jpg", "nowhere")]:
        (tmp_path / "pile" / name).symlink_to(target)
    assert scan_images(tmp_path / "pile") == ["b.jpg", "broken.jpg", "one/a.jpg", "two/a.jpg"]


@pytest.mark.parametrize("target", [".", "..", "../..", "link"])
def test_a_loop_is_refused(tmp_path, target):
    touch(tmp_path, "pile/cat/a.jpg")
    (tmp_path / "pile/cat/link").symlink_to(target)
    with pytest.raises(UserError, match="loop"):
        scan_images(tmp_path / "pile")


def test_wrong_folders_are_explained(tmp_path):
    touch(tmp_path, "empty/README", "flat/a.jpg")
    causes = {"gone": "does not exist", "empty": "no images", "flat": "no class", "flat/a.jpg": "is a file"}
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            scan_classes(tmp_path / name)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("cover.jpg", "no class folder"),
        ("dog/README", "dog: they hold"),
        ("cat/b.CR2", "JPEG"),
        ("cat/more.zip", "unpacked"),
        ("cat/more.tar.gz", "unpacked"),
        ("cat/b.MP4", "frames"),
    ],
)
def test_what_is_left_out_is_mentioned(tmp_path, extra, message):
    touch(tmp_path, "cat/a.jpg", extra)
    with pytest.warns(UserWarning, match=message):
        assert scan_classes(tmp_path) == {"cat": ["cat/a.jpg"]}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "splits", [("train", "valid", "test"), ("Training",), ("set/train2017", "set/seg_test/seg_test")]
)
def test_known_classes_may_lie_within_splits(tmp_path, splits):
    classes = {name: sorted(f"{split}/{name}/a.jpg" for split in splits) for name in ("cat", "dog")}
    touch(tmp_path, *classes["cat"], *classes["dog"])
    assert scan_known(tmp_path) == classes


@pytest.mark.parametrize(
    "folders", [("bus", "contest", "train/steam"), ("freight train/2020", "steam train/2021"), ("a_test", "b_test")]
)
def test_a_train_or_a_test_may_be_a_class(tmp_path, folders):
    touch(tmp_path, *(f"{folder}/a.jpg" for folder in folders))
    assert list(scan_known(tmp_path)) == [folder.partition("/")[0] for folder in folders]


def test_splits_without_classes_are_left_out(tmp_path):
    touch(tmp_path, "train/cat/images/a.jpg", "train/dog/a.jpg", "test/b.jpg", "val/images/c.jpg", "pred/d.jpg")
    with pytest.warns(UserWarning, match="Left out 3 image"):
        assert list(scan_known(tmp_path)) == ["cat", "dog"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["train/a.jpg", "test/b.jpg", "train/_classes.csv"], "If .*_classes.csv labels them"),
        (["train/cat/a.jpg", "test/cat/b.jpg", "extra/cat/c.jpg"], "both splits"),
        (["photos.zip"], "photos.zip must be unpacked"),
    ],
)
def test_known_folders_without_clear_classes_are_refused(tmp_path, paths, message):
    touch(tmp_path, *paths)
    with pytest.raises(UserError, match=message):
        scan_known(tmp_path)
