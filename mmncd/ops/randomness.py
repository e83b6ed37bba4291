"""Telling whether code draws random numbers on the host."""

import pickle
import random

import numpy as np
import torch


def host_random_state() -> bytes:
    """The global generators of Python, NumPy and PyTorch's CPU. It changes with every draw from one of them."""
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))
