"""Working as one of several processes, as under torchrun."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import torch
from mmengine import dist
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmncd.devices import choose_device
from mmncd.errors import UserError
from mmncd.files.safe import locked, write_text
from mmncd.models import NCDModel

logger = logging.getLogger(__name__)
T = TypeVar("T")

_SHARING_SECONDS = 10  # a network file system may show a new file late
_LOCAL_RANK = {"pytorch": "LOCAL_RANK", "slurm": "SLURM_LOCALID", "mpi": "OMPI_COMM_WORLD_LOCAL_RANK"}


def join_processes(
    launcher: str | None, device_name: str | None, dist_cfg: Mapping[str, Any]
) -> tuple[str, torch.device]:
    """Start the process group, with NCCL on GPUs and gloo on CPUs. Returns the launcher and this process's device."""
    # Only torchrun is detected: a scheduler sets its variables even for a job that starts one plain process.
    launcher = launcher or ("pytorch" if int(os.environ.get("WORLD_SIZE", 1)) > 1 else "none")
    if launcher == "none" or dist.is_distributed():
        return launcher, choose_device(device_name)
    if launcher == "pytorch" and "RANK" not in os.environ:
        raise UserError("This process was not started by torchrun. Use it, or drop --launcher.")
    if device_name not in (None, "cpu", "cuda"):
        raise UserError(f"Several processes cannot share {device_name}. Choose their cards with CUDA_VISIBLE_DEVICES.")
    if device_name != "cpu" and torch.cuda.is_available():
        device = choose_device(f"cuda:{_claim_card(launcher)}")
        dist.init_dist(launcher, **{"backend": "nccl", **dist_cfg})
        return launcher, device
    choose_device(device_name)  # which speaks up if there is a card that cannot be used
    if launcher != "pytorch":
        raise UserError("Without GPUs, only torchrun can start several processes. Use it, or drop --launcher.")
    timeout = timedelta(seconds=dist_cfg["timeout"]) if "timeout" in dist_cfg else None
    torch.distributed.init_process_group("gloo", timeout=timeout)  # MMEngine would select a CUDA device even for gloo
    return launcher, torch.device("cpu")


def _claim_card(launcher: str) -> int:
    """Select this process's card among those that it sees. Under `srun --gpus-per-task=1`, each sees only its own."""
    variable, cards = _LOCAL_RANK[launcher], torch.cuda.device_count()
    if (processes := int(os.environ.get("LOCAL_WORLD_SIZE", 1))) > cards:
        raise UserError(f"{processes} processes need as many cards, and there are {cards}. Lower --nproc-per-node.")
    index = int(os.environ.get(variable, os.environ.get("SLURM_PROCID", 0))) % cards
    os.environ[variable] = str(index)  # MMEngine takes it for the card's number
    torch.cuda.set_device(index)
    return index


def bare_model(runner: Runner) -> NCDModel:
    """The runner's model, without the wrapper that it has under torchrun."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def on_first(action: Callable[[], T]) -> T:
    """Let the first process act and decide. The others wait for its answer, or for its UserError."""
    outcome: list = [None, None]
    if dist.is_main_process():
        try:
            outcome[0] = action()
        except UserError as error:
            if not dist.is_distributed():
                raise
            outcome[1] = str(error)
    dist.broadcast_object_list(outcome)
    if outcome[1]:
        raise UserError(outcome[1])
    return outcome[0]


@contextmanager
def locked_for_all(folder: Path, wait: bool = False) -> Iterator[None]:
    """Lock `folder` for this whole group of processes."""
    with ExitStack() as stack:

        def try_lock() -> bool:
            try:
                stack.enter_context(locked(folder))
            except UserError:
                if not wait:
                    raise
                return False
            return True

        if not on_first(try_lock):
            logger.info(f"Waiting for another run, which is writing to {folder}.")
            while not on_first(try_lock):  # by polling, since one long wait would time the group out
                time.sleep(1)
        yield


def require_shared(setting: str, folder: Path) -> None:
    """Refuse a folder in which some process does not see what the first one writes."""
    if not dist.is_distributed():
        return
    token = folder / on_first(lambda: f".shared-{uuid4().hex}")
    on_first(lambda: write_text(token, ""))
    deadline = time.monotonic() + _SHARING_SECONDS
    while not (seen := token in folder.glob(".shared-*")) and time.monotonic() < deadline:
        time.sleep(0.5)
    blind = [rank for rank, sees in enumerate(dist.all_gather_object(seen)) if sees is False]
    on_first(token.unlink)
    if blind:
        raise UserError(
            f"Process {blind[0]} does not see the files that the first one writes to {folder}. "
            f"Set {setting} to a folder that all machines share."
        )


def share_buffers(model: NCDModel) -> None:
    """Make all processes' buffers equal, so that one checkpoint resumes them all.

    Statistics are averaged. Others, such as queues, have no meaningful average and come from the first process.
    """
    if not dist.is_distributed():
        return
    for name, buffer in model.named_buffers():
        if name.endswith(("running_mean", "running_var", *model.averaged_buffers)):
            dist.all_reduce(buffer, "mean")
        else:
            dist.broadcast(buffer)
