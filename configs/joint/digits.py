_base_ = ["../_base_/data/digits.py", "../_base_/methods/joint.py"]

model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 128), strides=(2, 2, 2)),
    views=["weak"],
    last_stage_only=True,
    projector=(64, 32),
)
train_dataloader = dict(batch_size=24)
train_cfg = dict(max_epochs=15)
optim_wrapper = dict(optimizer=dict(lr=0.03))
