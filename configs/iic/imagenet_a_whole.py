# The authors' own crops: torchvision's, of the whole file, made in workers. It is slower than imagenet_a.py.
_base_ = "imagenet_a.py"

_flip = dict(type="torchvision/RandomHorizontalFlip")
_jitter = dict(type="torchvision/ColorJitter", brightness=0.4, contrast=0.4, saturation=0.2, hue=0.1)
_grey = dict(type="torchvision/RandomGrayscale", p=0.2)
_blur = dict(type="mmpretrain.GaussianBlur", magnitude_range=(0.1, 2), magnitude_std="inf")

method = "IIC (whole files)"
constant_inter_weight_in = "a18fe68d32fd"
data = dict(
    views=dict(
        large=dict(
            _delete_=True,
            pipeline=[
                dict(type="torchvision/RandomResizedCrop", size=224, scale=(0.5, 1)),
                _flip,
                dict(type="torchvision/RandomApply", transforms=[_jitter], p=0.5),
                _grey,
                dict(_blur, prob=0.2),
            ],
        ),
        small=dict(
            _delete_=True,
            pipeline=[
                dict(type="torchvision/RandomResizedCrop", size=96, scale=(0.08, 0.5)),
                _flip,
                dict(type="torchvision/RandomApply", transforms=[_jitter], p=0.8),
                _grey,
                dict(_blur, prob=0.5),
            ],
        ),
    )
)
