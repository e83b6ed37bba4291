_base_ = "../uno/cifar10_cpu.py"

method = "IIC (CPU)"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05, ramp=1), intra=dict(type="IntraClassSKLD", weight=0.01))
)
