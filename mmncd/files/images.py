"""The one image reader: a file, a PIL image or an array becomes upright 8-bit RGB."""

import io
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps
from pillow_heif import register_heif_opener

from mmncd.errors import UserError

MAX_PIXELS = 500_000_000
# Content picks the decoder, never the name. Formats that start another program (EPS) are left out.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM")

ImageLike = str | os.PathLike[str] | Image.Image | np.ndarray

register_heif_opener()
Image.init()


class UnreadableImage(UserError):
    """An image that cannot be used. `reason` says why in a few words, without the path."""

    def __init__(self, source: str, reason: str) -> None:
        super().__init__(source, reason)  # both are kept, so that it can cross between processes
        self.source, self.reason = source, reason

    def __str__(self) -> str:
        return f"Cannot read {self.source}: {self.reason}. Replace it or leave it out."


def read_image(source: ImageLike, min_side: int | None = None) -> Image.Image:
    """Return `source` as upright 8-bit RGB. Arrays are [H, W] or [H, W, C], in RGB order.

    With `min_side`, a large JPEG is decoded small and fast, its shorter side staying at least that long.
    """
    name = "the image" if isinstance(source, Image.Image | np.ndarray) else os.fspath(source)
    try:
        if isinstance(source, np.ndarray):
            return _from_array(source)
        if isinstance(source, Image.Image):
            return _to_rgb(_upright(source.copy()))
        return _from_file(Path(source), min_side)
    except MemoryError:
        raise
    except Exception as error:  # decoders meet damage with a dozen kinds of exception
        reason = getattr(error, "strerror", None) or str(error) or "the file is damaged"
        raise UnreadableImage(name, " ".join(reason.split()).rstrip(".")) from error


@dataclass(frozen=True)
class Framing:
    """How an image becomes the square that a model takes. A model predicts with the framing that it was made with.

    Args:
        canvas: The square's side.
        whole: Squash the whole frame into it. Otherwise it is the central square.
        oversampling: A large JPEG is decoded at this many times the canvas, or more.
    """

    canvas: int
    whole: bool = False
    oversampling: int = 1

    def __call__(self, source: ImageLike) -> np.ndarray:
        """uint8 [3, canvas, canvas]."""
        return self.square(self.read(source))

    def read(self, source: ImageLike) -> Image.Image:
        return read_image(source, self.oversampling * self.canvas)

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


def image_format(start: bytes) -> str | None:
    """Name the format whose files begin with these 16 bytes."""
    for name in FORMATS:
        _, accepts = Image.OPEN.get(name, (None, None))
        if accepts and accepts(start) is True:
            return name
    return None


def _from_file(path: Path, min_side: int | None) -> Image.Image:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise ValueError("it is not a file")
    with path.open("rb") as file:
        image = _read_header(file)
        if min_side:
            image.draft(None, (min_side, min_side))
        deep_colour = image.mode == "RGB" and any(";16" in str(tile.args) for tile in image.tile)
        if image.width * image.height > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS):
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image.load()
        image.load()
        if deep_colour and np.max(image.getextrema()) < 64:
            image.paste(_from_deep_colour(path))
        return _to_rgb(_upright(image))


def _read_header(file: BinaryIO) -> ImageFile.ImageFile:
    """`Image.open` with our limit: Pillow's is a global, and refuses a 200-megapixel phone photo."""
    start = file.read(16)
    name = image_format(start)
    if name is None:
        raise ValueError("it is not an image in a supported format" if start else "the file is empty")
    file.seek(0)
    decoder, _ = Image.OPEN[name]
    image = decoder(file, "")
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"{image.width} x {image.height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return image


def _from_deep_colour(path: Path) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black."""
    import cv2

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    return _from_array(np.asarray(pixels)[..., 2::-1])


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise ValueError(f"an array must be [height, width] or [height, width, channels], not {pixels.shape}")
    return _to_rgb(Image.fromarray(_to_8_bits(pixels)))


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale by the smallest usual range that holds the values: files do not say how many bits they use."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    usual = () if low < 0 else (1, 255, 1023, 4095, 16383, 65535)
    white = next((top for top in usual if high <= top), high)
    values -= low
    values *= 255 / (white - low or 1)
    return values.round(out=values).astype(np.uint8)


def _upright(image: Image.Image) -> Image.Image:
    with suppress(SyntaxError, ValueError, TypeError, OSError):  # damaged EXIF leaves the pixels usable
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # 16-bit, 32-bit and float grey, which `convert` would clip to white
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        return _flatten(image.convert("RGBA"))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError, OSError):
            inks, screen = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _flatten(image: Image.Image) -> Image.Image:
    """Lay the picture on white as viewers do, or on black if it would vanish on white."""
    for backdrop in (255, 0):
        flat = Image.new("RGB", image.size, (backdrop,) * 3)
        flat.paste(image, mask=image)
        if flat.getextrema() != ((backdrop, backdrop),) * 3:
            return flat
    return image.convert("RGB")  # wholly transparent: some programs write an alpha channel of zeros
