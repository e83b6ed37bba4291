# A recipe for two CPU cores: a small network, small crops, and most of each batch spent on the unlabelled images.
_base_ = "cifar10.py"

method = "UNO v2 (CPU)"
_colour = [dict(type="ColorJitter", prob=0.6), dict(type="Grayscale", prob=0.1)]
data = dict(
    # Images are tested at the size and the mean scale of the crops: on maps of 3 x 3, padding tells the size.
    size=24,
    centre=0.875,
    views=dict(
        one_crop=dict(crop=dict(type="RandomCrop", area=(0.3, 1)), colour=_colour, count=1),
        two_crops=dict(crop=dict(type="RandomCrop", area=(0.4, 1)), colour=_colour, count=2),
    ),
)
model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 48, 96, 96, 160), strides=(2, 1, 2, 1, 2)),
    views=["two_crops"],
    head=dict(num_heads=2, projector=(256, 64)),
)
# Epochs are few, so the rate changes with every step: up for 200 of them, and down a line over the whole run.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=200, by_epoch=False),
    dict(type="LinearLR", start_factor=1, end_factor=0.002, by_epoch=False),
]
pretrain = dict(
    model=dict(views=["one_crop"]),
    train_cfg=dict(max_epochs=22, half=True),
    optim_wrapper=dict(optimizer=dict(type="FilterMuon", lr=0.1, filter_share=0.6, weight_decay=5e-4)),
    param_scheduler=param_scheduler,
)
# An epoch passes once over the labelled images, and so three times over the unlabelled ones.
train_dataloader = dict(batch_size=256, sampler=dict(type="MixedBatchSampler", unlabelled_share=0.75))
train_cfg = dict(max_epochs=9, half=True)
optim_wrapper = dict(optimizer=dict(type="FilterMuon", lr=0.2, filter_share=0.2))
