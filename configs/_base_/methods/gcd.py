_base_ = "../runtime.py"

method = "GCD"
stages = []
model = dict(
    type="GCD",
    views=["roaming"],
    backbone=dict(_delete_=True, type="HubBackbone", name="facebook/dino-vitb16", tune_blocks=1),
)
train_dataloader = dict(batch_size=128, sampler=dict(type="LabelWeightedSampler"))
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=5e-5))
param_scheduler = dict(type="WarmupCosineLR", warmup=0, floor=1e-4)
