_base_ = ["../_base_/data/imagenet_b.py", "../_base_/methods/uno_v1_imagenet.py"]
