"""Reading 1, which the first release's models and runs were made with. It must never change, faults and all."""

import io

import numpy as np
from PIL import Image

from mmncd.files.colour import is_deep, to_rgb, upright
from mmncd.files.formats import load, read_header


def decode(data: bytes, min_side: int | None) -> Image.Image:
    image = read_header(io.BytesIO(data))
    is_deep_colour = image.mode == "RGB" and any(";16" in str(tile.args) for tile in image.tile)
    load(image, min_side)
    if is_deep_colour and np.max(image.getextrema()) < 64:
        import cv2

        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        image.paste(from_array(np.asarray(pixels)[..., 2::-1]))
    return from_image(image)


def from_image(image: Image.Image) -> Image.Image:
    image = upright(image)
    return from_array(np.asarray(image)) if is_deep(image) else to_rgb(image)


def from_array(pixels: np.ndarray) -> Image.Image:
    """Scale by the smallest usual range that holds all the values."""
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
        low, high = min(float(values.min()), 0), float(values.max())
        usual = () if low < 0 else (1, 255, 1023, 4095, 16383, 65535)
        white = next((top for top in usual if high <= top), high)
        values -= low
        values *= 255 / (white - low or 1)
        pixels = values.round(out=values).astype(np.uint8)
    return to_rgb(Image.fromarray(pixels))
