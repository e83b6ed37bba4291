"""Sharing out the embedding under torchrun. The first process runs the command, and the others only embed for it."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any

from torch import distributed
from tqdm import tqdm

from mmncd.devices import device_of_process, using_device
from mmncd.embedding.frames import Described, Frame, Outcome, describe_batches, in_batches
from mmncd.embedding.network import Network

logger = logging.getLogger(__name__)

_helpers: list[int] = []  # their ranks, in the first process


def run_as_team(command: Callable[[str], None], device_name: str | None) -> None:
    """`command` takes the name of the first process's device. If it fails, the others end with their connection."""
    device = device_of_process(device_name, int(os.environ.get("LOCAL_RANK", 0)))
    # Only objects on the host are sent. A helper may wait through a whole fit, and through the hashing before it.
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
                recipe, batches, size, thumbnails = job
                for outcomes in describe_batches(batches, recipe().to(device).eval(), size, thumbnails):
                    _send(outcomes, 0)
    distributed.destroy_process_group()


def describe_frames(
    frames: Sequence[Frame], network: Network, title: str | None, thumbnails: bool = False, size: int | None = None
) -> Iterator[Outcome]:
    """In order, and under a progress bar if there is a `title`. Any number of processes has the same batches."""
    batches = in_batches(frames, size := size or network.batch_size())
    ranks = [0, *_helpers][: max(len(batches), 1)]
    for rank in ranks[1:]:
        _send((network.recipe(), batches[rank :: len(ranks)], size, thumbnails), rank)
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
