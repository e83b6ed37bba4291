# No published recipe: this is folders_dinov2.py, on CUB in the disjoint setting.
_base_ = ["../_base_/data/cub.py", "../_base_/methods/uno_dinov2.py"]
