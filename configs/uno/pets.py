# No published recipe: this is folders_dinov2.py, on Pets in the disjoint setting.
_base_ = ["../_base_/data/pets.py", "../_base_/methods/uno_dinov2.py"]
