"""Any boxes and labels read back the same from every format, and no damage gives anything but a UserError."""

import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from box_formats import HEIGHT, WIDTH, WRITERS
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mmncd import UserError
from mmncd.listings.columns import Choice
from mmncd.listings.reading import understand

pytestmark = pytest.mark.filterwarnings("ignore:.*mostly outside")

letters = st.characters(categories=["L", "N", "P", "S"], exclude_characters=";[") | st.sampled_from(" ,\"'<&#:=")
labels = st.text(letters, min_size=1, max_size=6).map(str.strip).filter(bool) | st.sampled_from(
    ["001", "no", "NA", "1.10"]
)
boxes = st.tuples(st.integers(0, WIDTH - 21), st.integers(0, HEIGHT - 21), st.integers(2, 20), st.integers(2, 20))
frames = st.sampled_from(["a.png", "b 1.png", "é,x.png"])
things = st.dictionaries(st.tuples(frames, boxes), labels, min_size=1, max_size=5)
SOME = {("a.png", (1, 2, 10, 20)): "cat", ("a.png", (30, 5, 9, 9)): "dog", ("b 1.png", (0, 0, 5, 5)): "cat"}
ODD = [None, True, -1, 0, 1e308, float("nan"), 10**400, "", "x", "\0", "x" * 300, [], [[]], [1], ["x"], {}, {"x": 1}]


@contextmanager
def written(form, things):
    """What to give, and the first file of annotations."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "set/images")).mkdir(parents=True)
        for frame in {frame for frame, _ in things}:
            Image.new("1", (WIDTH, HEIGHT)).save(folder / frame)
        source = WRITERS[form](folder.parent, [(frame, box, label) for (frame, box), label in things.items()])
        yield source, min(path for path in folder.parent.rglob("*.*") if path.suffix != ".png")


def read(source):
    listing = understand(source, "", Choice(), labelled=True)
    pairs = zip(listing.items, listing.labels, strict=True)
    return {(Path(item.path).name, item.box and item.box[:4]): label for item, label in pairs}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=20)
@given(things)
def test_boxes_read_back_the_same(form, things):
    with written(form, things) as (source, _):
        assert read(source) == things


@pytest.mark.parametrize("form", ["coco", "megadetector", "speciesnet", "voc", "labelme", "xlsx"])
@settings(max_examples=10)
@given(st.floats(0.3, 0.99))
def test_a_file_that_is_cut_short_is_refused(form, share):
    with written(form, SOME) as (source, file):
        data = file.read_bytes()
        file.write_bytes(data[: int(share * len(data))])
        with pytest.raises(UserError):
            read(source)


def assert_refused_or_sound(source):
    """Damage may leave a valid file."""
    with suppress(UserError):
        for (frame, box), label in read(source).items():
            assert label and frame in ("a.png", "b 1.png")
            assert not box or (min(box) >= 0 and box[0] + box[2] <= WIDTH + 0.01 and box[1] + box[3] <= HEIGHT + 0.01)


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=25)
@given(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b"nan", b"e999"]))
def test_changed_bytes(form, share, length, others):
    with written(form, SOME) as (source, file):
        data = file.read_bytes()
        start = int(share * len(data))
        file.write_bytes(data[:start] + others + data[start + length :])
        assert_refused_or_sound(source)


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [slot for key in keys for slot in [(value, key), *slots(value[key])]]


@pytest.mark.parametrize("form", ["coco", "megadetector", "speciesnet", "labelme", "json rows"])
@settings(max_examples=50)
@given(st.integers(0, 1000), st.sampled_from(ODD))
def test_a_value_of_another_type(form, number, odd):
    with written(form, SOME) as (source, file):
        found = slots(content := json.loads(file.read_bytes()))
        parent, key = found[number % len(found)]
        parent[key] = odd
        file.write_text(json.dumps(content))
        assert_refused_or_sound(source)
