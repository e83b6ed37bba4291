# IIC as one ordinary OpenMMLab config, for MMPreTrain's own tools/train.py. docs/mmpretrain.md says what it gives up.
custom_imports = dict(imports=["mmncd.plugin"])
default_scope = "mmpretrain"

# It hides the labels from model.num_known on. CIFAR's arrays are RGB already; images from files need to_rgb=True.
data_preprocessor = dict(
    type="mmncd.NCDDataPreprocessor", mean=[125.2, 122.9, 114.0], std=[51.5, 50.7, 51.3], to_rgb=False, size=32
)
model = dict(
    type="mmncd.UNO",
    backbone=dict(type="ResNet_CIFAR", depth=18, zero_init_residual=False),
    head=dict(type="mmncd.DualHead", num_heads=4, overcluster=3),
    num_known=5,
    num_novel=5,
    # The paper starts from a supervised pretraining, whose final.pth can stand here. It then has ramp=0.
    start_from=None,
    losses=dict(
        inter=dict(type="mmncd.InterClassSKLD", weight=0.05, ramp=1),
        intra=dict(type="mmncd.IntraClassSKLD", weight=0.01),
    ),
)
custom_hooks = [dict(type="mmncd.SinkhornHook", epsilon=0.05, iterations=3), dict(type="mmncd.LoadableCheckpointHook")]

# MMPreTrain's own ColorJitter cannot change the hue under NumPy 2.
jitter = [
    dict(type="NumpyToPIL"),
    dict(type="torchvision/ColorJitter", brightness=0.4, contrast=0.4, saturation=0.2, hue=0.1),
    dict(type="PILToNumpy"),
]
large_view = [
    dict(
        type="RandomChoice",
        transforms=[
            [dict(type="RandomCrop", crop_size=32, padding=4)],
            [dict(type="RandomResizedCrop", scale=32, crop_ratio_range=(0.5, 1))],
        ],
    ),
    dict(type="RandomFlip", prob=0.5),
    dict(type="RandomApply", transforms=jitter, prob=0.6),
    dict(type="Solarize", magnitude_range=(0, 256), magnitude_std="inf", prob=0.1),
    dict(type="Equalize", prob=0.1),
]
small_view = [
    dict(type="RandomResizedCrop", scale=18, crop_ratio_range=(0.3, 0.8)),
    dict(type="RandomFlip", prob=0.5),
    dict(type="RandomApply", transforms=jitter, prob=0.8),
    dict(type="Solarize", magnitude_range=(0, 256), magnitude_std="inf", prob=0.2),
    dict(type="Equalize", prob=0.2),
]
train_pipeline = [
    dict(type="MultiView", transforms=[large_view, small_view], num_views=[2, 2]),
    dict(type="PackInputs"),
]
test_pipeline = [dict(type="PackInputs")]

train_dataloader = dict(
    batch_size=512,
    num_workers=8,
    drop_last=True,
    dataset=dict(type="CIFAR10", data_root="data", split="train", pipeline=train_pipeline),
    sampler=dict(type="DefaultSampler", shuffle=True),
    collate_fn=dict(type="default_collate"),
)
# The headline figure is of the unlabelled training images, so both sets are scored.
val_dataloader = dict(
    batch_size=256,
    num_workers=2,
    dataset=dict(
        type="ConcatDataset",
        datasets=[
            dict(
                type="CIFAR10",
                data_root="data",
                split="train",
                pipeline=[*test_pipeline, dict(type="mmncd.MarkAsTraining")],
            ),
            dict(type="CIFAR10", data_root="data", split="test", pipeline=test_pipeline),
        ],
    ),
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
)
val_evaluator = dict(type="mmncd.DiscoveryAccuracy")
test_dataloader = val_dataloader
test_evaluator = val_evaluator

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.4, momentum=0.9, weight_decay=1.5e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.0025, end=10),
    dict(type="CosineAnnealingLR", eta_min=0.001, begin=10, end=500),
]
auto_scale_lr = dict(base_batch_size=512)
train_cfg = dict(by_epoch=True, max_epochs=500, val_interval=50)
val_cfg = dict()
test_cfg = dict()

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50), checkpoint=dict(type="CheckpointHook", interval=10, max_keep_ckpts=2)
)
env_cfg = dict(cudnn_benchmark=True)
randomness = dict(seed=0)
