_base_ = "cifar10_convnet.py"

method = "IIC (small ViT)"
_arch = dict(embed_dims=48, num_layers=2, num_heads=2, feedforward_channels=96)
model = dict(backbone=dict(_delete_=True, type="mmpretrain.VisionTransformer", arch=_arch, img_size=16, patch_size=4))
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05))
pretrain = dict(optim_wrapper=optim_wrapper)
