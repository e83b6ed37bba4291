_base_ = "../kcl/cifar100_20.py"

method = "MCL"
model = dict(type="MCL")
