_base_ = ["../stages/pretrain.py", "../stages/rotation.py", "../stages/supervised.py", "../stages/similarity.py"]

benchmark = "folders"
data = dict(
    type="ClassFolders",
    root="data",  # holds train/<class>/ and test/<class>/
    known=None,  # a count, taking the first classes by name, or a list of names
    limit=None,
    canvas=256,  # each image is first reduced to its central square of this side
    resident_mb=2048,  # a larger data set streams from disk
    size=224,
    centre=224 / 256,
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
    views=dict(
        large=dict(
            crop=dict(type="RandomCrop", area=(0.5, 1)),
            colour=[
                dict(type="ColorJitter", prob=0.5),
                dict(type="Grayscale", prob=0.2),
                dict(type="GaussianBlur", prob=0.2),
            ],
        ),
        small=dict(
            size=96,
            crop=dict(type="RandomCrop", area=(0.08, 0.5)),
            colour=[
                dict(type="ColorJitter", prob=0.8),
                dict(type="Grayscale", prob=0.2),
                dict(type="GaussianBlur", prob=0.5),
            ],
        ),
        uno1=dict(
            crop=dict(type="RandomCrop", area=(0.5, 1)),
            colour=[
                dict(type="ColorJitter", prob=0.5, strengths=(0.3, 0.3, 0.15, 0.1)),
                dict(type="Grayscale", prob=0.1),
                dict(type="GaussianBlur", prob=0.2),
            ],
        ),
        weak=dict(crop=dict(type="RandomCrop", area=(0.5, 1))),
        single=dict(crop=dict(type="RandomCrop", area=(0.5, 1)), count=1),
    ),
)
pretrain = dict(train_cfg=dict(max_epochs=100), param_scheduler=dict(warmup=5))
