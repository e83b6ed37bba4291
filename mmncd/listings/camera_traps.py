"""The results of MegaDetector and of SpeciesNet, which is built on it.

https://lila.science/megadetector-output-format and https://github.com/google/cameratrapai#output-format
"""

import re
from collections.abc import Mapping
from typing import Any

from mmncd.listings.entries import NO_BOX, SHARES, Entry, Parsed, Region

THRESHOLD, BEFORE_VERSION_5 = 0.2, 0.8  # its makers' own, for files that state none
SPECIES_THRESHOLD = 0.5
NO_SPECIES = ("animal", "blank", "no cv result")  # beside species, these mean that the classifier does not know
FAILED = "the detector failed on it"


def parse_megadetector(content: Mapping[str, Any]) -> Parsed:
    """A box's label is its species if a classifier has run, and otherwise its category."""
    info = content.get("info") or {}
    usual = BEFORE_VERSION_5 if re.search(r"v[234](?!\d)", str(info.get("detector")).lower()) else THRESHOLD
    threshold = float((info.get("detector_metadata") or {}).get("typical_detection_threshold") or usual)
    sure = float((info.get("classifier_metadata") or {}).get("typical_classification_threshold") or SPECIES_THRESHOLD)
    categories, species = content.get("detection_categories") or {}, content.get("classification_categories") or {}
    entries = []
    for number, image in enumerate(content["images"], 1):
        place, file = f"Image {number}", str(image["file"])
        if not image.get("detections"):
            has_failed = image.get("failure") or image.get("detections") is None
            entries.append(Entry(place, file, left_out=FAILED if has_failed else NO_BOX))
        for index, detection in enumerate(image.get("detections") or (), 1):
            label = categories.get(str(detection["category"]), detection["category"])
            if detection.get("classifications"):
                best, score = max(detection["classifications"], key=lambda pair: pair[1])[:2]
                label = species.get(str(best), best) if score >= sure else ""
            entries.append(_box(index, file, "" if species and label in NO_SPECIES else str(label), detection))
    return Parsed("a MegaDetector result", entries, threshold)


def parse_speciesnet(content: Mapping[str, Any]) -> Parsed:
    entries = []
    for number, image in enumerate(content["predictions"], 1):
        place, file, detections = f"Prediction {number}", str(image["filepath"]), image.get("detections")
        if "DETECTOR" in (image.get("failures") or ()) or (detections is None and not _verdict(image)):
            entries.append(Entry(place, file, left_out=FAILED))
        elif detections is None:  # the classifier ran alone
            entries.append(Entry(place, file, _species(image)))
        elif not detections:
            entries.append(Entry(place, file, left_out=NO_BOX))
        else:
            surest = max(detections, key=lambda detection: detection["conf"])
            for index, detection in enumerate(detections, 1):
                # Earlier versions classify the surest box alone, and note the result beside the image.
                label = _species(image if detection is surest and _verdict(image) else detection)
                is_other = detection.get("label") in ("human", "vehicle")
                entries.append(_box(index, file, detection["label"] if is_other else label, detection))
    return Parsed("a SpeciesNet result", entries, THRESHOLD)


def _verdict(part: Mapping[str, Any]) -> tuple[str, float] | None:
    """The class and its score, in any of the places where SpeciesNet writes them. Its final word goes first."""
    if "prediction" in part:
        return part["prediction"], part.get("prediction_score", 1)
    if final := part.get("processed_classification"):
        return final["class"], final["score"]
    raw = part.get("raw_classifications") or part.get("classifications")
    return (raw["classes"][0], raw["scores"][0]) if raw else None


def _species(part: Mapping[str, Any]) -> str:
    """A class is `id;class;order;family;genus;species;common name`. One that stops short of a species is no label."""
    taxon, score = _verdict(part) or ("", 0)
    *ranks, name = taxon.split(";")
    return name if score >= SPECIES_THRESHOLD and all(ranks[-1:]) and name not in NO_SPECIES else ""


def _box(index: int, file: str, label: str, detection: Mapping[str, Any]) -> Entry:
    x, y, width, height = map(float, detection["bbox"])
    return Entry(f"Detection {index}", file, label, Region(x, y, width, height, SHARES), float(detection["conf"]))
