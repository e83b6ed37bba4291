_base_ = ["../_base_/data/digits.py", "../_base_/methods/kcl.py"]

model = dict(backbone=dict(_delete_=True, type="SmallConvNet"))
train_dataloader = dict(batch_size=50)
train_cfg = dict(max_epochs=15)
