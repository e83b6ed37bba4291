"""Working as one of several processes, as under torchrun."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import torch
from mmengine import dist
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmncd.errors import UserError
from mmncd.files.safe import locked
from mmncd.models import NCDModel

logger = logging.getLogger(__name__)
T = TypeVar("T")


def join_processes(launcher: str | None) -> str:
    """Start the process group, with NCCL on GPUs and gloo on CPUs. Returns the launcher."""
    # Only torchrun is detected: a scheduler sets its variables even for a job that starts one plain process.
    launcher = launcher or ("pytorch" if int(os.environ.get("WORLD_SIZE", 1)) > 1 else "none")
    if launcher != "none" and not dist.is_distributed():
        if torch.cuda.is_available():
            dist.init_dist(launcher, backend="nccl")
        elif launcher == "pytorch" and "RANK" in os.environ:  # MMEngine would select a CUDA device even for gloo
            torch.distributed.init_process_group("gloo")
        else:
            raise UserError("Without GPUs, only torchrun can start several processes. Use it, or drop --launcher.")
    return launcher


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
def hold(folder: Path, wait: bool = False) -> Iterator[None]:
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


def share_buffers(model: nn.Module) -> None:
    """Make all processes' buffers equal, so that one checkpoint resumes them all.

    Statistics are averaged. Others, such as queues, have no meaningful average and come from the first process.
    """
    if not dist.is_distributed():
        return
    for name, buffer in model.named_buffers():
        if name.endswith(("running_mean", "running_var", "head_losses")):
            dist.all_reduce(buffer, "mean")
        else:
            dist.broadcast(buffer)
