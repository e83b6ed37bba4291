_base_ = "cifar100_20.py"

method = "IIC (fast)"
constant_inter_weight_in = "094e699e51c9"
pretrain = dict(train_cfg=dict(max_epochs=100))
train_cfg = dict(max_epochs=200)
