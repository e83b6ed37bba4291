_base_ = "../kcl/cifar100_50.py"

method = "MCL"
model = dict(type="MCL")
