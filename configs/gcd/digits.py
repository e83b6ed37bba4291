_base_ = ["../_base_/data/digits.py", "../_base_/methods/gcd.py"]

data = dict(labelled_share=0.5)
model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(16, 32, 32), strides=(2, 2, 1), grid=4),
    views=["large"],
    projector=(128, 32, 256),
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=50, val_interval=10)
