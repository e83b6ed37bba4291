_base_ = "../kcl/cifar10.py"

method = "MCL"
model = dict(type="MCL")
