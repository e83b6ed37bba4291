_base_ = ["../_base_/data/folders_dinov2.py", "../_base_/methods/uno_dinov2.py"]
