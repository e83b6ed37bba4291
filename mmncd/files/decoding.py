"""Today's reading: from a file's bytes, a PIL image or an array to upright 8-bit RGB."""

import io
import re

import numpy as np
from PIL import Image

from mmncd.files.colour import is_deep, to_rgb, upright
from mmncd.files.depth import to_8_bits, with_alpha
from mmncd.files.formats import load, read_header, require_format, room_for

JPEG_SCAN, JPEG_END = b"\xff\xda", b"\xff\xd9"
# The header of the scan that gives a progressive JPEG's brightness its last bit: one component, to frequency 63.
LAST_SCAN = re.compile(rb"\xff\xda\x00\x08\x01[\x00\x01]..\x3f[\x00\x10]", re.DOTALL)
MAY_LACK = 0.1  # of a JPEG's rows


def decode(data: bytes, min_side: int | None) -> Image.Image:
    """What the file holds beyond the picture is named in the image's `info`, under "left out"."""
    kind = require_format(io.BytesIO(data))
    if kind == "TIFF":
        from mmncd.files.tiffs import decode_tiff  # its codecs are slow to import

        return decode_tiff(data)
    if kind == "JPEG" and data.rfind(JPEG_END) < data.rfind(JPEG_SCAN):
        return from_image(_short_jpeg(data, min_side))
    image = read_header(io.BytesIO(data))
    if kind == "PNG" and ";16" in str(image.tile[0].args):
        return _deep_png(data, image)
    load(image, min_side)
    return from_image(image)


def from_image(image: Image.Image) -> Image.Image:
    image = upright(image)
    return from_array(np.asarray(image)) if is_deep(image) else to_rgb(image)


def from_array(pixels: np.ndarray) -> Image.Image:
    """[height, width], or with two to four channels, of which a second or fourth is alpha."""
    return to_rgb(Image.fromarray(_shallow(pixels)))


def _shallow(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype != np.uint8 and pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        return with_alpha(to_8_bits(pixels[..., :-1]), pixels[..., -1])
    return to_8_bits(pixels)


def _deep_png(data: bytes, header: Image.Image) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black."""
    from imagecodecs import png_decode

    with room_for(header.width * header.height * len(header.getbands()) * 8):
        image = Image.fromarray(_shallow(png_decode(data)))
    image.info = {key: value for key, value in header.info.items() if key != "transparency"}  # it is alpha by now
    return from_image(image)


def _short_jpeg(data: bytes, min_side: int | None) -> Image.Image:
    """With an end marker the decoder goes on, and fills in grey for what is missing."""
    image = read_header(io.BytesIO(data.rstrip(b"\0") + JPEG_END))
    load(image, min_side)
    bottom = np.asarray(image.crop((0, int(image.height * (1 - MAY_LACK)), image.width, image.height)))
    if np.isin(bottom, (127, 128)).all() or (image.info.get("progressive") and not LAST_SCAN.search(data)):
        raise ValueError("the file is cut short")
    return image
