_base_ = ["../_base_/data/cifar100_20.py", "../_base_/data/generalised.py", "../_base_/methods/simgcd.py"]

data = _base_.generalised
model = dict(entropy_weight=4)
