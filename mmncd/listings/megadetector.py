"""MegaDetector's results: https://lila.science/megadetector-output-format"""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmncd.listings.entries import SHARES, Entry, Region, warn_of_empty_frames

USUAL_THRESHOLD = 0.2  # of version 5. A result keeps detections down to 0.005, most of which are nothing

logger = logging.getLogger(__name__)


def megadetector_entries(content: Mapping[str, Any], source: Path) -> list[Entry]:
    """A box's label is its likeliest species if a classifier has run, and otherwise its category."""
    detector = (content.get("info") or {}).get("detector_metadata") or {}
    threshold = float(detector.get("typical_detection_threshold", USUAL_THRESHOLD))
    categories, species = content.get("detection_categories") or {}, content.get("classification_categories") or {}
    entries, empty, failed, doubtful = [], [], [], 0
    for number, image in enumerate(content["images"], 1):
        if image.get("detections") is None:
            failed.append(image["file"])
            continue
        detections = [detection for detection in image["detections"] if detection["conf"] >= threshold]
        doubtful += len(image["detections"]) - len(detections)
        empty += [] if detections else [image["file"]]
        for detection in detections:
            label = categories.get(str(detection["category"]), detection["category"])
            if detection.get("classifications"):
                best = max(detection["classifications"], key=lambda pair: pair[1])[0]
                label = species.get(str(best), best)
            x, y, width, height = map(float, detection["bbox"])
            entries.append(Entry(f"Image {number}", image["file"], str(label), Region(x, y, width, height, SHARES)))
    if doubtful:
        logger.info("Left out %d detection(s) of %s with a confidence under %g.", doubtful, source, threshold)
    if failed:
        message = f"Left out {len(failed)} image(s) of {source} on which the detector failed, such as {failed[0]}."
        warnings.warn(message, stacklevel=2)
    warn_of_empty_frames(source, empty)
    return entries
