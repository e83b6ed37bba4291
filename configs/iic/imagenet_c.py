_base_ = "../uno/imagenet_c.py"

method = "IIC"
model = dict(
    head=dict(num_heads=2),
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01)),
)
