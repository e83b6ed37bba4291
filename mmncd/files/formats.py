"""Which format a file is of, and whether its pixels will fit. Content picks the decoder, never the name."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

MAX_PIXELS = 500_000_000
LARGE_BYTES = 500_000_000  # images that need more memory than this are decoded one at a time
HEADER_BYTES = 32
# Formats that start another program (EPS) are left out.
PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))

_large_turn = threading.Lock()

Image.init()


def image_format(start: bytes) -> str | None:
    """Name the format whose files begin with these HEADER_BYTES."""
    if start[4:8] == b"ftyp" and start[8:12] in HEIF_BRANDS and b"avi" not in start[12:]:
        return "HEIF"
    for name in PILLOW_FORMATS:
        _, accepts = Image.OPEN.get(name, (None, None))
        if accepts and accepts(start) is True:
            return name
    return None


def require_format(file: BinaryIO) -> str:
    name = image_format(start := file.read(HEADER_BYTES))
    if name is None:
        raise ValueError("it is not an image in a supported format" if start else "the file is empty")
    file.seek(0)
    return name


def read_header(file: BinaryIO) -> ImageFile.ImageFile:
    """`Image.open` with our limit: Pillow's is a global, and refuses a 200-megapixel phone photo."""
    image: ImageFile.ImageFile
    if (name := require_format(file)) == "HEIF":
        from pillow_heif import HeifImageFile  # its wheel is under the GPL, so only such a file loads it

        image = HeifImageFile(file)
    else:
        image = Image.OPEN[name][0](file, "")
    require_within_limit(*image.size)
    return image


def load(image: ImageFile.ImageFile, min_side: int | None) -> None:
    """Decode the pixels. With `min_side` a large JPEG comes out small, its shorter side at least that long."""
    if min_side:
        image.draft(None, (min_side, min_side))
    pixels = image.width * image.height
    # Pillow warns of a large TIFF once more. The filter is a global, so it is only set in a large image's turn.
    hushed = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with room_for(pixels * (16 if image.has_transparency_data else 8)), hushed if pixels > 8e7 else nullcontext():
        image.load()


def require_within_limit(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def room_for(num_bytes: int) -> Iterator[None]:
    """Fail at once if a large image cannot fit. Failing halfway would starve other threads, or get us killed."""
    with _large_turn if num_bytes > LARGE_BYTES else nullcontext():
        if num_bytes > LARGE_BYTES:
            np.empty(num_bytes, np.uint8)  # never touched, so it costs nothing, but `ulimit -v` refuses it
            limits = [file.read_text().strip() for file in CONTAINER_LIMITS if file.exists()]
            if any(limit.isdigit() and num_bytes > int(limit) - _resident_bytes() for limit in limits):
                raise MemoryError
        yield


def _resident_bytes() -> int:
    import resource  # only Linux has containers' limits, and Windows lacks this module

    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
