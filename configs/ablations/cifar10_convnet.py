# iic/cifar10 on a small backbone, in a minute. Compare it with model.losses=None and with model.losses.inter.ramp=0.
_base_ = "../iic/cifar10.py"

method = "IIC (small ConvNet)"
data = dict(limit=10_000, size=16, views=dict(large=dict(colour=[dict(type="ColorJitter", prob=0.6)])))
model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 64, 128), strides=(2, 2, 1, 2)),
    views=["large"],
    head=dict(projector=(128, 32), overcluster=3),
)
pretrain = dict(train_dataloader=dict(batch_size=128), train_cfg=dict(max_epochs=3))
train_dataloader = dict(batch_size=256)
train_cfg = dict(max_epochs=6)
optim_wrapper = dict(optimizer=dict(lr=0.2))
