_base_ = ["../_base_/data/digits.py", "../_base_/methods/rs.py"]

model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 128), strides=(2, 2, 2)),
    top_k=1,
    consistency=5,
    ramp=0.25,
)
train_dataloader = dict(batch_size=16)  # few pairs match, so only a small batch leaves them enough weight
train_cfg = dict(max_epochs=12)
optim_wrapper = dict(optimizer=dict(lr=0.01))
