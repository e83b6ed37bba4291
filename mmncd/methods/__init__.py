"""One file per training objective."""

from mmncd.methods.supervised import Supervised
from mmncd.methods.uno import UNO

__all__ = ["UNO", "Supervised"]
