# A weak network, briefly trained, to compare model.losses.inter.ramp=1 with 0, and with model.losses=None.
_base_ = "../iic/cifar10.py"

method = "IIC (weak network)"
data = dict(views=dict(large=dict(colour=[dict(type="ColorJitter", prob=0.6)])))
model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 64, 128), strides=(2, 2, 1, 2)),
    views=["large"],
    head=dict(projector=(256, 64), overcluster=3),
    losses=dict(inter=dict(ramp=1)),
)
pretrain = dict(train_cfg=dict(max_epochs=4))
train_dataloader = dict(batch_size=256)
train_cfg = dict(max_epochs=6)
optim_wrapper = dict(optimizer=dict(lr=0.2))
