"""TIFF as cameras, microscopes and satellites write it: any depth, any number of bands, and pages."""

import io
import logging
from math import prod
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

from mmncd.files.colour import to_rgb, upright
from mmncd.files.depth import to_8_bits, with_alpha
from mmncd.files.formats import load, read_header, require_within_limit, room_for

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # a damaged file is reported once, as skipped


def decode_tiff(data: bytes) -> Image.Image:
    """The first plane, in up to three of its bands or channels."""
    with _opened(io.BytesIO(data)) as tiff:
        series, page = tiff.series[0], tiff.series[0].keyframe
        channels = _channel_pages(series)
        if _is_sliced_by_row(series):
            with room_for(series.nbytes * 2):
                image, left_out = _from_bands(series.asarray(maxworkers=1), page)
            channels = range(series.shape[0])
        elif _holds_values(page):
            # The samples, a copy of them in float32 unless they are bytes, and the image.
            per_sample = page.dtype.itemsize + (3 if page.dtype == np.uint8 else 6)
            with room_for(page.size * len(channels[:3]) * per_sample):
                image, unused = _from_bands(_bands(tiff, channels[:3]), page)
            left_out = "all but the first three channels" if len(channels) > 3 else unused
        else:  # palettes, inks and Lab are colour models, which Pillow knows
            image, channels, left_out = read_header(io.BytesIO(data)), range(1), None
            load(image, None)
        alike = [other for other in tiff.series if other.keyframe.shape == page.shape]  # not previews
        if sum(other.size for other in alike) > len(channels) * page.size:
            left_out = f"all but the first {'plane' if len(channels) > 1 else 'page'}"
    image = to_rgb(upright(image))
    image.info["left out"] = left_out
    return image


def tiff_layout(file: BinaryIO) -> tuple[int, int, int]:
    """The stored width and height, and the orientation."""
    with _opened(file) as tiff:
        series, page = tiff.series[0], tiff.series[0].keyframe
        if _is_sliced_by_row(series):
            return series.shape[1], series.shape[0], 1
        return page.imagewidth, page.imagelength, _orientation(page)


def _opened(file: BinaryIO) -> Any:
    tiff = TiffFile(file)
    if not tiff.pages:
        raise ValueError("the file is cut short")
    require_within_limit(tiff.series[0].keyframe.imagewidth, tiff.series[0].keyframe.imagelength)
    return tiff


def _is_sliced_by_row(series: Any) -> bool:
    """tifffile saves an array [height, width, band] of five bands or more as one narrow page for each row."""
    return series.axes == "QYX" and series.shape[2] <= 16 < min(series.shape[:2])


def _holds_values(page: Any) -> bool:
    if page.photometric == PHOTOMETRIC.PALETTE:
        return page.bitspersample > 8  # a microscope's values, with colours to show them in
    return page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)


def _channel_pages(series: Any) -> range:
    """The pages of the first plane: one for each channel, where the file says that pages are channels."""
    axes = series.axes[: series.axes.index("Y")]
    if "C" not in axes or series.keyframe.samplesperpixel > 1:
        return range(1)
    stride = prod(series.shape[axes.index("C") + 1 : len(axes)])
    return range(0, stride * series.shape[axes.index("C")], stride)


def _bands(tiff: Any, pages: range) -> np.ndarray:
    """[height, width, band], however the samples are laid out."""
    series = tiff.series[0]
    planes = [series[n].asarray(maxworkers=1).reshape(series.keyframe.shaped) for n in pages]
    # Each is [separate sample, depth, height, width, interleaved sample].
    bands = [samples for plane in planes for samples in plane[:, 0]]
    return bands[0] if len(bands) == 1 else np.concatenate(bands, axis=2)


def _from_bands(bands: np.ndarray, page: Any) -> tuple[Image.Image, str | None]:
    """The image, and what it leaves out."""
    alpha = None
    if page.extrasamples and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED and _is_mask(bands[..., -1]):
        bands, alpha = bands[..., :-1], bands[..., -1]
    bits = page.bitspersample
    is_packed = bands.dtype.kind in "bu" and isinstance(bits, int) and bits not in (8, 16, 32, 64)
    colour = to_8_bits(bands[..., :3], 2**bits - 1 if is_packed else None)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colour = 255 - colour
    if colour.shape[2] == 2:
        colour = np.pad(colour, ((0, 0), (0, 0), (0, 1)))  # red and green, as microscopists show two channels
    pixels = colour if alpha is None else with_alpha(colour, alpha)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.getexif()[ExifTags.Base.Orientation] = _orientation(page)
    return image, "all but the first three bands" if bands.shape[2] > 3 else None


def _is_mask(band: np.ndarray) -> bool:
    """Many programs call any fourth band alpha, even infrared. True alpha is mostly opaque or clear."""
    return bool(np.mean((band == 0) | (band == band.max())) > 0.5)


def _orientation(page: Any) -> int:
    return int(page.tags.valueof(ExifTags.Base.Orientation, 1))
