_base_ = "../runtime.py"

method = "ClassDiscoverer (frozen DINOv2)"
stages = []
model = dict(
    type="FrozenDiscoverer",
    views=[],
    backbone=dict(_delete_=True, type="HubBackbone", name="facebook/dinov2-small", layer_pooling=True),
)
train_dataloader = dict(batch_size=2)
train_cfg = dict(max_epochs=0)  # nothing is trained, but MMEngine's Runner wants a loader and an optimiser
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0))
