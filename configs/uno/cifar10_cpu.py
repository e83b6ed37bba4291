# A recipe for two CPU cores: a small network, small crops, and most of each batch spent on the unlabelled images.
_base_ = "cifar10.py"

method = "UNO v2 (CPU)"
# Crops of 24 px cost half as much as the whole image, and on average they keep the scale at which it is tested.
_view = dict(
    size=24,
    crop=dict(type="RandomCrop", area=(0.3, 1)),
    colour=[dict(type="ColorJitter", prob=0.6), dict(type="Grayscale", prob=0.1)],
)
data = dict(views=dict(one_crop=dict(_view, count=1), two_crops=dict(_view, count=2)))
model = dict(
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 64, 128, 128), strides=(2, 2, 1, 2, 1)),
    views=["two_crops"],
    head=dict(num_heads=2, overcluster=3, projector=(256, 64)),
)
pretrain = dict(
    model=dict(views=["one_crop"]),
    train_dataloader=dict(batch_size=128),
    train_cfg=dict(max_epochs=12),
    optim_wrapper=dict(optimizer=dict(type="FilterMuon", lr=0.1, filter_share=0.2, weight_decay=5e-4)),
)
# An epoch passes once over the labelled images, and so twice over the unlabelled ones.
train_dataloader = dict(batch_size=192, sampler=dict(type="MixedBatchSampler", unlabelled_share=2 / 3))
train_cfg = dict(max_epochs=10)
optim_wrapper = dict(optimizer=dict(type="FilterMuon", lr=0.2, filter_share=0.1))
