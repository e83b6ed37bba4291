_base_ = "dtc.py"

stages = ["supervised"]
model = dict(backbone=dict(type="mmpretrain.ResNet"), views=["weak"], warmup=10 / 70, consistency=100)
train_cfg = dict(max_epochs=70)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-5))
param_scheduler = dict(shares=[10 / 70])
