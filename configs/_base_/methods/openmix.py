_base_ = "../runtime.py"

method = "OpenMix"
stages = ["rotation", "supervised"]
model = dict(type="OpenMix", views=["weak"], last_stage_only=True)
train_dataloader = dict(batch_size=128, dataset=dict(subset="all"), sampler=dict(type="MixedBatchSampler"))
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(type="RMSprop", lr=1e-4))
