"""From files to batches: sources read, splits hide the truth, datasets serve, views augment."""

from mmncd.data import cifar, datasets, samplers, sources, transforms, views

__all__ = ["cifar", "datasets", "samplers", "sources", "transforms", "views"]
