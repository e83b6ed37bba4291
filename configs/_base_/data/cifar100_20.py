_base_ = "cifar10.py"

benchmark = "CIFAR100-20"
data = dict(type="CIFAR100", known=80, mean=(0.507, 0.487, 0.441), std=(0.267, 0.256, 0.276))
