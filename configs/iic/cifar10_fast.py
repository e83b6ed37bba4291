_base_ = "cifar10.py"

method = "IIC (fast)"
pretrain = dict(train_cfg=dict(max_epochs=60))
train_cfg = dict(max_epochs=200)
