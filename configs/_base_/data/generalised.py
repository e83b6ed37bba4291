# GCD's protocol, which a config lays over its data as `data = _base_.generalised`. Half of the known classes' images
# are labelled. The crop roams along the whole of an image's long side, so it is made from the file, in workers.
generalised = dict(
    labelled_share=0.5,
    size=224,
    centre=224 / 256,
    views=dict(
        roaming=dict(
            pipeline=[
                dict(type="torchvision/Resize", size=256, interpolation="bicubic"),
                dict(type="torchvision/RandomCrop", size=224),
                dict(type="torchvision/RandomHorizontalFlip"),
            ]
        )
    ),
)
