"""A detector's result gives the boxes and the species that it is sure of, and says what became of the rest."""

import json
from pathlib import Path

import pytest
from PIL import Image

from mmncd import UserError
from mmncd.listings.columns import Choice
from mmncd.listings.reading import understand

DEER, FAMILY = "1;mammalia;cetartiodactyla;cervidae;capreolus;capreolus;roe deer", "2;mammalia;x;cervidae;;;deer family"


def read(content, labelled):
    for name in "abcd":
        Image.new("RGB", (100, 100)).save(f"{name}.jpg")
    Path("r.json").write_text(json.dumps(content))
    listing = understand("r.json", "", Choice(), labelled)
    return listing, [(item.path, item.box and item.box.x) for item in listing.items]


def box(x, conf, **more):
    return dict(category="1", label="animal", conf=conf, bbox=[x / 100, 0, 0.1, 0.1]) | more


@pytest.mark.parametrize(
    ("info", "xs"),
    [
        (dict(detector="md_v4.1.0.pb"), [1]),
        (dict(detector="megadetector_v3.pb"), [1]),
        (dict(detector="md_v5a.0.0.pt"), [1, 2]),
        ({}, [1, 2]),
        (dict(detector="md_v4.1.0.pb", detector_metadata=dict(typical_detection_threshold=0.05)), [1, 2, 3]),
    ],
)
def test_each_megadetector_has_its_own_threshold(info, xs):
    images = [dict(file="a.jpg", detections=[box(1, 0.9), box(2, 0.5), box(3, 0.1)])]
    assert read(dict(info=info, images=images), labelled=False)[1] == [("a.jpg", x) for x in xs]


def test_frames_without_a_usable_box_are_listed():
    images = [
        dict(file="a.jpg", detections=[box(1, 0.9)]),
        dict(file="b.jpg", failure="Failure image access"),
        dict(file="c.jpg", detections=[]),
        dict(file="d.jpg", detections=[box(1, 0.01), box(2, 0.02)]),
        dict(file="e.avi", detections=[box(1, 0.9)]),
    ]
    Path("e.avi").touch()
    listing, _ = read(dict(images=images), labelled=False)
    assert dict(listing.skipped) == {
        "b.jpg": "the detector failed on it",
        "c.jpg": "it has no box",
        "d.jpg": "it has no box with a score of 0.2 or more",
        "e.avi": "it is a video, so save its frames as images",
    }
    assert "scores from 0.2 up (2 are lower)" in listing.kind


def test_a_doubtful_species_is_no_label():
    boxes = [box(1, 0.9, classifications=[["0", 0.9]]), box(2, 0.9, classifications=[["0", 0.04]]), box(3, 0.9)]
    content = dict(detection_categories={"1": "animal"}, classification_categories={"0": "fox"})
    content["images"] = [dict(file="a.jpg", detections=boxes)]
    listing, found = read(content, labelled=True)
    assert (found, listing.labels, len(listing.skipped)) == ([("a.jpg", 1)], ["fox"], 2)
    assert len(read(content, labelled=False)[1]) == 3


def test_speciesnet_before_and_since_it_classifies_every_box():
    predictions = [
        dict(filepath="a.jpg", detections=[box(1, 0.5), box(2, 0.9)], prediction=DEER, prediction_score=0.9),
        dict(filepath="b.jpg", detections=[box(3, 0.9, processed_classification={"class": DEER, "score": 0.9})]),
        dict(filepath="c.jpg", detections=[box(4, 0.9), box(5, 0.02)], prediction=FAMILY, prediction_score=0.9),
        dict(filepath="d.jpg", failures=["DETECTOR"]),
    ]
    listing, found = read(dict(predictions=predictions), labelled=True)
    assert (found, listing.labels) == ([("a.jpg", 2), ("b.jpg", 3)], ["roe deer"] * 2)
    listing, found = read(dict(predictions=predictions), labelled=False)
    assert ([x for _, x in found], listing.skipped) == ([1, 2, 3, 4], [("d.jpg", "the detector failed on it")])


def test_scores_in_a_coco_file_count():
    annotations = [dict(image_id=1, bbox=[x, 0, 9, 9], score=score) for x, score in [(1, 0.001), (2, 0.25)]]
    content = dict(images=[dict(id=1, file_name="a.jpg")], annotations=annotations)
    assert read(content, labelled=False)[1] == [("a.jpg", 2)]


def test_the_copies_that_yolo_draws_on_are_refused():
    Path("predict/labels").mkdir(parents=True)
    Path("predict/labels/a.txt").write_text("0 0.5 0.5 0.2 0.2 0.9\n")
    Image.new("RGB", (100, 100)).save("predict/a.jpg")
    with pytest.raises(UserError, match="boxes drawn on"):
        understand("predict", "", Choice(), labelled=False)
