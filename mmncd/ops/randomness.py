"""The host's global random generators, which other people's code draws from."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def host_random_state() -> bytes:
    """The global generators of Python, NumPy and PyTorch's CPU. It changes with every draw from one of them."""
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


@contextmanager
def drawing_aside(*entropy: int) -> Iterator[None]:
    """Seed those generators by `entropy` within the block, and leave them afterwards as they were before."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed the cards too
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)
