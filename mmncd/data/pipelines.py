"""MMPreTrain's and torchvision's transforms, run on one image at a time.

MMPreTrain's take an array in BGR order, and torchvision's a PIL image or a tensor in RGB order. Each step turns what
it is handed into its own kind, so they mix in any order.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.registry import DefaultScope
from mmengine.utils import get_object_from_string
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as vision

from mmncd.data.draws import is_own_transform
from mmncd.errors import UserError, did_you_mean, first_line
from mmncd.files.images import central_square, read_image
from mmncd.ops.randomness import drawing_aside
from mmncd.registry import TRANSFORMS

Results = dict[str, Any]

# Steps of an ordinary MMPreTrain pipeline whose work is done here anyway.
_PLUMBING = ("LoadImageFromFile", "NumpyToPIL", "ToPIL", "PILToNumpy", "ToNumpy", "PackInputs")


class PipelineError(UserError):
    """A DataLoader raises a worker's error anew, with the traceback as its message. This keeps only the sentence."""

    def __init__(self, message: str) -> None:
        super().__init__(message.rpartition("PipelineError: ")[2].strip())


class Pipeline:
    """One whole image -> uint8 [count, 3, size, size], in RGB order.

    A pipeline that always ends in a square of one side has that `size`. Of any other, the central square is resized.
    """

    def __init__(self, pipeline: Sequence[Any], size: int, count: int = 2) -> None:
        if not isinstance(pipeline, list | tuple):
            raise UserError("A view's pipeline must be a list of transforms. Mend data.views.")
        self.steps, self.count = _build_all(pipeline), count
        with drawing_aside(0):
            sides = {side for shape in ((640, 704), (800, 672)) for side in self._run(Image.new("RGB", shape)).size}
        self.size = sides.pop() if len(sides) == 1 else size

    def __call__(self, image: Image.Image) -> np.ndarray:
        return np.stack([central_square(self._run(image), self.size, self.size) for _ in range(self.count)])

    def _run(self, image: Image.Image) -> Image.Image:
        results: Results = {"img": image, "ori_shape": image.size[::-1]}  # no path and no label
        for step in self.steps:
            results = step(results)
        return _as_pil(results["img"])


class _Step:
    def __init__(self, name: str, transform: Any, takes_results: bool) -> None:
        self.name, self.transform, self.takes_results = name, transform, takes_results

    def __call__(self, results: Results) -> Results:
        image = results["img"]
        try:
            if not self.takes_results:
                return results | {"img": self.transform(_as_pil(image) if isinstance(image, np.ndarray) else image)}
            bgr = image if isinstance(image, np.ndarray) else np.asarray(_as_pil(image))[..., ::-1].copy()
            return self.transform(results | {"img": bgr, "img_shape": bgr.shape[:2]})
        except (UserError, MemoryError):
            raise
        except Exception as error:  # another library's transform can fail in any way
            height, width = results["ori_shape"]
            raise PipelineError(
                f"{self.name} fails on an image of {width} x {height} pixels: {first_line(error)}. Mend data.views."
            ) from error


def _as_pil(image: Any) -> Image.Image:
    if isinstance(image, list | tuple):
        raise PipelineError("A pipeline must give one image, not several. Set the view's count to run it more often.")
    if isinstance(image, np.ndarray):
        return read_image(np.atleast_3d(image)[..., ::-1].clip(0, 255).astype(np.uint8, copy=False))
    if isinstance(image, torch.Tensor):
        pixels = (255 * image).round().clamp(0, 255).byte() if image.is_floating_point() else image
        image = vision.to_pil_image(pixels)
    return image if image.mode == "RGB" else image.convert("RGB")


def _build_all(steps: Sequence[Any]) -> list[Any]:
    """A list may hold lists, as `RandomChoice` has them."""
    return [
        _build_all(step) if isinstance(step, list | tuple) else _build(step) for step in steps if not is_plumbing(step)
    ]


def is_plumbing(step: Any) -> bool:
    return isinstance(step, Mapping) and _short_name(step) in _PLUMBING


def _build(cfg: Any) -> _Step:
    if not (isinstance(cfg, Mapping) and "type" in cfg):
        raise UserError(f"A pipeline holds {cfg!r:.60}, where it needs a dict with a type. Mend data.views.")
    name, arguments = _short_name(cfg), {key: value for key, value in cfg.items() if key != "type"}
    if name == "Normalize":
        raise UserError("A pipeline must not normalise, since data.mean and data.std do that. Remove Normalize.")
    kind = _find(cfg["type"], name)
    if name == "ColorJitter" and arguments.get("hue") and not _is_torchvision(kind):  # which crashes under NumPy 2
        kind = _find("torchvision/ColorJitter", name)
        arguments.pop("backend", None)
    # The steps after these expect BGR arrays, and floats from 0 to 1.
    arguments |= {"Lighting": {"to_rgb": False}, "ToDtype": {"scale": True}}.get(name, {})
    try:
        if _is_torchvision(kind):
            return _Step(name, kind(**_for_torchvision(arguments)), takes_results=False)
        if inner := arguments.get("transforms"):
            arguments["transforms"] = _build_all(inner if isinstance(inner, list | tuple) else [inner])
        with DefaultScope.overwrite_default_scope("mmpretrain"):  # it builds its policies by bare names
            return _Step(name, kind(**arguments), takes_results=True)
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        raise UserError(f"{cfg['type']} rejects its settings: {first_line(error)}. Mend data.views.") from error


def _for_torchvision(arguments: dict[str, Any]) -> dict[str, Any]:
    """A config has text where torchvision wants its own objects."""
    converters: dict[str, Any] = {
        "transforms": lambda steps: [_OnImage(step) for step in _build_all(steps)],
        "interpolation": lambda mode: InterpolationMode(mode) if isinstance(mode, str) else mode,
        "dtype": lambda dtype: getattr(torch, dtype.removeprefix("torch.")) if isinstance(dtype, str) else dtype,
    }
    return {key: converters[key](value) if key in converters else value for key, value in arguments.items()}


class _OnImage:
    """A step as torchvision's `RandomApply` and `RandomChoice` call it."""

    def __init__(self, step: _Step) -> None:
        self.step = step

    def __call__(self, image: Any) -> Any:
        return self.step({"img": image, "ori_shape": vision.get_size(_as_pil(image))})["img"]


def _find(kind: Any, name: str) -> Any:
    if not isinstance(kind, str):
        return kind
    if kind.startswith("torchvision"):
        module = "torchvision.transforms.v2" if "v2" in kind else "torchvision.transforms"
        found, choices = get_object_from_string(f"{module}.{name}"), dir(get_object_from_string(module))
    else:
        from mmpretrain.registry import TRANSFORMS as THEIRS

        found, choices = THEIRS.get(kind) or TRANSFORMS.get(kind), list(THEIRS.module_dict)
    if found is None:
        raise UserError(f"There is no transform {kind}. {did_you_mean(name, choices) or 'Mend data.views.'}")
    if is_own_transform(found):
        raise UserError(f"{kind} is mmncd's, and works on whole batches. Use it as a view's crop or colour.")
    return found


def _is_torchvision(kind: Any) -> bool:
    return any(base.__module__.startswith("torchvision.") for base in getattr(kind, "__mro__", ()))


def _short_name(cfg: Mapping[str, Any]) -> str:
    kind = cfg.get("type", "")
    return kind.replace("/", ".").rpartition(".")[2] if isinstance(kind, str) else kind.__name__
