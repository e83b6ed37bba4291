_base_ = "cifar100_20.py"

benchmark = "CIFAR100-50"
data = dict(known=50)
