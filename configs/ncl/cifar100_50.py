_base_ = "../rs/cifar100_50.py"

method = "NCL"
model = dict(type="NCL")
