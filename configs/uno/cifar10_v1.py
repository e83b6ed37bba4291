_base_ = ["../_base_/data/cifar10.py", "../_base_/methods/uno_v1.py"]
