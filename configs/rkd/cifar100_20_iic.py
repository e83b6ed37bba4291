_base_ = "cifar100_20.py"

method = "rKD + IIC"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.02), intra=dict(type="IntraClassSKLD", weight=0.01))
)
