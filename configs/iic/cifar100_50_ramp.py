_base_ = "cifar100_50_fast.py"

method = "IIC (fast, ramp)"
model = dict(losses=dict(inter=dict(ramp=1)))
