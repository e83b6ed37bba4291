"""Faults of the installed stack that must be met before MMEngine and MMPreTrain are imported."""

import gc
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata, util

from mmncd.errors import UserError


def require_opencv() -> None:
    """MMEngine imports OpenCV, whose default build needs a desktop's libraries."""
    try:
        import_module("cv2")
    except ImportError as error:
        raise UserError(
            f"OpenCV does not load ({error}). On a server without a display, run: "
            "pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"
        ) from error


@contextmanager
def importing() -> Iterator[None]:
    """PyTorch's import makes a million objects that last, and the garbage collector would go through them often."""
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def hide_harmless_warnings() -> None:
    """mmcv-lite lacks an operator that no backbone uses, and says so on import."""
    warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")


def avoid_broken_multimodal_models() -> None:
    """With transformers 5 and pycocotools both installed, `import mmpretrain.models` fails inside BLIP."""
    if not (util.find_spec("pycocotools") and util.find_spec("transformers")):
        return
    if int(metadata.version("transformers").split(".")[0]) >= 5:
        from mmpretrain.utils import dependency

        dependency.WITH_MULTIMODAL = False
        logging.getLogger(__name__).warning("MMPreTrain's multimodal models are off: they fail with transformers 5.")
