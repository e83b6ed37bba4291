"""The one image reader: a file, a PIL image or an array becomes upright 8-bit RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from mmncd.errors import UserError
from mmncd.files import decoding, first_reading
from mmncd.files.formats import read_header, require_format

# Models, runs and cached features note their reading. A change to any file's pixels needs a new number.
READING = 2
TOO_LARGE = "it is too large for the memory that is free"

_warned_of: set[tuple[Path, str]] = set()


class FileContent(NamedTuple):
    """A file as it was at one moment."""

    path: str
    data: bytes


ImageLike = str | os.PathLike[str] | Image.Image | np.ndarray


class UnreadableImage(UserError):
    """An image that cannot be used. `reason` says why in a few words, without the path."""

    def __init__(self, source: str, reason: str) -> None:
        super().__init__(source, reason)  # both are kept, so that it can cross between processes
        self.source, self.reason = source, reason

    def __str__(self) -> str:
        return f"Cannot read {self.source}: {self.reason}. Replace it or leave it out."


@contextmanager
def blaming(source: ImageLike) -> Iterator[None]:
    """Turn whatever goes wrong with one image into an `UnreadableImage`."""
    name = "the image" if isinstance(source, Image.Image | np.ndarray) else os.fspath(source)
    try:
        yield
    except UnreadableImage:
        raise
    except MemoryError as error:
        raise UnreadableImage(name, TOO_LARGE) from error
    except Exception as error:  # decoders meet damage with a dozen kinds of exception
        reason = getattr(error, "strerror", None) or str(error) or "the file is damaged"
        raise UnreadableImage(name, " ".join(reason.split()).rstrip(".")) from error


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    with blaming(path):
        if (file := Path(path)).exists() and not file.is_file():  # opening a pipe would wait for ever
            raise ValueError("it is not a file")
        with file.open("rb") as stream:
            yield stream


def read_content(path: str | os.PathLike[str]) -> FileContent:
    with opened(path) as file:
        require_format(file)  # before a film that is named like a photo is read whole
        return FileContent(os.fspath(path), file.read())


def read_image(source: ImageLike | FileContent, min_side: int | None = None, reading: int = READING) -> Image.Image:
    """Return `source` as upright 8-bit RGB. Arrays are [H, W] or [H, W, C], in RGB order.

    With `min_side`, a large JPEG is decoded small and fast, its shorter side staying at least that long.
    """
    reader = first_reading if reading == 1 else decoding
    if isinstance(source, np.ndarray):
        with blaming(source):
            return reader.from_array(_checked(source))
    if isinstance(source, Image.Image):
        with blaming(source):
            return reader.from_image(source.copy())
    path, data = source if isinstance(source, FileContent) else read_content(source)
    with blaming(path):
        image = reader.decode(data, min_side)
    if left_out := image.info.get("left out"):
        _warn_once(path, left_out)
    return image


def read_layout(path: str) -> tuple[int, int, int]:
    """From the header alone: the width and the height as stored, and EXIF's orientation."""
    with opened(path) as file:
        if require_format(file) == "TIFF":
            from mmncd.files.tiffs import tiff_layout

            return tiff_layout(file)
        image, orientation = read_header(file), 1
        with suppress(SyntaxError, ValueError, TypeError, OSError):
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # PNG's own would decode it
        return *image.size, orientation


@dataclass(frozen=True)
class Framing:
    """How an image becomes the square that a model takes. A model predicts with the framing that it was made with.

    Args:
        canvas: The square's side.
        whole: Squash the whole frame into it. Otherwise it is the central square.
        oversampling: A large JPEG is decoded at this many times the canvas, or more.
        reading: The rules by which files become pixels.
    """

    canvas: int
    whole: bool = False
    oversampling: int = 1
    reading: int = READING

    def __call__(self, source: ImageLike) -> np.ndarray:
        """uint8 [3, canvas, canvas]."""
        return self.square(self.read(source))

    def read(self, source: ImageLike | FileContent) -> Image.Image:
        return read_image(source, self.oversampling * self.canvas, self.reading)

    def square(self, image: Image.Image) -> np.ndarray:
        if not self.whole:
            return central_square(image, self.canvas, self.canvas)
        squashed = image.resize((self.canvas, self.canvas), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.asarray(squashed).transpose(2, 0, 1).copy()


def central_square(image: Image.Image, resize: int, size: int) -> np.ndarray:
    """Scale the shorter side to `resize` and cut out the central `size` pixels: uint8 [3, size, size]."""
    # Only the part that is kept is scaled, so a thin strip cannot swell to gigabytes.
    side = min(image.size) * min(size / resize, 1)
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    square = image.resize((size, size), Image.Resampling.BICUBIC, box, reducing_gap=3)
    return np.asarray(square).transpose(2, 0, 1).copy()


def _checked(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise ValueError(f"an array must be [height, width] or [height, width, channels], not {pixels.shape}")
    return pixels


def _warn_once(path: str, left_out: str) -> None:
    """Once for each folder, since its files tend to be alike."""
    if (case := (Path(path).absolute().parent, left_out)) not in _warned_of:
        _warned_of.add(case)
        warnings.warn(f"Left out {left_out} of {path}, and of any like it in that folder.", stacklevel=3)
