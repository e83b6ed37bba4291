_base_ = ["../_base_/data/imagenet_a.py", "../_base_/methods/uno_v1_imagenet.py"]
