"""Write a saved model as ONNX, to run without PyTorch."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from mmncd.apis.models import open_model
from mmncd.devices import using_device
from mmncd.errors import UserError, as_path, first_line
from mmncd.files.safe import check_output, write_whole
from mmncd.project.saved_model import SavedModel

logger = logging.getLogger(__name__)


class _ChannelsLast(nn.Module):
    """Takes images as Pillow and OpenCV lay them out."""

    def __init__(self, model: SavedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.model(images.permute(0, 3, 1, 2))


def deploy(model: str | Path, out: str | Path, *, names: str | Path | None = None, overwrite: bool = False) -> None:
    """Write one ONNX file: `images`, uint8 [image, size, size, 3] in RGB order -> `scores` and `novelty`.

    Normalisation is part of the graph. Its metadata hold `classes`, `threshold`, `size` and `framing`, each as JSON.

    Args:
        model: A folder that `discover` wrote, or the final.pth of a training run.
        out: A file whose name ends in .onnx.
        names: A CSV file of `label` and `name`, as the report saves it.
        overwrite: Replace `out`.

    Examples:
        >>> mmncd.deploy("found", "model.onnx")
    """
    out = as_path(out, "The output")
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UserError(f"The output {out} must be a file whose name ends in .onnx.")
    if out.exists() and not overwrite:
        raise UserError(f"{out} exists. Add --overwrite or choose another --out.")
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError("Writing ONNX needs two more packages. Run: pip install onnx onnxscript")
    check_output(out.parent)
    with using_device(torch.device("cpu")):
        saved = open_model(model, names)
    if saved.threshold is None:
        warnings.warn(f"{saved.path} has no threshold, so that of {out} is null.", stacklevel=2)

    size, framing = saved.framing.canvas, "whole" if saved.framing.whole else "central square"
    try:
        with warnings.catch_warnings(action="ignore"):  # the exporter's, about its own insides
            program = torch.onnx.export(
                _ChannelsLast(saved).eval(),
                (torch.zeros(2, size, size, 3, dtype=torch.uint8),),
                input_names=["images"],
                output_names=["scores", "novelty"],
                dynamic_shapes=[{0: "image"}],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UserError(
            f"PyTorch cannot write this backbone as ONNX ({first_line(error.__cause__ or error)}). Use another."
        ) from error
    assert program is not None
    about = dict(classes=saved.classes, threshold=saved.threshold, size=size, framing=framing)
    program.model.metadata_props.update({key: json.dumps(value) for key, value in about.items()})
    with write_whole(out) as file:
        file.write(program.model_proto.SerializeToString())
    logger.info("Wrote %s: %d classes, for images of %d px.", out, len(saved.classes), size)
