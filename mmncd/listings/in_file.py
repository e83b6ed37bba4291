"""One file that lists many images: which format it is in, and where its paths start."""

from pathlib import Path
from typing import Any

from mmncd.errors import UserError
from mmncd.files.documents import in_format, read_json
from mmncd.files.kinds import REASONS, has_image_suffix, refuse_archive, suffix_of
from mmncd.listings.camera_traps import parse_megadetector, parse_speciesnet
from mmncd.listings.coco import parse_coco
from mmncd.listings.columns import Choice, parse_table
from mmncd.listings.entries import Parsed
from mmncd.listings.finding import Finder
from mmncd.listings.in_memory import table_in_memory
from mmncd.listings.in_text import table_in_text
from mmncd.listings.sidecars import FORMATS
from mmncd.listings.table import Table
from mmncd.listings.yolo import parse_yaml

JSON = ("json", "jsonl")
EXPORT_AGAIN = "Export it as COCO, YOLO, Pascal VOC or a CSV table."


def parse_file(path: Path, choice: Choice, labelled: bool, root: Path | None) -> tuple[Parsed, Finder]:
    refuse_archive(path)
    suffix, finder = suffix_of(path.name), Finder(root or path.parent, path.stem)
    if has_image_suffix(path.name) or suffix in REASONS:
        raise UserError(f"{path} is a file of one image or film. Give a folder of images, or a table of them.")
    if form := next((form for form in FORMATS if form.has(path)), None):
        raise UserError(f"{path} is {form.name} for one image. Give the folder that holds the images and such files.")
    if suffix == "xml":
        raise UserError(f"{path} is XML, but not Pascal VOC. {EXPORT_AGAIN}")
    if suffix in ("yaml", "yml"):
        return parse_yaml(path), Finder(path.parent, search=False)
    if suffix not in JSON:
        return parse_table(table_in_text(path, finder), finder, choice, labelled), finder
    content = read_json(path)
    if not isinstance(content, list):
        return _parse_object(content, path, finder)
    _refuse_other_rows(content, path)
    return parse_table(table_in_memory(content, str(path)), finder, choice, labelled), finder


def table_in_file(path: Path, finder: Finder) -> Table:
    if suffix_of(path.name) not in JSON:
        return table_in_text(path, finder)
    rows = read_json(path)
    return table_in_memory(rows if isinstance(rows, list) else [], str(path))


def _parse_object(content: Any, path: Path, finder: Finder) -> tuple[Parsed, Finder]:
    for name, key, field, parse in (
        ("COCO", "images", "file_name", parse_coco),
        ("MegaDetector output", "images", "file", parse_megadetector),
        ("SpeciesNet output", "predictions", "filepath", parse_speciesnet),
    ):
        if isinstance(content, dict) and field in _first_row(content.get(key)):
            with in_format(name, path):
                root = Path(content["info"].get("image_root", "")) if isinstance(content.get("info"), dict) else Path()
                return parse(content), Finder(root) if root.is_absolute() and root.is_dir() else finder
    raise UserError(f"{path} lists no images as COCO, MegaDetector or SpeciesNet do. {EXPORT_AGAIN}")


def _refuse_other_rows(rows: list[Any], path: Path) -> None:
    """These would pass for a table, and be misread."""
    first = _first_row(rows)
    if first.keys() >= {"image_id", "bbox", "score"} and not any(has_image_suffix(str(v)) for v in first.values()):
        raise UserError(
            f"{path} is a detector's list of results, whose ids mean nothing without the COCO file that lists the "
            'images and the categories. Make this list the "annotations" of a copy of that file, and give the copy.'
        )
    if isinstance(first.get("annotations"), list) or isinstance(first.get("data"), dict):
        raise UserError(f"{path} is in an annotation tool's own format, such as Label Studio's. {EXPORT_AGAIN}")


def _first_row(rows: Any) -> dict[str, Any]:
    return rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}
