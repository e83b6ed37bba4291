"""Sharing out work under torchrun. The first process runs the command, and the others embed and tune for it."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from torch import distributed
from tqdm import tqdm

from mmncd.devices import current_device, device_of_process, using_device
from mmncd.embedding.frames import Described, Frame, Outcome, describe_batches, in_batches
from mmncd.embedding.network import Network

logger = logging.getLogger(__name__)

_helpers: list[int] = []  # their ranks, in the first process


def run_as_team(command: Callable[[str], None], device_name: str | None) -> None:
    """`command` takes the name of the first process's device. If it fails, the others end with their connection."""
    device = device_of_process(device_name, int(os.environ.get("LOCAL_RANK", 0)))
    # gloo takes objects on the host and tensors on a card alike. A helper may wait through a whole fit.
    distributed.init_process_group("gloo", timeout=timedelta(days=7))
    if distributed.get_rank() == 0:
        _helpers[:] = range(1, distributed.get_world_size())
        logger.info("Sharing the images among %d processes.", 1 + len(_helpers))
        command(str(device))
        while _helpers:
            _send(None, _helpers.pop())
    else:
        with using_device(device):
            while job := _receive(0):
                job()
    distributed.destroy_process_group()


def together(job: Callable[[], None]) -> None:
    """Run `job` in every process."""
    for rank in _helpers:
        _send(job, rank)
    job()


def _describe_for_first(recipe: Callable[[], Network], batches: list[list[Frame]], size: int, thumbnails: bool) -> None:
    for outcomes in describe_batches(batches, recipe().to(current_device()).eval(), size, thumbnails):
        _send(outcomes, 0)


def describe_frames(
    frames: Sequence[Frame], network: Network, title: str | None, thumbnails: bool = False, size: int | None = None
) -> Iterator[Outcome]:
    """In order, and under a progress bar if there is a `title`. Any number of processes has the same batches."""
    batches = in_batches(frames, size := size or network.batch_size())
    ranks = [0, *_helpers][: max(len(batches), 1)]
    for rank in ranks[1:]:
        _send(partial(_describe_for_first, network.recipe(), batches[rank :: len(ranks)], size, thumbnails), rank)
    own, redone = describe_batches(batches[:: len(ranks)], network, size, thumbnails), 0
    total = sum(len(frame.boxes) for frame in frames)
    with tqdm(desc=title, total=total, unit="image", disable=not (title and frames)) as bar:
        for number, batch in enumerate(batches):
            rank = number % len(ranks)
            outcomes = _receive(rank) if rank else next(own)
            if rank and not all(map(_is_as_expected, batch, outcomes)):  # its machine may have other files, or none
                theirs, outcomes = outcomes, next(describe_batches([batch], network, size, thumbnails))
                redone += sum(map(_is_as_expected, batch, outcomes)) - sum(map(_is_as_expected, batch, theirs))
            yield from outcomes
            bar.update(sum(len(frame.boxes) for frame in batch))
    if redone:
        logger.warning(f"The first process embedded {redone} image(s) that others lack. Give all the same files.")


def _is_as_expected(frame: Frame, outcome: Outcome) -> bool:
    return isinstance(outcome, Described) and frame.key in (None, outcome.key)


def _send(message: Any, rank: int) -> None:
    distributed.send_object_list([message], rank)


def _receive(rank: int) -> Any:
    distributed.recv_object_list(messages := [None], rank)
    return messages[0]
