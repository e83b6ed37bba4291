import pytest
from PIL import Image

from mmncd.errors import UserError
from mmncd.files.folders import classes_in, scan
from mmncd.listings.reading import scan_classes


def scan_images(root):
    return scan(root).images


def scan_known(root):
    return classes_in(scan(root), join_splits=True)[0]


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
        ("dog/README", "dog: it is a folder"),
        ("cat/b.CR2", "JPEG"),
        ("cat/more.zip", "unpack"),
        ("cat/more.tar.gz", "unpack"),
        ("cat/b.MP4", "frames"),
        ("cat/b.czi", r"b.czi: mmncd does not read \.czi"),
        ("cat/a_mask.png", "mask"),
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
    classes, left_out = classes_in(scan(tmp_path), join_splits=True)
    assert list(classes) == ["cat", "dog"]
    assert left_out == [(path, "it is in no class folder") for path in ("pred/d.jpg", "test/b.jpg", "val/images/c.jpg")]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["train/a.jpg", "test/b.jpg", "train/_classes.csv"], "If .*_classes.csv labels them"),
        (["train/cat/a.jpg", "test/cat/b.jpg", "extra/cat/c.jpg"], "both splits"),
        (["images/a.jpg", "labels.csv"], "no class folders.*If .*labels.csv"),
        (["train_images/a.jpg", "JPEGImages/b.jpg"], "no class folders"),
        (["photos.zip"], "photos.zip: it is an archive"),
    ],
)
def test_known_folders_without_clear_classes_are_refused(tmp_path, paths, message):
    touch(tmp_path, *paths)
    with pytest.raises(UserError, match=message):
        scan_known(tmp_path)


@pytest.mark.parametrize(
    "folder",
    ["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot", ".@__thumb", "$RECYCLE.BIN", "My Previews.lrdata"],
)
def test_bins_and_previews_are_passed_over(tmp_path, folder):
    touch(tmp_path, "trash/a.jpg", "@anna/a.jpg", f"{folder}/b.jpg", f"trash/{folder}/c.jpg")
    assert list(scan_classes(tmp_path).values()) == [["@anna/a.jpg"], ["trash/a.jpg"]]


@pytest.mark.parametrize(
    ("photo", "other"),
    [
        ("a.png", "a_mask.png"),
        ("a.jpg", "a.Mask.png"),
        ("x/benign (1).png", "x/benign (1)_mask_1.png"),
        ("ISIC_1.jpg", "ISIC_1_segmentation.png"),
        ("001_img.tif", "001_masks.tif"),
        ("img_01.tif", "img_01_gt.tif"),
        ("image_7.png", "mask_7.png"),
        ("a.png", "mask_a.png"),
        ("images/train/a.jpg", "masks/train/a.png"),
        ("train/a.jpg", "train_masks/a_mask.gif"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("images/a.jpg", "annotations/trimaps/a.png"),
        ("x/a.jpg", "x/thumbs/a.jpg"),
        ("a.jpg", "a-thumb.jpg"),
        ("a.jpg", "Thumbnails/a.jpg.png"),
        ("test/broken/000.png", "ground_truth/broken/000_mask.png"),
    ],
)
def test_masks_and_previews_are_left_out_and_listed(tmp_path, photo, other):
    touch(tmp_path, photo, other)
    tree = scan(tmp_path)
    assert tree.images == [photo]
    assert [path for path, _ in tree.left_out] == [other]


@pytest.mark.parametrize(
    "paths",
    [
        ["mask/1.jpg", "no_mask/1.jpg", "nomask/1.jpg"],
        ["wine/1.jpg", "wine label/1.jpg"],
        ["fist/1.jpg", "thumbs/1.jpg"],
        ["a.jpg", "b_mask.jpg", "amask.jpg", "segment_a.jpg"],
    ],
)
def test_a_photo_of_a_mask_is_a_photo(tmp_path, paths):
    touch(tmp_path, *paths)
    assert scan_images(tmp_path) == sorted(paths)


def test_images_that_are_not_read_are_named_whatever_their_suffix(tmp_path):
    touch(tmp_path, "a.jpg", "a.xmp", "notes.txt", "b.nii.gz", "c.fits")
    for name in ("IM0001", "1.2.840.10008", "scan.ima"):
        (tmp_path / name).write_bytes(b"II*\0" + bytes(124) + b"DICM")
    (tmp_path / "LICENSE").write_text("MIT")
    reasons = dict(scan(tmp_path).left_out)
    assert sorted(reasons) == ["1.2.840.10008", "IM0001", "b.nii.gz", "c.fits", "scan.ima"]
    assert sum("DICOM" in reason for reason in reasons.values()) == 3
