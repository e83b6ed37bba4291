"""Images to try mmncd on, with no download."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from mmncd.errors import UserError, as_path
from mmncd.files.safe import check_output

KNOWN = ("zero", "one", "two", "three", "four", "five", "six")
IN_A_KNOWN_CLASS, KNOWN_IN_PILE, NEW_IN_PILE = 20, 10, 30  # images of each digit
SIDE = 96

logger = logging.getLogger(__name__)


def sample(folder: str | Path) -> None:
    """Write `known/`, with class folders of the handwritten digits 0 to 6, and `pile/`, with all ten mixed up.

    They are the digits that come with scikit-learn (Alpaydin and Kaynak, UCI Machine Learning Repository), enlarged.

    Args:
        folder: A new or empty folder.

    Examples:
        >>> mmncd.sample("digits")
        >>> mmncd.discover("digits/known", "digits/pile", "digits/found")
    """
    folder = as_path(folder, "The folder")
    check_output(folder)
    if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise UserError(f"{folder} is not empty, and sample replaces nothing. Choose a new folder.")
    from sklearn.datasets import load_digits

    digits, random, pile = load_digits(), np.random.default_rng(0), []
    for digit in range(10):
        images = random.permutation(digits.images[digits.target == digit])
        if digit < len(KNOWN):
            _write(folder / "known" / KNOWN[digit], images[-IN_A_KNOWN_CLASS:])
        pile += list(images[: KNOWN_IN_PILE if digit < len(KNOWN) else NEW_IN_PILE])
    _write(folder / "pile", random.permutation(pile))
    known, found = folder / "known", folder / "found"
    logger.info("Wrote the digits 0 to 6 into %s, and %d of all ten into %s.", known, len(pile), folder / "pile")
    logger.info("Find the other three with: mmncd discover %s %s --out %s", known, folder / "pile", found)


def _write(folder: Path, images: np.ndarray) -> None:
    folder.mkdir(parents=True)
    for number, ink in enumerate(images):  # from 0 to 16
        image = Image.fromarray((255 - ink * 255 / 16).round().astype(np.uint8))
        image.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(folder / f"{number:03}.png")
