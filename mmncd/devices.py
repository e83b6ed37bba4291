"""Which device a command computes on."""

import gc
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from os import environ
from pathlib import Path

import torch

from mmncd.errors import UserError, first_line

logger = logging.getLogger(__name__)

_INSTALL = "Install a build for your card and driver from https://pytorch.org/get-started/locally"
_in_use: ContextVar[torch.device | None] = ContextVar("device", default=None)


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device called `name`: cpu, cuda, cuda:N or mps. By default the GPU, if there is one that works."""
    if name is not None:
        return _require(name)
    if not (torch.cuda.is_available() or _has_nvidia_driver()):
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return _require("cuda")
    except UserError as error:
        logger.warning(f"{error} This command runs on the CPU.")
        return torch.device("cpu")


@contextmanager
def using_device(device: torch.device) -> Iterator[None]:
    """Make `device` the one on which runners and data sets are built."""
    token = _in_use.set(device)
    try:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            yield
    finally:
        _in_use.reset(token)


def current_device() -> torch.device:
    """The device of the running command. Outside one, as on a stock Runner, it is MMEngine's."""
    if device := _in_use.get():
        return device
    from mmengine.device import get_device

    return torch.device(get_device())


def free_card() -> None:
    """Collect a finished Runner now. Its memory is needed, and its CUDA graph must not die within the next capture."""
    if current_device().type != "cpu":
        gc.collect()
        torch.cuda.empty_cache()  # the next run works on another stream, which cannot reuse what this one cached


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    threads = torch.get_num_threads()
    return f"cpu ({threads} thread{'' if threads == 1 else 's'})" if device.type == "cpu" else str(device)


def announce(device: torch.device, precision: str) -> None:
    logger.info(f"Computing on {device_name(device)} in {precision}.")


def device_of_process(name: str | None, local_rank: int) -> torch.device:
    """One card for each process of a machine, or the CPU for all of them."""
    if name not in (None, "cpu", "cuda"):
        raise UserError(f"Several processes cannot share {name}. Choose their cards with CUDA_VISIBLE_DEVICES.")
    if name == "cpu" or not torch.cuda.is_available():
        return choose_device(name or "cpu")
    return choose_device(f"cuda:{local_rank % torch.cuda.device_count()}")


def _require(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        device = torch.device("meta")
    if device.type == "cuda":
        return _require_cuda(device.index)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise UserError("The device mps needs a Mac with Apple silicon. Choose another --device.")
    if device.type not in ("cpu", "mps", str(torch.accelerator.current_accelerator())):
        raise UserError(f"There is no device {name}. Choose cpu, cuda, cuda:N or mps.")
    return device


def _require_cuda(index: int | None) -> torch.device:
    build = f"PyTorch {torch.__version__}"
    if not torch.cuda.is_available():
        if not _has_nvidia_driver():
            raise UserError(
                "No NVIDIA card is visible. Check its driver and CUDA_VISIBLE_DEVICES, or use --device cpu."
            )
        if torch.version.cuda is None:
            raise UserError(f"NVIDIA's driver is installed, but {build} was built without CUDA. {_INSTALL}.")
        raise UserError(
            f"NVIDIA's driver is installed, but {build} finds no card that it can use. Check that nvidia-smi lists "
            f"one, with CUDA {torch.version.cuda} or later. {_INSTALL}, or update the driver."
        )
    if index is not None and index >= (count := torch.cuda.device_count()):
        raise UserError(f"There is no device cuda:{index}. The last card is cuda:{count - 1}.")
    try:
        device = torch.device("cuda", torch.cuda.current_device() if index is None else index)
        major, minor = torch.cuda.get_device_capability(device)
        built_for = [int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
        if 10 * major + minor < min(built_for, default=0):
            raise UserError(f"{torch.cuda.get_device_name(device)} is too old for {build}. {_INSTALL}.")
        torch.ones(1, device=device)  # a card that is too new, or taken, fails at its first kernel
    except RuntimeError as error:
        raise UserError(f"{build} cannot use the card ({first_line(error)}). Check nvidia-smi. {_INSTALL}.") from error
    return device


def _has_nvidia_driver() -> bool:
    hidden = environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and bool(shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists())
