"""Each format gives the same boxes, and each box goes through the whole product as an item of its own."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from piles import COLOURS, NOVEL, rows, write_dinov2, write_frames
from pycocotools.coco import COCO

import mmncd
from mmncd import UserError, cli
from mmncd.embedding import frames
from mmncd.files.images import read_image
from mmncd.listings.columns import Choice
from mmncd.listings.reading import list_every_image, read_listing

BOXES = [("cat", (20, 10, 40, 30)), ("no", (100, 50, 100, 50))]  # in a frame of 200 x 100
YOLO = "0 0.2 0.25 0.2 0.3\n1 0.75 0.75 0.5 0.5\n"


def coco(name="a.jpg", scale=1, **more):
    images = [dict(id=7, file_name=name, width=200 * scale, height=100 * scale)]
    annotations = [
        dict(id=n, image_id=7, category_id=n + 5, bbox=[value * scale for value in box], iscrowd=0)
        for n, (_, box) in enumerate(BOXES)
    ]
    categories = [dict(id=6, name="no"), dict(id=5, name="cat")]
    return json.dumps(dict(images=images, annotations=annotations, categories=categories) | more)


MEGADETECTOR = dict(
    info=dict(detector_metadata=dict(typical_detection_threshold=0.3)),
    detection_categories={"1": "animal", "2": "no"},
    classification_categories={"0": "dog", "1": "cat"},
    images=[
        dict(
            file="site 1\\a.jpg",
            detections=[
                dict(category="1", conf=0.9, bbox=[0.1, 0.1, 0.2, 0.3], classifications=[["0", 0.1], ["1", 0.8]]),
                dict(category="2", conf=0.3, bbox=[0.5, 0.5, 0.5, 0.5]),
                dict(category="1", conf=0.25, bbox=[0, 0, 0.1, 0.1]),
            ],
        )
    ],
)
VOC = """<?xml version="1.0"?><annotation verified="yes"><filename>before renaming.jpg</filename>
<size><width>0</width><height>0</height></size>
<object><name>cat</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>40</ymax></bndbox>
<part><name>ear</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part></object>
<object><name>no</name><polygon><pt><x>100</x><y>50</y></pt><pt><x>200</x><y>100</y></pt></polygon></object>
</annotation>"""
SHAPES = [
    dict(label="cat", points=[[60, 40], [20, 10]], group_id=None, shape_type="rectangle"),
    dict(label="no", points=[[125, 75], [125, 100]], group_id=1, shape_type="circle"),
    dict(label="no", points=[[170, 60], [200, 60], [180, 70]], group_id=1, shape_type="polygon"),
]
LABELME = json.dumps(dict(flags={}, shapes=SHAPES, imagePath="a.jpg", imageHeight=100, imageWidth=200))
NAMES = "names: [cat, no]\n"
# What is given, the image, and the other files.
FORMATS = {
    "coco": ("c.json", "a.jpg", {"c.json": coco()}),
    "coco in annotations": ("annotations/val.json", "val2017/a.jpg", {"annotations/val.json": coco()}),
    "coco of larger originals": ("c.json", "images/a.jpg", {"c.json": coco(scale=3)}),
    "megadetector": ("md.json", "site 1/a.jpg", {"md.json": json.dumps(MEGADETECTOR)}),
    "roboflow's yaml": (
        "s/data.yaml",
        "s/train/images/a.jpg",
        {
            "s/data.yaml": f"train: ../train/images\ntest: ../test/images\n{NAMES}",
            "s/train/labels/a.txt": YOLO,
            "train/images/b.jpg": "",
        },
    ),
    "ultralytics' yaml": (
        "s/set.yaml",
        "s/images/val/a.jpg",
        {
            "s/set.yaml": "path: /old/s\nval: [images/val]\ntest:\nnames:\n  0: cat\n  1: no\n",
            "s/labels/val/a.txt": YOLO,
        },
    ),
    "a list of images": (
        "s/data.yaml",
        "s/images/a.jpg",
        {"s/data.yaml": f"train: t.txt\n{NAMES}", "s/t.txt": "./images/a.jpg\n", "s/labels/a.txt": YOLO},
    ),
    "a yolo folder": ("s", "s/train/images/a.jpg", {"s/data.yaml": NAMES, "s/train/labels/a.txt": YOLO}),
    "one split": ("s/train", "s/train/images/a.b.jpg", {"s/data.yaml": NAMES, "s/train/labels/a.b.txt": YOLO}),
    "labelimg's": ("s", "s/a.jpg", {"s/classes.txt": "cat\nno\n", "s/a.txt": YOLO.replace("\n", " 0.9\r\n")}),
    "polygons": (
        "s",
        "s/images/a.jpg",
        {"s/data.yaml": NAMES, "s/labels/a.txt": "0 .1 .1 .3 .2 .2 .4\n1 .5 .5 1 .5 1 1 .5 1"},
    ),
    "keypoints": (
        "s",
        "s/images/a.jpg",
        {"s/data.yaml": f"{NAMES}kpt_shape: [1, 3]", "s/labels/a.txt": YOLO.replace("\n", " .9 .9 2\n")},
    ),
    "a table": (
        "t.csv",
        "a.jpg",
        {"t.csv": "path,label,x,y,width,height\na.jpg,cat,20,10,40,30\na.jpg,no,100,50,110,50"},
    ),
    "a table of shares": (
        "t.csv",
        "a.jpg",
        {"t.csv": "path;label;X;Y;Width;Height\na.jpg;cat;0,1;0,1;0,2;0,3\na.jpg;no;0,5;0,5;0,5;0,5"},
    ),
    "a table of corners": (
        "t.csv",
        "a.jpg",
        {
            "t.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,cat,20,10,60,40\n"
            "a.jpg,200,100,no,100,50,200,100"
        },
    ),
    "a table of centres": (
        "t.csv",
        "a.jpg",
        {
            "t.csv": "file,tag,width,center_x,center_y,bbox_w,bbox_h\na.jpg,cat,200,40,25,40,30\n"
            "a.jpg,no,200,150,75,100,50"
        },
    ),
    "splits without a yaml": ("s", "s/val/images/a.bmp", {"s/classes.txt": "cat\nno", "s/val/labels/a.txt": YOLO}),
    "beside another set": (
        "s",
        "s/a.tif",
        {"s/classes.txt": "cat\nno", "s/a.txt": YOLO, "other.yaml": "train: t/images\nnames: [car, bus]"},
    ),
    "cvat's subsets": (
        "s/data.yaml",
        "s/images/default/a.jpg",
        {
            "s/data.yaml": f"default: default.txt\npath: .\nversion: 1\n{NAMES}",
            "s/default.txt": "data/images/default/a.jpg\n",
            "s/labels/default/a.txt": YOLO,
        },
    ),
    "labelimg's in a folder": ("s", "s/a.jpg", {"s/labels/classes.txt": "cat\nno", "s/labels/a.txt": YOLO}),
    "cvat's darknet": ("s", "s/obj_Day_data/a.jpg", {"s/obj.names": "cat\nno", "s/obj_Day_data/a.txt": YOLO}),
    "cvat's masks": (
        "c.json",
        "a.jpg",
        {"c.json": coco().replace('"iscrowd": 0', '"iscrowd": 1, "attributes": {}', 1)},
    ),
    "a set within a folder": (".", "x/s/images/a.jpg", {"x/s/data.yaml": NAMES, "x/s/labels/a.txt": YOLO}),
    "yolo with scores and tracks": (
        "s",
        "s/images/a.jpg",
        {"s/data.yaml": NAMES, "s/labels/a.txt": YOLO.replace("\n", " 0.9 1\n") + "0 .5 .5 .1 .1 0.001 2"},
    ),
    "a table with scores": (
        "t.csv",
        "a.jpg",
        {
            "t.csv": "file,class,x0,y0,x1,y1,width,height,score\na.jpg,cat,20,10,60,40,200,100,0.9\n"
            "a.jpg,no,100,50,200,100,200,100,0.25\na.jpg,no,1,1,9,9,200,100,0.001"
        },
    ),
    "voc": ("s", "s/JPEGImages/a.jpg", {"s/Annotations/a.xml": VOC}),
    "voc in folders of any name": ("s", "s/pics/a.jpg", {"s/marked/a.xml": VOC, "s/pics/camera.xml": "<camera/>"}),
    "labelme": ("s", "s/a.jpg", {"s/a.json": LABELME}),
    "a column of boxes": ("t.csv", "a.jpg", {"t.csv": 'id,bbox,kind\na,"[20, 10, 40, 30]",cat\na,100 50 100 50,no'}),
}


def write(image, files):
    for path, text in {image: "", **files}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    Image.new("RGB", (200, 100)).save(image)


def boxes_in(source):
    listing = read_listing(source, "KNOWN", Choice(), labelled=True)
    return [(label, item.box and item.box[:4]) for label, item in zip(listing.labels, listing.items, strict=True)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_boxes(kind):
    source, image, files = FORMATS[kind]
    write(image, files)
    assert boxes_in(source) == BOXES


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [True, False])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_a_box_follows_its_photo_when_exif_turns_it(orientation, drawn_upright, name):
    stored, exif = Image.new("L", (200, 100)), Image.Exif()
    stored.paste(255, (20, 10, 60, 40))
    exif[274] = orientation
    stored.save(name, exif=exif)
    stored.info["exif"] = exif.tobytes()
    seen = ImageOps.exif_transpose(stored) if drawn_upright else stored
    left, top, right, bottom = seen.getbbox()
    images = [dict(id=1, file_name=name, width=seen.width, height=seen.height)]
    annotations = [dict(image_id=1, category_id=5, bbox=[left, top, right - left, bottom - top])]
    Path("c.json").write_text(coco(images=images, annotations=annotations))
    (item,) = read_listing("c.json", "PILE", Choice(), labelled=False).items
    crop = np.asarray(item.box.crop(read_image(name)))
    assert crop.shape == (40, 30, 3) and crop.mean() > 250


def test_boxes_drawn_on_a_turned_photo_are_not_stretched_over_one_that_has_lost_its_exif():
    write("a.jpg", {"c.json": coco(images=[dict(id=7, file_name="a.jpg", width=100, height=200)])})
    with pytest.raises(UserError, match="width and height swapped"):
        boxes_in("c.json")


def test_what_is_no_usable_box_is_mentioned():
    content = json.loads(coco())
    content["images"].append(dict(id=8, file_name="empty.jpg"))
    for more in (dict(iscrowd=1), dict(bbox=[300, 0, 5, 5]), dict(bbox=[190, 0, 50, 5]), dict(bbox=None)):
        content["annotations"].append(content["annotations"][0] | more)
    write("a.jpg", {"c.json": json.dumps(content)})
    with pytest.warns(UserWarning) as caught:
        assert boxes_in("c.json") == [*BOXES, ("cat", (190, 0, 10, 5)), ("cat", None)]
        assert "outside the image" in read_listing("c.json", "", Choice(), labelled=False).skipped[-1][1]
    assert all(words in str([str(w.message) for w in caught]) for words in ("crowd", "empty.jpg", "mostly outside"))


@pytest.mark.parametrize(
    ("source", "files", "message"),
    [
        ("c.json", {"c.json": coco()[:50]}, "not valid JSON"),
        ("c.json", {"c.json": '[{"image_id": 1, "bbox": []}]'}, "no column of labels"),
        ("c.json", {"c.json": '{"annotations": []}'}, "lists no images"),
        ("c.json", {"c.json": coco(annotations=[{}])}, "not valid COCO: it lacks 'image_id'"),
        ("c.json", {"c.json": coco("b.jpg")}, "Annotation 0 .* 'b.jpg', which is not a file"),
        ("s", {"s/labels/a.txt": "0 20 10 40 30"}, "Line 1 of .*a.txt .* from 0 to 1"),
        ("s", {"s/labels/a.txt": "0 .5 .5 .2 .2 .1 .1 2 .3 .3 2"}, "kpt_shape"),
        ("s", {"s/labels/a.txt": "2 .5 .5 .2 .2", "s/data.yaml": NAMES}, "class 2, which has no name"),
        ("s", {"s/images/a.xml": VOC.replace("<xmax>60</xmax>", "")}, "a.xml is not valid Pascal VOC"),
        ("s/a.xml", {"s/a.xml": VOC}, "Pascal VOC for one image. Give the folder"),
        ("a.xml", {"a.xml": "<annotations><image/></annotations>"}, "Export it as COCO"),
        (
            "c.json",
            {"c.json": coco(categories=[dict(id=4, name="cat"), dict(id=5, name="no")])},
            "class 6, which has no name",
        ),
        ("c.json", {"c.json": '[{"image_id": 1, "category_id": 1, "bbox": [], "score": 1}]'}, "list of results"),
        ("c.json", {"c.json": '[{"data": {"image": "a.jpg"}, "annotations": []}]'}, "Label Studio"),
        ("t.csv", {"t.csv": "path,label,x,y,w,h\n" + "s/images/a.jpg,cat,150,70,190,95\n" * 3}, "corners or sizes"),
        ("s", {"s/labelTxt/a.txt": "gsd:0.1\n1 1 5 1 5 5 1 5 plane 0"}, "holds boxes, such as those in labelTxt"),
        ("s.zip", {"s.zip": "PK"}, "unpack it"),
    ],
)
def test_a_damaged_source_is_explained(source, files, message):
    write("s/images/a.jpg", files)
    with pytest.raises(UserError, match=message):
        boxes_in(source)


def test_an_empty_box_does_not_stop_the_python_calls():
    write("s/images/a.jpg", {"s/labels/a.txt": YOLO + "\n0 0.5 0.5 0 0"})
    with pytest.warns(UserWarning, match="Left out 1.* its box is empty"):
        assert len(list_every_image("s")) == 2


def box_of(row):
    return row["path"], *(int(row[column]) for column in ("x", "y", "width", "height"))


def test_boxes_from_discover_to_export_and_back(monkeypatch, capsys):
    monkeypatch.setenv("MMNCD_CACHE", "cache")
    truth, backbone, decoded = write_frames("."), write_dinov2("tiny"), []
    monkeypatch.setattr(frames, "read_image", lambda *args, **more: decoded.append(1) or read_image(*args, **more))
    cli.run(["discover", "known.csv", "pile.csv", "--out", "out", "--backbone", backbone, "--num-new", "3"])
    assert "\nBoxes        27 in new classes" in capsys.readouterr().out
    assert len(decoded) == len(list(Path("frames").iterdir()))
    labels = {box_of(row): row["label"] for row in rows("out/assignments.csv")}
    assert list(labels) == list(truth)
    pairs = {(truth[box], label) for box, label in labels.items()}
    assert len(pairs) == len(set(labels.values())) == len(NOVEL) + 1 and ("grey", "grey") in pairs

    mmncd.predict("out", "pile.csv", "again.csv")
    mmncd.predict("out", "pile.csv", "again.csv", overwrite=True)
    assert {box_of(row): row["label"] for row in rows("again.csv")} == labels
    assert len(decoded) == len(list(Path("frames").iterdir()))
    answers = mmncd.NCDInferencer("out")("pile.csv")
    assert {(answer["path"], *answer["box"]): answer["pred_class"] for answer in answers} == labels

    first, second = list(truth)[:2]
    Path("fix.csv").write_text(f"path,label\n{first[0]},odd\n")
    with pytest.raises(UserError, match="which has 4 boxes"):
        mmncd.refit("out", corrections="fix.csv")
    Path("fix.csv").write_text("path,x,y,width,height,label\n{},{}.0,{},{},{},junk\n".format(*first))
    mmncd.refit("out", corrections="fix.csv", add="pile.csv")
    lines = Path("out/assignments.csv").read_text().splitlines()
    assert len(lines) == 1 + len(truth)
    Path("out/assignments.csv").write_text(
        "\n".join([*lines[:2], lines[2].replace(labels[second], "mine"), *lines[3:]])
    )

    sizes = mmncd.export("out", "crops", pile_only=True)
    assert sizes["mine"] == 1 and sum(sizes.values()) == len(truth) - 1
    for row in rows("crops/manifest.csv"):
        original = box_of(row | dict(path=Path(row["original"]).relative_to(Path.cwd()).as_posix()))
        crop = np.asarray(Image.open(f"crops/{row['path']}"))
        assert crop.shape[:2] == (original[4], original[3])
        assert np.abs(crop.mean((0, 1)) - COLOURS[truth[original]]).max() < 10
    assert all(box is None for _, box in boxes_in("crops/manifest.csv"))  # they are cut already
    with pytest.raises(UserError, match="Leave out --link"):
        mmncd.export("out", "links", link=True)

    cli.run(["export", "out", "--out", "elsewhere/boxes.json", "--format", "coco", "--pile-only"])
    written, found = COCO("elsewhere/boxes.json"), {}
    for annotation in written.loadAnns(written.getAnnIds(iscrowd=False)):
        image = written.imgs[annotation["image_id"]]
        path = f"frames/{image['file_name']}"
        assert Image.open(path).size == (image["width"], image["height"])
        found[(path, *annotation["bbox"])] = written.cats[annotation["category_id"]]["name"]
    assert found == {box_of(row): row["label"] for row in rows("out/assignments.csv") if row["label"]}
    mmncd.export("out", "boxes.csv", format="csv", pile_only=True)
    assert boxes_in("elsewhere/boxes.json") == boxes_in("boxes.csv") == [(n, box[1:]) for box, n in found.items()]

    with sqlite3.connect(next(Path("cache").glob("*.sqlite"))) as cache:
        cache.execute("DELETE FROM images WHERE length(key) = 16")  # the frames' thumbnails
    mmncd.refit("out")
