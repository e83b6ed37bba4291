_base_ = ["../_base_/data/imagenet_a.py", "../_base_/methods/rs_imagenet.py"]
