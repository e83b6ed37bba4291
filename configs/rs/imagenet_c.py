_base_ = ["../_base_/data/imagenet_c.py", "../_base_/methods/rs_imagenet.py"]
