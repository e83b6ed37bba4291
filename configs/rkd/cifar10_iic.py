_base_ = "cifar10.py"

method = "rKD + IIC"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
)
