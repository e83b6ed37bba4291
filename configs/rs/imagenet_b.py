_base_ = ["../_base_/data/imagenet_b.py", "../_base_/methods/rs_imagenet.py"]
