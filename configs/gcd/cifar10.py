_base_ = ["../_base_/data/cifar10.py", "../_base_/data/generalised.py", "../_base_/methods/gcd.py"]

data = _base_.generalised
