"""From files to batches: sources read, splits hide the truth, datasets serve, views augment."""

from mmncd.data import transforms, views

__all__ = ["transforms", "views"]
