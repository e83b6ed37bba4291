_base_ = ["../_base_/data/cifar100_20.py", "../_base_/methods/joint.py"]
