"""From files to batches: sources read, splits hide the truth, datasets serve, views augment."""

from mmncd.data import cifar, datasets, external, samplers, sources, stock, transforms, views

__all__ = ["cifar", "datasets", "external", "samplers", "sources", "stock", "transforms", "views"]
