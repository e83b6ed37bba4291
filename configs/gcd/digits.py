_base_ = ["../_base_/data/digits.py", "../_base_/methods/gcd.py"]

data = dict(labelled_share=0.5)
model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64), strides=(2, 2), grid=4),
    views=["large"],
    projector=(512, 64, 256),
    supervised_weight=0.15,  # from scratch, more would shape the features for the known digits alone
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=40, val_interval=20)
optim_wrapper = dict(optimizer=dict(lr=0.02))
