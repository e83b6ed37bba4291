_base_ = ["../_base_/data/cifar10.py", "../_base_/methods/kcl.py"]
