_base_ = "../iic/cifar100_50.py"

method = "UNO v2 + inter-class sKLD"
model = dict(losses=dict(intra=None))
