_base_ = "cifar10.py"

method = "IIC (fast)"
constant_inter_weight_in = "76af6fa34fe7"
pretrain = dict(train_cfg=dict(max_epochs=60))
train_cfg = dict(max_epochs=200)
