_base_ = "cifar10_convnet.py"

method = "IIC (small ResNet)"
_two_stages = dict(num_stages=2, strides=(1, 2), dilations=(1, 1), out_indices=(1,))
model = dict(
    backbone=dict(_delete_=True, type="mmpretrain.ResNet", depth=18, stem_channels=32, base_channels=32, **_two_stages)
)
