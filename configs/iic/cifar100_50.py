_base_ = "../uno/cifar100_50.py"

method = "IIC"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
)
