_base_ = ["../_base_/data/digits.py", "../_base_/methods/dtc.py"]

model = dict(backbone=dict(_delete_=True, type="SmallConvNet"), views=["weak"])
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=15)
