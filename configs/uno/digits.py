_base_ = ["../_base_/data/digits.py", "../_base_/methods/uno.py"]

model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(16, 32, 32), strides=(2, 2, 1), grid=4),
    views=["large"],
    head=dict(projector=(128, 32)),
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=50, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=0.2, weight_decay=5e-4))
