"""Pretrained networks and their weights. Nothing here imports MMEngine unless the network needs it, as that is slow."""
