_base_ = ["../_base_/data/imagenet_a.py", "../_base_/methods/dtc_imagenet.py"]
