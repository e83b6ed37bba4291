_base_ = "../runtime.py"

method = "RS"
stages = ["rotation", "supervised"]
model = dict(type="RS", views=["weak"], last_stage_only=True, consistency=50, ramp=0.75)
train_dataloader = dict(batch_size=128, dataset=dict(subset="all"))
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=1e-4))
param_scheduler = dict(type="StepDecayLR", shares=[0.85])
