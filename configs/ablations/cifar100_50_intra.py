_base_ = "../iic/cifar100_50.py"

method = "UNO v2 + intra-class sKLD"
model = dict(losses=dict(inter=None))
