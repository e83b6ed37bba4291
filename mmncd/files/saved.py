"""Checkpoints and saved models on disk. Reading one never runs code from it."""

import errno
import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from mmncd.errors import UserError, is_out_of_memory
from mmncd.files.safe import write_whole

FORMAT_VERSION = 1


class DamagedFile(UserError):
    """The file is cut short or its bytes have changed."""


class _Ignored:
    """Stands in for the log history in MMEngine's own checkpoints, whose real classes could run code."""

    def __init__(self, *args: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def numpy_globals() -> dict[str, Any]:
    """What a pickle needs for numpy's arrays and scalars, under numpy 1's names and numpy 2's."""
    allowed: dict[str, Any] = {"numpy.ndarray": np.ndarray, "numpy.dtype": np.dtype}
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
        allowed[f"{module}._reconstruct"] = np.empty(0).__reduce__()[0]
        allowed[f"{module}.scalar"] = np.float32(0).__reduce__()[0]
    return allowed


def write_saved(path: Path, content: dict[str, Any]) -> None:
    """Write tensors and plain values under the current format version, whole or not at all."""
    with write_whole(path) as file:
        file.write(saved_bytes(content))


def saved_bytes(content: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()  # given a file, torch.save would hide a full disk behind an error of its own
    torch.save({"format_version": FORMAT_VERSION, **content}, buffer)
    return buffer.getvalue()


def read_saved(path: Path) -> dict[str, Any]:
    """Read what `write_saved` wrote, in this release or an earlier one."""
    content = read_tensors(path)
    if "format_version" not in content:
        raise UserError(f"{path} was not written by mmncd. Give the final.pth of a finished run.")
    return content


def read_tensors(path: Path) -> dict[str, Any]:
    """Read any PyTorch or safetensors file that holds a dict of tensors, arrays and plain values."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    try:
        content = safetensors.torch.load_file(path) if path.suffix == ".safetensors" else _unpickle(path)
    except UserError:
        raise
    except Exception as error:  # a damaged file fails in any number of ways
        if is_out_of_memory(error):
            raise UserError(f"Out of memory while reading {path}. Close other programs, and try again.") from error
        if isinstance(error, OSError) and error.errno not in (
            None,
            errno.EINVAL,
        ):  # EINVAL: a seek past the file's start
            raise
        raise DamagedFile(f"{path} is damaged or is not a checkpoint. Use another copy of it.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no named weights. Give a checkpoint or a state dict.")
    require_known_format(content.get("format_version", FORMAT_VERSION), path)
    return content


def require_known_format(version: Any, path: Path, newest: int = FORMAT_VERSION) -> None:
    if not isinstance(version, int) or version > newest:
        raise UserError(f"{path} has format version {version}, and this mmncd reads up to {newest}. Upgrade mmncd.")


def _unpickle(path: Path) -> Any:
    zipped = zipfile.is_zipfile(path)
    if zipped:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load does not check the CRCs
                raise zipfile.BadZipFile
    ignored = ("mmengine.logging.history_buffer.HistoryBuffer", "builtins.getattr")
    named = numpy_globals() | dict.fromkeys(ignored, _Ignored)
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLefdSU"}
    with torch.serialization.safe_globals([*dtypes, *((value, name) for name, value in named.items())]):
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else []
            if not names:
                raise
            raise UserError(
                f"{path} names {', '.join(names)}, and loading that could run code. Use a file of plain weights."
            ) from error
