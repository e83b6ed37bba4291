_base_ = ["../_base_/data/folders.py", "../_base_/methods/uno.py"]

model = dict(backbone=dict(type="mmpretrain.ResNet"))
pretrain = dict(train_dataloader=dict(batch_size=128))
train_dataloader = dict(batch_size=128)
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(lr=0.1))
