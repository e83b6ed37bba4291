_base_ = "cifar100_50.py"

method = "IIC (fast)"
pretrain = dict(train_cfg=dict(max_epochs=100))
train_cfg = dict(max_epochs=200)
