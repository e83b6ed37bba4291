# UNO on the last block of a pretrained DINOv2.
_base_ = "uno.py"

method = "UNO v2 (DINOv2)"
model = dict(
    backbone=dict(_delete_=True, type="HubBackbone", name="facebook/dinov2-small", tune_blocks=1),
    head=dict(projector=(512, 128)),
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(optimizer=dict(lr=0.02))
