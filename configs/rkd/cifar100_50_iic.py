_base_ = "cifar100_50.py"

method = "rKD + IIC"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
)
