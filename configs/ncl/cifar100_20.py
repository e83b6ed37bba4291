_base_ = "../rs/cifar100_20.py"

method = "NCL"
model = dict(type="NCL")
