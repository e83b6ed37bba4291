"""Boxes written as each tool writes them, for the readers' tests and benchmark. The frames are in `folder`/images."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import yaml
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from mmncd.files.tables import write_table

WIDTH, HEIGHT = 160, 80
COLUMNS = ("path", "x", "y", "width", "height", "label")

Box = tuple[int, int, int, int]
Things = Sequence[tuple[str, Box, str]]  # each with its frame's name and its label


def coco(folder: Path, things: Things) -> Path:
    frames, classes = _numbered(things, 0), _numbered(things, 2)
    content = dict(
        images=[dict(id=n, file_name=f"images/{name}", width=WIDTH, height=HEIGHT) for name, n in frames.items()],
        annotations=[dict(image_id=frames[name], category_id=classes[label], bbox=box) for name, box, label in things],
        categories=[dict(id=number, name=label) for label, number in classes.items()],
    )
    return _as_json(folder / "coco.json", content)


def megadetector(folder: Path, things: Things) -> Path:
    classes = _numbered(things, 2)
    images = [
        dict(file=name, detections=[dict(category=str(classes[k]), conf=0.9, bbox=_shares(box)) for box, k in boxes])
        for name, boxes in _by_frame(things).items()
    ]
    return _as_json(folder / "md.json", dict(images=images, detection_categories={n: k for k, n in classes.items()}))


def speciesnet(folder: Path, things: Things) -> Path:
    def detection(box: Box, label: str) -> dict[str, Any]:
        verdict = {"class": f"id;class;order;family;genus;species;{label}", "score": 0.9}
        return dict(label="animal", conf=0.9, bbox=_shares(box), processed_classification=verdict)

    frames = _by_frame(things).items()
    images = [dict(filepath=f"images/{name}", detections=[detection(*box) for box in boxes]) for name, boxes in frames]
    return _as_json(folder / "species.json", dict(predictions=images))


def yolo(folder: Path, things: Things) -> Path:
    classes = _numbered(things, 2)
    (folder / "labels").mkdir()
    for name, boxes in _by_frame(things).items():
        shares = ((classes[label], *_shares(box)) for box, label in boxes)
        lines = (f"{number} {x + w / 2:g} {y + h / 2:g} {w:g} {h:g}\n" for number, x, y, w, h in shares)
        (folder / "labels" / name).with_suffix(".txt").write_text("".join(lines))
    (folder / "set.yaml").write_text(yaml.safe_dump(dict(train="images", names=list(classes))))
    return folder / "set.yaml"


def voc(folder: Path, things: Things) -> Path:
    (folder / "Annotations").mkdir()
    for name, boxes in _by_frame(things).items():
        objects = "".join(
            f"<object><name>{escape(label)}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for (x, y, w, h), label in boxes
        )
        (folder / "Annotations" / name).with_suffix(".xml").write_text(f"<annotation>{objects}</annotation>", "utf-8")
    return folder


def labelme(folder: Path, things: Things) -> Path:
    for name, boxes in _by_frame(things).items():
        shapes = [dict(label=label, points=[[x, y], [x + w, y + h]]) for (x, y, w, h), label in boxes]
        content = dict(shapes=shapes, imagePath=name, imageWidth=WIDTH, imageHeight=HEIGHT)
        _as_json((folder / "images" / name).with_suffix(".json"), content)
    return folder


def csv(folder: Path, things: Things) -> Path:
    write_table(folder / "boxes.csv", COLUMNS, _rows(things))
    return folder / "boxes.csv"


def json_rows(folder: Path, things: Things) -> Path:
    return _as_json(folder / "rows.json", [dict(zip(COLUMNS, row, strict=True)) for row in _rows(things)])


def xlsx(folder: Path, things: Things) -> Path:
    book = Workbook(write_only=True)
    (sheet := book.create_sheet()).append(COLUMNS)
    for *cells, label in _rows(things):
        (text := WriteOnlyCell(sheet, label)).data_type = "s"  # even if it looks like a formula
        sheet.append([*cells, text])
    book.save(folder / "boxes.xlsx")
    return folder / "boxes.xlsx"


WRITERS: dict[str, Callable[[Path, Things], Path]] = {
    write.__name__.replace("_", " "): write
    for write in (csv, xlsx, json_rows, coco, megadetector, speciesnet, yolo, voc, labelme)
}


def _numbered(things: Things, place: int) -> dict[Any, int]:
    return {value: number for number, value in enumerate(dict.fromkeys(thing[place] for thing in things))}


def _by_frame(things: Things) -> dict[str, list[tuple[Box, str]]]:
    frames = defaultdict(list)
    for name, box, label in things:
        frames[name].append((box, label))
    return frames


def _rows(things: Things) -> list[list[Any]]:
    return [[f"images/{name}", *box, label] for name, box, label in things]


def _shares(box: Box) -> list[float]:
    return [value / side for value, side in zip(box, (WIDTH, HEIGHT) * 2, strict=True)]


def _as_json(file: Path, content: Any) -> Path:
    file.write_text(json.dumps(content))
    return file
