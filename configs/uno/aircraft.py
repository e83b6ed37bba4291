# No published recipe: this is folders_dinov2.py, on Aircraft in the disjoint setting.
_base_ = ["../_base_/data/aircraft.py", "../_base_/methods/uno_dinov2.py"]
