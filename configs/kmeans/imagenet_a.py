_base_ = ["../_base_/data/imagenet_a.py", "../_base_/methods/kmeans_imagenet.py"]
