_base_ = ["../stages/pretrain.py", "../stages/rotation.py", "../stages/supervised.py", "../stages/similarity.py"]

benchmark = "CIFAR10"
data = dict(
    type="CIFAR10",
    root="data",
    known=5,
    limit=None,
    size=32,
    mean=(0.491, 0.482, 0.447),
    std=(0.202, 0.199, 0.201),
    views=dict(
        large=dict(
            crop=dict(type="RandomCrop", area=(0.5, 1), shift=4, shift_prob=0.5),
            colour=[
                dict(type="ColorJitter", prob=0.6),
                dict(type="Solarize", prob=0.1),
                dict(type="Equalize", prob=0.1),
            ],
        ),
        small=dict(
            size=18,
            crop=dict(type="RandomCrop", area=(0.3, 0.8)),
            colour=[
                dict(type="ColorJitter", prob=0.8),
                dict(type="Solarize", prob=0.2),
                dict(type="Equalize", prob=0.2),
            ],
        ),
        uno1=dict(
            crop=dict(type="RandomCrop", area=(0.8, 1), shift=4, shift_prob=0.5),
            colour=[
                dict(type="ColorJitter", prob=0.5, strengths=(0.3, 0.3, 0.15, 0.1)),
                dict(type="Grayscale", prob=0.1),
            ],
        ),
        weak=dict(crop=dict(type="RandomCrop", shift=4, shift_prob=1)),
        single=dict(crop=dict(type="RandomCrop", shift=4, shift_prob=1), count=1),
        reflect=dict(crop=dict(type="RandomCrop", shift=4, shift_prob=1, padding="reflect")),
    ),
)
