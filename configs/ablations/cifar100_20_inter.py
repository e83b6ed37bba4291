_base_ = "../iic/cifar100_20.py"

method = "UNO v2 + inter-class sKLD"
model = dict(losses=dict(intra=None))
