"""Bringing a term in gradually."""

from torch import Tensor


def ramp_up(time: Tensor, length: float) -> Tensor:
    """exp(−5·(1 − t/T)²), which rises from 0.007 to 1 at t = T and stays there (Laine and Aila, 2017)."""
    return (-5 * ((length - time).clamp(min=0) / (length or 1)) ** 2).exp()
