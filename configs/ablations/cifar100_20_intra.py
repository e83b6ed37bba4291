_base_ = "../iic/cifar100_20.py"

method = "UNO v2 + intra-class sKLD"
model = dict(losses=dict(inter=None))
