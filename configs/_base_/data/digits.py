_base_ = "../stages/pretrain.py"

benchmark = "digits"
data = dict(
    type="Digits",
    root=None,
    known=5,
    limit=None,
    size=16,
    mean=(0.3, 0.3, 0.3),
    std=(0.35, 0.35, 0.35),
    views=dict(large=dict(crop=dict(type="RandomAffine", angle=0.25, distortion=0.15, shift=0.075))),
)
pretrain = dict(train_dataloader=dict(batch_size=128), train_cfg=dict(max_epochs=10))
