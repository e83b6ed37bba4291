_base_ = ["../_base_/data/imagenet_c.py", "../_base_/methods/kmeans_imagenet.py"]
