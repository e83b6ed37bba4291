_base_ = "../iic/cifar100_20.py"

method = "UNO v2 + intra-class MSE"
model = dict(losses=dict(inter=None, intra=dict(type="IntraClassMSE")))
