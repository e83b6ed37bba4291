_base_ = ["../_base_/data/cifar100_50.py", "../_base_/methods/kmeans.py"]
