"""From a decoded image in any of Pillow's modes to upright RGB."""

import io
from contextlib import suppress

from PIL import Image, ImageCms, ImageOps


def upright(image: Image.Image) -> Image.Image:
    with suppress(SyntaxError, ValueError, TypeError, OSError):  # damaged EXIF leaves the pixels usable
        ImageOps.exif_transpose(image, in_place=True)
    return image


def is_deep(image: Image.Image) -> bool:
    """16-bit, 32-bit and float grey, which `to_rgb` would clip to white."""
    return image.mode[0] in "IF"


def to_rgb(image: Image.Image) -> Image.Image:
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
