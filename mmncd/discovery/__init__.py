"""Discovery on the frozen features of a pretrained backbone."""
