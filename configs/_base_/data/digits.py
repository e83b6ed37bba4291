_base_ = ["../stages/pretrain.py", "../stages/rotation.py", "../stages/supervised.py", "../stages/similarity.py"]

_affine = dict(type="RandomAffine", angle=0.25, distortion=0.15, shift=0.075)
_gentle = dict(type="RandomAffine", angle=0.075, distortion=0.05, shift=0.025)

benchmark = "digits"
data = dict(
    type="Digits",
    root=None,
    known=5,
    limit=None,
    size=16,
    mean=(0.3, 0.3, 0.3),
    std=(0.35, 0.35, 0.35),
    views=dict(
        large=dict(crop=_affine),
        weak=dict(crop=_gentle),
        weak_single=dict(crop=_gentle, count=1),
        single=dict(crop=_affine, count=1),
    ),
)
pretrain = dict(train_dataloader=dict(batch_size=128), train_cfg=dict(max_epochs=10))
rotation = dict(train_dataloader=dict(batch_size=32), train_cfg=dict(max_epochs=8))
supervised = dict(
    train_dataloader=dict(batch_size=64), train_cfg=dict(max_epochs=5), optim_wrapper=dict(optimizer=dict(lr=0.02))
)
similarity = dict(
    model=dict(views=["weak_single"]),
    train_dataloader=dict(batch_size=20),
    train_cfg=dict(max_epochs=5),
    optim_wrapper=dict(optimizer=dict(lr=1e-4)),
)
