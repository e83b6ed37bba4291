_base_ = "../runtime.py"

method = "KCL"
stages = ["rotation", "supervised", "similarity"]
model = dict(type="KCL", views=["single"])
train_dataloader = dict(batch_size=100, dataset=dict(subset="unlabelled"))
train_cfg = dict(max_epochs=150)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3))
param_scheduler = dict(type="StepDecayLR", shares=[2 / 3])
