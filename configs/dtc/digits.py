_base_ = ["../_base_/data/digits.py", "../_base_/methods/dtc.py"]

model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 128), strides=(2, 2, 2)), views=["large"]
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=15)
