_base_ = ["../_base_/data/imagenet_c.py", "../_base_/methods/uno_v1_imagenet.py"]
