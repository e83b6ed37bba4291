_base_ = ["../_base_/data/imagenet_b.py", "../_base_/methods/kmeans_imagenet.py"]
