"""Files that belong to a photo: its mask, its preview and its annotations. They are named after it."""

import re
from collections.abc import Sequence

from mmncd.files.kinds import has_image_suffix

_SPLIT = r"(?:train|val|valid|test)[ _-]?"
MASKS = r"masks?|seg|segmentation(?:class|object)?s?|gt|ground[ _-]?truth|labels?|annotations?|trimaps?"
PREVIEWS = r"thumbs?|thumbnails?|previews?"
IMAGES = r"images?|imgs?|jpegimages"
# Such a word says what a file is, and not which one. It is a folder's whole name, or stands at an end of a file's.
_WORDS = rf"{MASKS}|{PREVIEWS}|{IMAGES}|photos|frames|originals?|rgb|sat|anns?|xmls?|jsons?"
ROLE_FOLDER = re.compile(rf"(?<![^/])(?:({_SPLIT})|_)?(?:{_WORDS})/")
ROLE_AFFIX = re.compile(rf"^(?:{_WORDS})[ _.-]?(?![a-z])|^(?:{_WORDS})[ _.-]|(?<![a-z])(?:{_WORDS})(?:[ _-]?\d\d?)?$")


def _marked_by(words: str) -> re.Pattern[str]:
    folder, start, end = rf"(?:{_SPLIT}|_)?(?:{words})/", rf"(?:{words})(?![a-z])[^/]*$", r"(?:[ _-]?\d\d?)?\.\w+$"
    return re.compile(rf"(?<![^/])(?:{folder}|{start})|[ _.-](?:{words}){end}")


MARKS = {"it is the mask of another image": _marked_by(MASKS), "it is a preview of another image": _marked_by(PREVIEWS)}


def subject_of(path: str) -> str:
    """Equal for images/a.jpg, masks/a.png, a_mask.png and Annotations/a.xml."""
    folder, slash, name = path.lower().rpartition("/")
    folder = ROLE_FOLDER.sub(lambda match: f"{match[1].strip(' _-')}/" if match[1] else "", folder + slash)
    stem = name.rpartition(".")[0] or name
    return folder + ROLE_AFFIX.sub("", stem.rpartition(".")[0] if has_image_suffix(stem) else stem).strip(" _.-")


def companions(images: Sequence[str]) -> dict[str, str]:
    """Masks and previews, each with what it is. A name alone is not enough: the photo must be there too."""
    marked = {path: reason for reason, mark in MARKS.items() for path in images if mark.search(path.lower())}
    photos = {subject_of(path) for path in images if path not in marked} if marked else set()
    # ground_truth/broken/1_mask.png is marked twice, which is enough to tie it to test/broken/1.png.
    within = {photo.partition("/")[2] for photo in photos if photo.count("/") > 1}
    return {
        path: reason
        for path, reason in marked.items()
        if subject_of(path) in photos or (subject_of(path) in within and len(MARKS[reason].findall(path.lower())) > 1)
    }
