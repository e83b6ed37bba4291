_base_ = "../runtime.py"

method = "DTC"
stages = ["rotation", "supervised"]
model = dict(type="DTC", views=["reflect"], warmup=10 / 110, interval=5, consistency=10)
train_dataloader = dict(batch_size=128, dataset=dict(subset="unlabelled"))
train_cfg = dict(max_epochs=110)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=1e-4))
param_scheduler = dict(type="StepDecayLR", shares=[10 / 110], factor=0.5)
